"""The inputs of one command, and the masking of secrets in its result."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from k8slint.core.settings import Settings
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.sources.run import Shared
from k8slint.inputs.system.workspace import Workspace

T = TypeVar("T")

# These fields come from k8slint or from the repository's files, so they contain no Secret's value.
_NOT_MASKED = frozenset(
    {"path", "root", "excerpt", "rule", "rules", "fingerprint", "cause", "state", "kind", "files"}
    | {"verdict", "eviction", "environments", "missing_kinds", "base", "hidden", "coverage"}
)


@dataclass(frozen=True)
class Command:
    """The files, settings and plugins that one command works with."""

    workspace: Workspace
    settings: Settings
    registry: Registry
    shared: Shared
    # This reads the settings of another version of the repository, which has its own configuration.
    settings_in: Callable[[Workspace], Settings] | None = None

    def result_of(self, work: Callable[["Command"], T]) -> T:
        """Do the work, and mask each value that was read from a Secret in its result."""
        result = work(self)
        secrets = self.shared.secrets
        return cast(T, _masked(result, secrets.mask)) if secrets else result


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    """Mask every string in a result, because a deployer can put a Secret's value in any field."""
    if type(value) is str:
        return mask(value)
    if type(value) in (tuple, list):
        return type(value)(_masked(item, mask) for item in value)
    if isinstance(value, tuple):  # A named tuple.
        return type(value)(*(_masked(item, mask) for item in value))
    if type(value) is dict:
        return {key: _masked(item, mask) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in fields(value) if field.name not in _NOT_MASKED)
        return replace(value, **{name: _masked(getattr(value, name), mask) for name in names})
    return value

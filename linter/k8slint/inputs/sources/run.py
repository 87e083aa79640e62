"""What all sources share during one run."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TypeVar, cast

from k8slint.core.objects import STANDARD_INPUT, GroupKind
from k8slint.core.settings import CollectSettings
from k8slint.inputs.syntax.yaml_events import import_parsers
from k8slint.inputs.system.cache import Cache, key_of
from k8slint.inputs.system.parallel import in_parallel
from k8slint.inputs.system.workspace import Workspace

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True, eq=False)
class Run:
    workspace: Workspace
    settings: CollectSettings
    # The kinds that are parsed at once. Others are parsed only if something asks for them.
    wanted: Collection[GroupKind]
    cache: Cache
    # The kinds that sources follow.
    deployers: Collection[GroupKind]
    # For the end of the run. The keys are the sentences, each said once.
    notices: dict[str, None] = field(default_factory=dict)
    _memos: dict[type, object] = field(default_factory=dict)

    @cached_property
    def wanted_key(self) -> str:
        return key_of(sorted(self.wanted))

    def memo(self, kind: type[T]) -> T:
        """The run's one instance of a class, in which a source keeps what it has loaded."""
        if kind not in self._memos:
            self._memos.setdefault(kind, kind())
        return cast(T, self._memos[kind])

    def notify(self, sentence: str) -> None:
        self.notices[sentence] = None

    def mask(self, said: str) -> str:
        """Without the values that were read from Secrets."""
        return _masker_of(frozenset(self.cache.secrets))(said) if self.cache.secrets else said

    def in_parallel(self, work: Callable[[T], R], items: Sequence[T], doing: str) -> list[R]:
        if len(items) > 1:
            import_parsers()
        return in_parallel(work, items, self.settings, doing)

    def stored_path(self, path: str) -> str:
        """As a baseline has it: from the repository's root."""
        is_file = path != STANDARD_INPUT
        return self.workspace.relative(path, self.settings.repository) if is_file else path


@lru_cache(maxsize=1)
def _masker_of(secrets: frozenset[str]) -> Callable[[str], str]:
    from k8slint.inputs.syntax.secrets import masker

    return masker(secrets)

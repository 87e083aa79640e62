"""Recognises the objects that rules read, in any text and without parsing it."""

import re
from typing import NamedTuple

from k8slint.core.causes import Cause
from k8slint.core.grouping import grouped
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.skimming import CRD

# These kinds are read only to complete what is known about workloads.
_SUPPORTING_KINDS = frozenset(
    {CRD[1], "LimitRange", "Node", "PersistentVolume", "PersistentVolumeClaim", "PriorityClass"}
)
# Scripts and programs often create these kinds for a single task.
SHORT_LIVED = ("Job", "Pod")
_NEXT_TO_KIND = re.compile(r"(?:[^\n]{0,200}\n){0,3}?[^\n]{0,200}?\b(?:metadata|spec)\W{0,3}[:={]")


class Sign(NamedTuple):
    reason: str
    # Whether the file clearly deploys something, and so fails the run.
    is_clear: bool
    cause: Cause = "unread"


class CheckedKinds:
    def __init__(self, run: Run) -> None:
        self.all = {*run.wanted, *run.deployers}
        self.deploying = {kind for kind in self.all if kind[1] not in _SUPPORTING_KINDS}
        self._by_name = grouped(self.deploying, lambda kind: kind[1])
        names = "|".join(map(re.escape, sorted(self._by_name)))
        # This matches `kind: Deployment` in YAML, JSON, HCL and the configuration languages.
        self._kind = re.compile(rf"""kind\\?["']?[ \t]*[:=][ \t]*\\?["']?({names})\b(?![.-])""")

    def defined_in(self, source: str, has_any_order: bool = False) -> str | None:
        """Return a kind that rules read, if the text seems to define such an object.

        A reference, such as an HPA's `scaleTargetRef`, has a kind too, but only an object has
        `metadata` or `spec` after it. With `has_any_order`, `metadata` may be anywhere in the text.
        """
        short_lived = None
        has_metadata = has_any_order and "metadata" in source
        for match in self._kind.finditer(source):
            groups = (group for group, _ in self._by_name[match[1]])
            near = source[max(0, match.start() - 200) : match.end() + 200]
            has_group = any(f"{group}/v" in near if group else "v1" in near for group in groups)
            line = near[: min(match.start(), 200)].rpartition("\n")[2]
            if not has_group or line.lstrip().startswith(("#", "//")):
                continue
            if has_metadata or _NEXT_TO_KIND.match(source, match.end()):
                if match[1] not in SHORT_LIVED:
                    return match[1]
                short_lived = short_lived or match[1]
        return short_lived


def checked_kinds(run: Run) -> CheckedKinds:
    return run.once(CheckedKinds, lambda: CheckedKinds(run))

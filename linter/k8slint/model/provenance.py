"""Finds the object in a repository that deploys an object of a running cluster."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from k8slint.core.grouping import grouped
from k8slint.core.objects import GroupKind, Object
from k8slint.core.targets import Target
from k8slint.model.kinds import DEPLOYMENT, REPLICA_SET
from k8slint.model.owners import controller_of

_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_ARGO_INSTANCE = "argocd.argoproj.io/instance"
_INSTANCE = "app.kubernetes.io/instance"
_HELM_RELEASE = "meta.helm.sh/release-name"
# Helm renders a chart with this name and namespace if nothing states them.
_ANY_RELEASE, _ANY_NAMESPACE = "release-name", "default"
_FLUX_PREFIXES = {
    "HelmRelease": "helm.toolkit.fluxcd.io",
    "Kustomization": "kustomize.toolkit.fluxcd.io",
}


class Definition(NamedTuple):
    """An object as a target of the repository renders it."""

    target: Target
    object: Object


class _Mark(NamedTuple):
    """The deployer that a live object names in its labels or annotations."""

    kind: str
    name: str
    namespace: str | None = None

    def names(self, deployer: Object | None) -> bool:
        if deployer is None or (deployer.kind, deployer.name) != (self.kind, self.name):
            return False
        return None in (self.namespace, deployer.namespace) or self.namespace == deployer.namespace


class GitDefinitions:
    """The objects of a repository, to be looked up for the objects of one running cluster."""

    def __init__(
        self, targets: Sequence[Target], deployers: Iterable[Object], workloads: Collection[Object]
    ) -> None:
        """`deployers` includes those whose targets could not be rendered."""
        self._targets = [target for target in targets if not target.is_test]
        self._deployers = grouped(dict.fromkeys(deployers), lambda deployer: deployer.name)
        self._by_kind: dict[GroupKind, dict[str, list[Definition]]] = {}
        # If two environments could each have deployed a workload, the cluster may be either.
        self._undecided: set[object] = set()
        for workload in workloads:
            candidates = self.candidates(workload)
            if len(environments := {_environment(one.target) for one in candidates}) > 1:
                self._undecided |= environments

    def of(self, live: Object) -> Definition | None:
        """Return the definition of a live object, or None if that would be a guess."""
        candidates = self.candidates(live)
        # Two environments often have an Application of the same name, and one may be unrendered.
        if len(candidates) != 1 or len(self._deployers_named_by(_mark_of(live))) > 1:
            return None
        [only] = candidates
        is_undecided = _environment(only.target) in self._undecided
        return None if is_undecided and not _is_named_deployer(live, only.target) else only

    def candidates(self, live: Object) -> list[Definition]:
        """Return the definitions that fit a live object best."""
        group_kind, name = _deployed_as(live)
        by_name = self._of_kind(group_kind)
        named = [*by_name.get(name, ()), *self._with_any_release(live, name, by_name)]
        found = [one for one in named if _may_be_in(live, one) and not self._contradicts(live, one)]
        for is_better in (_is_named_deployer, _is_deployed, _is_named_release):
            found = [one for one in found if is_better(live, one.target)] or found
        return found

    def _with_any_release(
        self, live: Object, name: str, by_name: Mapping[str, Sequence[Definition]]
    ) -> Iterator[Definition]:
        """Yield the objects of charts that would have this name under the live release's name."""
        release = live.annotations.get(_HELM_RELEASE)
        if not release or release not in name:
            return
        chart = _chart_of(live) or release
        # Most charts leave their own name out if the release's name already contains it.
        prefixes = [_ANY_RELEASE, *([f"{_ANY_RELEASE}-{chart}"] if chart in release else [])]
        for prefix in prefixes:
            for one in by_name.get(name.replace(release, prefix, 1), ()):
                guesses = (guess for origin in one.target.origins for guess in origin.guesses)
                if chart in (_chart_of(one.object), *(guess.own_name for guess in guesses)):
                    yield one

    def _contradicts(self, live: Object, definition: Definition) -> bool:
        """Return whether a live object says that something other than this target deployed it."""
        target = definition.target
        if mark := _mark_of(live):
            is_in_repository = bool(self._deployers_named_by(mark))
            if target.deployer or is_in_repository:
                return not mark.names(target.deployer)
        elif release := live.annotations.get(_HELM_RELEASE):
            stated = {origin.release_name for origin in target.origins} - {"", _ANY_RELEASE}
            if target.loose or (stated and release not in stated):
                return True
        charts = _chart_of(live), _chart_of(definition.object)
        return all(charts) and charts[0] != charts[1]

    def _deployers_named_by(self, mark: _Mark | None) -> list[Object]:
        return list(filter(mark.names, self._deployers.get(mark.name, ()))) if mark else []

    def _of_kind(self, group_kind: GroupKind) -> dict[str, list[Definition]]:
        if group_kind not in self._by_kind:
            self._by_kind[group_kind] = grouped(self._all(group_kind), lambda one: one.object.name)
        return self._by_kind[group_kind]

    def _all(self, group_kind: GroupKind) -> Iterator[Definition]:
        for target in self._targets:
            unread = (item for item in target.unread if item.group_kind == group_kind)
            objects = (*target.objects, *(obj for item in unread for obj in item.read()))
            # If a target repeats an object, the last copy is the one that is applied.
            own = {(o.namespace, o.name): o for o in objects if o.group_kind == group_kind}
            yield from (Definition(target, obj) for obj in own.values())


def _deployed_as(live: Object) -> tuple[GroupKind, str]:
    """Return the kind and name to look for in Git. A controller's object is never in Git itself."""
    owner = controller_of(live)
    if owner is None:
        return live.group_kind, live.name
    suffix = f"-{live.labels.get('pod-template-hash')}"
    if owner.group_kind == REPLICA_SET and owner.name.endswith(suffix):
        return DEPLOYMENT, owner.name.removesuffix(suffix)
    return owner.group_kind, owner.name


def _may_be_in(live: Object, definition: Definition) -> bool:
    """Return whether a definition could be deployed to the namespace of a live object."""
    target = definition.target
    namespace = definition.object.namespace or target.namespace
    is_installed_by_hand = (
        target.charts and not target.deployer and _HELM_RELEASE in live.annotations
    )
    return namespace in (None, live.namespace) or bool(
        is_installed_by_hand and namespace == _ANY_NAMESPACE
    )


def _chart_of(obj: Object) -> str:
    """Return the name of the chart in an object's labels, without its version."""
    return re.sub(r"-v?\d+\.\d.*", "", obj.labels.get("helm.sh/chart", ""))


def _mark_of(live: Object) -> _Mark | None:
    labels = live.labels
    tracked_by = live.annotations.get(_TRACKING_ID, "").partition(":")[0]
    if name := tracked_by or labels.get(_ARGO_INSTANCE):
        # An Application outside the namespace of Argo CD is written as `namespace_name`.
        namespace, _, name = name.rpartition("_")
        return _Mark("Application", name, namespace or None)
    for kind, prefix in _FLUX_PREFIXES.items():
        if name := labels.get(f"{prefix}/name"):
            return _Mark(kind, name, labels.get(f"{prefix}/namespace"))
    return None


def _is_named_deployer(live: Object, target: Target) -> bool:
    mark = _mark_of(live)
    if mark is None and _HELM_RELEASE not in live.annotations:
        # Argo CD used this label before version 3. Charts set it too, so it rules nothing out.
        mark = _Mark("Application", live.labels.get(_INSTANCE, ""))
    return bool(mark and mark.names(target.deployer))


def _is_deployed(live: Object, target: Target) -> bool:
    return not target.is_bare


def _is_named_release(live: Object, target: Target) -> bool:
    release = live.annotations.get(_HELM_RELEASE)
    return any(origin.release_name == release for origin in target.origins)


def _environment(target: Target) -> object:
    return (target.cluster, target.environment) if target.cluster or target.environment else target

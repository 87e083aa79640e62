"""Builds a workload from each object that creates pods."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from k8slint.core import selectors
from k8slint.core.objects import GroupKind, Object, Place
from k8slint.core.selectors import UNKNOWN, Selector
from k8slint.core.values import Fields, key_path, mapping, string_map
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import (
    DAEMON_SET,
    DEPLOYMENT,
    JOB,
    POD,
    REPLICA_SET,
    STATEFUL_SET,
    PodSet,
    WorkloadKind,
)
from k8slint.model.owners import Chains, Owner
from k8slint.model.pods import Pod
from k8slint.model.shapes import inferred_kind
from k8slint.model.sidecars import sidecar_of
from k8slint.model.table.serving import ROLLOUT, referenced_workload

Kinds = Mapping[GroupKind, WorkloadKind]

POD_NAME = "statefulset.kubernetes.io/pod-name"
POD_INDEX = "apps.kubernetes.io/pod-index"

_HOOK_KEYS = ("helm.sh/hook", "argocd.argoproj.io/hook")
_JOB_NAMES = ("job-name", "batch.kubernetes.io/job-name")
_CONTROLLER_LABELS = {
    DEPLOYMENT: ("pod-template-hash",),
    ROLLOUT: ("rollouts-pod-template-hash",),
    STATEFUL_SET: ("controller-revision-hash", POD_NAME, POD_INDEX),
    DAEMON_SET: ("controller-revision-hash", "pod-template-generation"),
    JOB: (*_JOB_NAMES, "controller-uid", "batch.kubernetes.io/controller-uid"),
}
_PLAIN_MAP_SELECTORS = ("ReplicationController", "DeploymentConfig")


@dataclass(frozen=True, eq=False, slots=True)
class Workload:
    """An object that creates pods, whether its kind is built in or custom."""

    object: Object
    kind: WorkloadKind
    # The pods as the manifest describes them.
    templates: tuple[Pod, ...]
    # The pods that autoscalers act on: the actual pods in a dump, and otherwise the templates.
    pods: tuple[Pod, ...]
    # None if the selector is missing or malformed.
    selector: Selector | None
    # The top of the workload's owner chain. Workloads with the same top are meant to share pods.
    family: Object

    @property
    def selector_at(self) -> Place:
        return self.object.at(*key_path(self.kind.selector or "spec"))

    @property
    def has_unseen_labels(self) -> bool:
        """Whether an operator creates the pods, and may add labels that the manifest lacks."""
        return "." in self.object.group and not self.kind.selector

    @property
    def hook(self) -> bool:
        return any(pod.hook for pod in self.templates)

    def __str__(self) -> str:
        return str(self.object)


def build_workloads(catalog: Catalog, chains: Chains, kinds: Kinds) -> list[Workload]:
    is_dump = any(pod.live for pod in catalog.all(POD))
    referenced_by = {
        referenced: rollout
        for rollout in catalog.all(ROLLOUT)
        if (referenced := referenced_workload(rollout, catalog))
    }
    members: dict[Object, list[Pod]] = {}
    owning: set[Object] = set()
    kept: list[tuple[Object, WorkloadKind, Object, bool]] = []
    for obj in catalog.parsed:
        if not (kind := kinds.get((obj.group, obj.kind)) or inferred_kind(obj)):
            continue
        chain = chains.of(obj)
        owning.update(chain)
        # A cycle of owners has no top, so each object in it is a workload of its own.
        owners = [] if obj in chain else chain
        owning_workloads = [
            owner for owner in owners if owner.group_kind in kinds and owner.kind != "Pod"
        ]
        top = owning_workloads[-1] if owning_workloads else obj
        if top is not obj and obj.live and top not in chains.of(top):
            if obj.group_kind == POD:
                pod_set = PodSet((Place(obj, ("metadata",), top),), Place(obj, ("spec",), top))
                members.setdefault(top, []).append(_pod(obj, top, pod_set, kinds, chains))
        else:
            rollout = referenced_by.get(obj)
            family = chain[-1] if chain else rollout or obj
            scale_down = rollout and rollout.get("spec", "workloadRef", "scaleDown")
            is_counted = not owning_workloads and scale_down in (False, None, "never")
            kept.append((obj, kind, family, is_counted))

    workloads = []
    for obj, kind, family, counted in kept:
        if kind.is_inferred and obj in owning:
            continue  # The objects that it owns are in the input, and describe its pods.
        templates = tuple(_templates(obj, kind, catalog, kinds, chains, counted))
        uses_live_pods = is_dump and obj.live and obj.group_kind != POD
        pods = tuple(members.get(obj, ())) if uses_live_pods or obj in members else templates
        selector = _selector(obj, kind, templates)
        workloads.append(Workload(obj, kind, templates, pods, selector, family))
    return workloads


def _templates(
    obj: Object, kind: WorkloadKind, catalog: Catalog, kinds: Kinds, chains: Chains, counted: bool
) -> Iterator[Pod]:
    pod_sets = list(kind.pod_sets_of(obj, catalog))
    have_own_metadata = any(pod_set.metadata != pod_sets[0].metadata for pod_set in pod_sets[1:])
    for pod_set in pod_sets:
        if not counted:
            pod_set = replace(pod_set, counted=False)
        if kind.group_kind == POD:
            pod = _pod(obj, obj, pod_set, kinds, chains)
        else:
            pod = _template(obj, kind, pod_set, pod_set.role if have_own_metadata else "")
        if not pod.live and (
            sidecar := sidecar_of(catalog, obj, pod.labels, pod.annotations, pod.spec)
        ):
            pod = replace(pod, sidecar=sidecar)
        yield pod


def _pod(obj: Object, subject: Object, pod_set: PodSet, kinds: Kinds, chains: Chains) -> Pod:
    controller = chains.controller(obj)
    spec = obj.spec
    owner_kind = controller.group_kind if controller and subject is obj else subject.group_kind
    kind = kinds.get(owner_kind)
    if kind and kind.group_kind != POD:
        finite = kind.finite
    else:
        finite = spec.get("restartPolicy") in ("Never", "OnFailure")
    hook = _is_hook(subject) and (finite or controller is None)
    return Pod(
        subject,
        obj,
        pod_set,
        labels=obj.labels,
        annotations=obj.annotations,
        spec=spec,
        controller=controller,
        finite=finite,
        hook=hook,
    )


def _template(obj: Object, kind: WorkloadKind, pod_set: PodSet, part: str) -> Pod:
    owner = pod_set.owner or kind.pod_owner or kind.group_kind
    added_keys = _CONTROLLER_LABELS.get(kind.group_kind if owner == REPLICA_SET else owner, ())
    labels = dict.fromkeys(added_keys, UNKNOWN)
    if kind.group_kind == JOB:
        if obj.get("spec", "manualSelector") is True:
            labels = {}
        elif obj.metadata.get("name"):
            labels.update(dict.fromkeys(_JOB_NAMES, obj.name))
    annotations = {key: obj.annotations[key] for key in pod_set.inherited}
    annotations.update(pod_set.annotations)
    for place in pod_set.metadata:
        metadata: Fields = mapping(place.value)
        labels.update(string_map(metadata.get("labels")))
        annotations.update(string_map(metadata.get("annotations")))
    if pod_set.annotations_at:
        annotations.update(string_map(pod_set.annotations_at.value))
    labels.update(pod_set.labels)
    finite = kind.finite if pod_set.finite is None else pod_set.finite
    return Pod(
        subject=obj,
        object=None,
        set=pod_set,
        labels=labels,
        annotations=annotations,
        spec=mapping(pod_set.spec and pod_set.spec.value),
        controller=Owner(*owner, obj.name if owner == kind.group_kind else ""),
        finite=finite,
        hook=finite and _is_hook(obj),
        part=part,
        per_node=kind.per_node,
    )


def _is_hook(obj: Object) -> bool:
    annotations = mapping(obj.metadata.get("annotations"))
    return any(key in annotations for key in _HOOK_KEYS)


def _selector(obj: Object, kind: WorkloadKind, templates: Sequence[Pod]) -> Selector | None:
    if not kind.selector or not templates:
        return None
    if kind.group_kind == JOB and obj.get("spec", "manualSelector") is not True:
        return None
    written = obj.get(*key_path(kind.selector))
    metadata = templates[0].set.metadata[0]
    if written is None and metadata.object is not obj:
        written = metadata.object.get("spec", "selector")
    is_plain_map = kind.kind in _PLAIN_MAP_SELECTORS
    selector: Selector | None
    if not written and (is_plain_map or "v1beta1" in obj.data["apiVersion"]):
        selector = selectors.from_labels(string_map(metadata.at("labels").value))
    elif is_plain_map:
        selector = selectors.from_labels(string_map(written))
    else:
        selector = selectors.from_label_selector(written)
    return selector if selector and selector.requirements else None

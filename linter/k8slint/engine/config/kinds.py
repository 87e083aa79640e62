"""Reads the custom workload kinds in the configuration, and matches the names of kinds."""

import re
from collections.abc import Iterator, Sequence

from k8slint.core.objects import GroupKind, Place
from k8slint.core.values import Fields
from k8slint.core.wording import closest
from k8slint.engine.config.extending import is_inherited
from k8slint.model import kinds
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import WorkloadKind
from k8slint.model.table import KNOWN_KINDS

_VERSION = re.compile(r"v\d+((alpha|beta)\d+)?")
_BUILT_IN_OWNERS = {
    "Deployment": kinds.REPLICA_SET,
    "ReplicaSet": kinds.REPLICA_SET,
    "StatefulSet": kinds.STATEFUL_SET,
    "DaemonSet": kinds.DAEMON_SET,
    "ReplicationController": kinds.REPLICATION_CONTROLLER,
    "Job": kinds.JOB,
}


def configured_kinds(configuration: Place) -> Iterator[WorkloadKind]:
    for fields in (entry.value for entry in configuration.at("workload-kinds").mappings()):
        own = _group_of(fields["group"]), fields["kind"]
        owner = _pod_owner(fields.get("pod-owner", fields["kind"]), own)
        yield WorkloadKind(
            *own,
            template=fields.get("template", "spec.template"),
            replicas=fields.get("replicas"),
            selector=fields.get("selector"),
            pod_owner=None if owner == own else owner,
            scalable=fields.get("scalable"),
            finite=fields.get("finite", False),
            per_node=fields.get("per-node", False),
        )


def _pod_owner(written: str, own: GroupKind) -> GroupKind:
    """Return the kind that `pod-owner` names. A custom kind is in the entry's group by default."""
    group, has_group, kind = written.rpartition("/")
    if has_group:
        return _group_of(group), kind
    return own if kind == own[1] else _BUILT_IN_OWNERS.get(kind, (own[0], kind))


def misspelt_pod_owner(fields: Fields) -> str | None:
    """Return the built-in kind that an entry's `pod-owner` seems to be a misspelling of."""
    owner = fields.get("pod-owner", fields["kind"])
    if owner == fields["kind"] or owner in _BUILT_IN_OWNERS or "/" in owner:
        return None
    # Custom kinds often add a prefix or a suffix to a built-in name, as in `XStatefulSet`.
    similar = [
        name
        for name in _BUILT_IN_OWNERS
        if name[0] == owner[0].upper() and abs(len(name) - len(owner)) <= 1
    ]
    return closest(owner, similar, cutoff=0.85)


def names_kind(written: str, group_kind: GroupKind) -> bool:
    """Return whether a text names a kind.

    The text may be `Kind` or `group/Kind`, or a form that other tools use, such as `apps/v1/Kind`
    or `kinds.apps`.
    """
    group, has_group, name = written.strip().lower().rpartition("/")
    if not has_group:
        name, has_group, group = name.partition(".")
    kind = group_kind[1].lower()
    is_kind = name in (kind, f"{kind}s", f"{kind}es", f"{kind[:-1]}ies")
    return is_kind and (not has_group or _group_of(group) == group_kind[0])


def _group_of(written: str) -> str:
    group = "/".join(part for part in written.split("/") if not _VERSION.fullmatch(part))
    return "" if group == "core" else group


def unmatched_kinds(
    configuration: Place, clusters: Sequence[Cluster], is_whole_run: bool
) -> Iterator[str]:
    """Yield a notice for each kind in the configuration that may be misspelt."""
    present = {kind for cluster in clusters for kind in cluster.catalog.kinds}
    known = present.union(kind.group_kind for kind in KNOWN_KINDS)
    # If two kinds have the same name, the one that is present comes last and is suggested.
    in_order = (*sorted(known, reverse=True), *sorted(present))
    full_names = {kind: f"{group}/{kind}" if group else kind for group, kind in in_order}
    named = [
        (f"The policy `{policy.value['name']}`", written, policy)
        for policy in configuration.at("policies").mappings()
        for written in policy.value.get("kinds", ())
    ]
    named += [
        ("`workload-kinds`", f"{_group_of(entry.value['group'])}/{entry.value['kind']}", entry)
        for entry in configuration.at("workload-kinds").mappings()
    ]
    for setting, written, entry in named:
        if any(names_kind(written, kind) for kind in known):
            continue
        likely = closest(written.rpartition("/")[2], full_names, cutoff=0.75)
        # When only a part of the repository is checked, a correct kind often matches nothing.
        # The same is true for a file that several repositories share.
        if likely or (is_whole_run and not is_inherited(entry)):
            advice = f"; did you mean `{full_names[likely]}`?" if likely else "."
            yield f"{setting} names the kind `{written}`, which matches no object{advice}"

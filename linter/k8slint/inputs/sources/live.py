"""Fetches a dump of a running cluster with the user's kubectl. It only reads."""

from collections.abc import Collection

from k8slint.core.objects import File, GroupKind
from k8slint.core.results import Problem
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import Manifest, read_text
from k8slint.inputs.system.programs import ProgramFailed, run_program

CLUSTER = "<cluster>"
_RESOURCES = "nodes,pods,deploy,rs,sts,ds,jobs,rc,pdb,hpa"
_NODE_POOLS, _POOL_LABEL = "nodepools.karpenter.sh", "karpenter.sh/nodepool"
_SECONDS = 600


def read_cluster(context: str | None, wanted: Collection[GroupKind]) -> Manifest:
    dump = _get(_RESOURCES, context, wanted)
    # Asked for apart, since kubectl fails on a kind that the cluster does not have.
    if not any(obj.kind == "Node" and _POOL_LABEL in obj.labels for obj in dump.objects):
        return dump
    pools = _get(_NODE_POOLS, context, wanted)
    return dump._replace(objects=dump.objects + pools.objects, errors=dump.errors + pools.errors)


def _get(resources: str, context: str | None, wanted: Collection[GroupKind]) -> Manifest:
    command = ["kubectl", "get", resources, "--all-namespaces", "--output=json"]
    if context:
        command.append(f"--context={context}")
    try:
        file = File(CLUSTER, decode(run_program(command, _SECONDS)))
    except ProgramFailed as error:
        return Manifest(CLUSTER, errors=(Problem(CLUSTER, None, str(error)),))
    return read_text(file, wanted, named=True)

"""Fetches a dump of a running cluster with the user's kubectl. It only reads."""

from collections.abc import Collection

from k8slint.core.documents import SourceFile
from k8slint.core.objects import GroupKind
from k8slint.core.results import Problem
from k8slint.inputs.documents import decode
from k8slint.inputs.manifests import Manifest, read_text
from k8slint.inputs.programs import ProgramFailed, run_program

CLUSTER = "<cluster>"
_RESOURCES = "nodes,pods,deploy,rs,sts,ds,jobs,rc,pdb,hpa"
_SECONDS = 600


def read_cluster(context: str | None, wanted: Collection[GroupKind]) -> Manifest:
    command = ["kubectl", "get", _RESOURCES, "--all-namespaces", "--output=json"]
    if context:
        command.append(f"--context={context}")
    try:
        return read_text(
            SourceFile(CLUSTER, decode(run_program(command, _SECONDS))), wanted, named=True
        )
    except ProgramFailed as error:
        return Manifest(CLUSTER, errors=(Problem(CLUSTER, None, str(error)),))

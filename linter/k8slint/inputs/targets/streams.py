"""Creates the targets that are not in the repository: standard input and the running cluster."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from io import BytesIO

from k8slint.core.ledger import LedgerEntry, unchecked_entry
from k8slint.core.objects import STANDARD_INPUT
from k8slint.core.results import Gap, InputError, Problem
from k8slint.inputs.sources.registry import DEPLOYERS
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.large_files import file_from
from k8slint.inputs.syntax.manifests import Manifest, read_text
from k8slint.inputs.targets.rendered import target_of, with_unfollowed_deployers
from k8slint.inputs.targets.units import Unit


def read_streams(run: Run) -> Iterator[tuple[Unit | None, Sequence[Problem]]]:
    """Yield the unit and the errors of each stream that the settings ask for."""
    if "-" in run.settings.paths:
        yield _standard_input(run)
    if run.settings.cluster:
        from k8slint.inputs.sources.live import CLUSTER, read_cluster

        manifests, kinds = read_cluster(run)
        target = replace(target_of(CLUSTER, manifests, None), listed=kinds)
        yield Unit(target=target), [error for manifest in manifests for error in manifest.errors]


def _standard_input(run: Run) -> tuple[Unit | None, Sequence[Problem]]:
    try:
        file = file_from(sys.stdin.buffer if sys.stdin else BytesIO(), STANDARD_INPUT)
    except InputError as error:
        return None, [error.problem]
    manifest = read_text(file, run.wanted, named=True)
    if not manifest.is_manifest:
        return None, [Problem(manifest.path, None, "contains no Kubernetes object")]
    target = target_of(manifest.path, [manifest], run.settings.default_namespace)
    target = with_unfollowed_deployers(target, [manifest])
    return Unit(list(_unfollowed_deployers(manifest)), target), manifest.errors


def _unfollowed_deployers(manifest: Manifest) -> Iterator[LedgerEntry]:
    """Yield an entry for each Argo CD or Flux object on standard input."""
    for obj in manifest.of_kinds(DEPLOYERS):
        if not obj.live:
            reason = f"{obj} is on standard input, so k8slint cannot find the files that it deploys"
            gap = Gap(STANDARD_INPUT, reason, "missing-source")
            yield unchecked_entry(f"{STANDARD_INPUT} > {obj}", gap)

"""Shows where in Git a live workload comes from."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from k8slint.core.drain import DrainResult
from k8slint.core.provenance import Drift, Provenance
from k8slint.core.wording import listed
from k8slint.reports.json import location_fields


def without_manifests(result: DrainResult) -> DrainResult:
    """Leave out the repository's own workloads, if it was given to explain a cluster."""
    if not result.is_joined:
        return result
    return replace(result, workloads=tuple(one for one in result.workloads if one.live))


def provenance_lines(provenance: Provenance | None) -> Iterator[str]:
    if provenance is None:
        return
    if (line := provenance.edit_at) is None:
        if provenance.candidates:
            names = listed(provenance.candidates, "or")
            yield f"Git: it may come from {names}; choose the environment with --target"
        else:
            yield "not found in the manifests, charts and overlays that k8slint could render"
        return
    key = f", value `{line.key}`" if line.key else ""
    owners = f", owned by {listed(provenance.owners)}" if provenance.owners else ""
    yield f"{'see' if provenance.is_fixed_in_git else 'edit'}: {line}{key}{owners}"
    if provenance.is_fixed_in_git:
        yield f"your checkout already has a fix; merge it if needed, and deploy {provenance.target}"
    for difference in provenance.differences:
        yield f"Git and the cluster differ: {_describe(difference)}"


def _describe(difference: Drift) -> str:
    if not difference.field:
        return f"{difference.object} is in the cluster, but not in Git"
    return (
        f"in {difference.object}, {difference.field} is {difference.in_git or 'not set'} in Git "
        f"and {difference.in_cluster or 'not set'} in the cluster"
    )


def source_fields(provenance: Provenance | None) -> dict[str, Any] | None:
    if provenance is None:
        return None
    return {name: getattr(provenance, name) for name in ("target", "path", "candidates")}


def ranking_fields(provenance: Provenance | None) -> dict[str, Any]:
    known = provenance or Provenance()
    return {
        "source": source_fields(provenance),
        "edit_at": location_fields(known.edit_at),
        "owners": known.owners,
        "differences": list(map(asdict, known.differences)),
        "fixed_in_git": known.is_fixed_in_git,
    }

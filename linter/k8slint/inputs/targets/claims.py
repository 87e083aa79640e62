"""Which charts, kustomizations and files are taken in by which deployments."""

from collections.abc import Iterable, Mapping, Sequence

from k8slint.inputs.sources.deployments import Deployment


def claims_of(deployments: Iterable[Deployment]) -> set[str]:
    """The files, charts and kustomizations that these take in."""
    return {path for each in deployments for paths in (each.files, each.roots) for path in paths}


def undeployed(
    roots: Sequence[Deployment], claims: Mapping[Deployment, set[str]]
) -> list[Deployment]:
    """Those of the roots that no other deploys. Of two that deploy each other, one stays.

    `claims` has all that is deployed from each root, and from whatever else surely stays.
    """
    claimants: dict[str | None, set[Deployment]] = {}
    for root, paths in claims.items():
        for path in paths - {root.path}:
            claimants.setdefault(path, set()).add(root)
    kept = set(claims)
    for root in reversed(roots):
        if claimants.get(root.path, set()) & kept:
            kept.remove(root)
    for root in roots:
        if not claimants.get(root.path, set()) & kept:
            kept.add(root)
    return [root for root in roots if root in kept]

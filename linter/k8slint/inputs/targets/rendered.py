"""Makes targets of rendered deployments."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from k8slint.core.objects import File
from k8slint.core.targets import Target, Unseen
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.registry import DEPLOYERS
from k8slint.inputs.sources.remotes import Checkouts
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.targets.claims import claims_of
from k8slint.inputs.targets.rendering import mentions
from k8slint.inputs.targets.survey import Survey


def target_of(name: str, manifests: Sequence[Manifest], namespace: str | None) -> Target:
    return Target(
        name=name,
        objects=[obj for manifest in manifests for obj in manifest.objects],
        unread=[item for manifest in manifests for item in manifest.unread],
        files=frozenset(manifest.path for manifest in manifests),
        namespace=namespace,
        partial=any(manifest.errors for manifest in manifests),
        written_files=lambda: filter(None, (manifest.file for manifest in manifests)),
    )


def with_unfollowed_deployers(target: Target, manifests: Sequence[Manifest]) -> Target:
    """What they bring runs beside its objects, unseen."""
    return replace(target, partial=target.partial or any(m.has_any(DEPLOYERS) for m in manifests))


def rendered_targets(survey: Survey) -> Iterator[tuple[Deployment, Target]]:
    follower, names = survey.follower, _unique_names(survey)
    shared = claims_of(follower.unchanged)
    checkouts = follower.run.memo(Checkouts)
    for deployment in survey.deployments:
        if not (output := follower.outputs[deployment]).manifests:
            continue
        renderers = deployment.renderers
        target = target_of(names[deployment], output.manifests, deployment.namespace)
        if deployment.is_test:
            target = with_unfollowed_deployers(target, output.manifests)
        # A stand-in hides no object.
        gaps = [gap for gap in output.gaps if gap.cause != "stand-in"]
        yield (
            deployment,
            replace(
                target,
                files=frozenset(deployment.files),
                partial=target.partial or bool(gaps or output.errors),
                made_of=" and ".join(dict.fromkeys(each.made_of for each in renderers)),
                charts=frozenset(chart for each in renderers for chart in each.charts),
                roots=frozenset(deployment.roots),
                is_bare=deployment.is_bare,
                is_test=deployment.is_test,
                origins=[e.file.origin for e in output.manifests if e.file and e.file.origin],
                has_unseen_values=deployment.has_unseen_values,
                has_unseen_patches=deployment.has_unseen_patches,
                winning_files=deployment.winning_files,
                shares_files=deployment.is_layered or not shared.isdisjoint(deployment.roots),
                identity=deployment.identity,
                deployer=deployment.deployer,
                parent=names.get(deployment.parent) if deployment.parent else None,
                generator=deployment.generator,
                cluster=survey.clusters.get(deployment),
                environment=deployment.environment,
                autoscaler=deployment.autoscaler,
                written_files=partial(_commented_files, deployment),
                shown_at=checkouts.shown_at,
            ),
        )


def unseen_in(survey: Survey) -> dict[str | None, list[Unseen]]:
    """By cluster. None holds what is in no known cluster."""
    follower, found = survey.follower, dict[str | None, list[Unseen]]()
    for each in survey.deployments:
        output = follower.outputs[each]
        if each in follower.passed_over or output.gaps or output.errors:
            is_telling = each not in follower.passed_over and mentions(
                each, [follower.evidence_pattern]
            )
            releases = (
                [r for e in each.renderers for r in e.unseen_releases()] if is_telling else []
            )
            unseen = Unseen(
                () if output.manifests else [each.namespace], releases, each.environment
            )
            found.setdefault(survey.clusters.get(each), []).append(unseen)
    return found


def _unique_names(survey: Survey) -> Mapping[Deployment, str]:
    """Two clusters often deploy a release of the same name."""
    counts = Counter(each.name for each in survey.deployments)

    def qualified(each: Deployment) -> str:
        if each.parent and counts[each.name] > 1:
            return f"{each.name} of {qualified(each.parent)}"
        return each.name

    names, seen = {}, Counter[str]()
    for each in survey.deployments:
        seen[name := qualified(each)] += 1
        names[each] = name if seen[name] == 1 else f"{name} #{seen[name]}"
    return names


def _commented_files(deployment: Deployment) -> Iterator[File]:
    for renderer in deployment.renderers:
        for path, content in renderer.contents():
            if path and _has_suppression(content):
                yield File(path, decode(content))


# Many targets share a chart or a base.
@lru_cache(maxsize=65536)
def _has_suppression(content: bytes) -> bool:
    return "k8slint" in decode(content)

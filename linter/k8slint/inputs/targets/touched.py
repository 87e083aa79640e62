"""Which groups of loose files a change bears on."""

import os
from collections.abc import Iterator, Sequence

from k8slint.core.objects import File
from k8slint.inputs.sources.registry import MARKERS
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import (
    MANIFEST_ENDINGS,
    Manifest,
    manifests_under,
    read_text,
)
from k8slint.inputs.system.workspace import paths_above
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.changes import Changes
from k8slint.inputs.targets.claims import claims_of
from k8slint.inputs.targets.survey import Survey


def touched_groups(
    groups: Sequence[loose.Group],
    manifests: Sequence[Manifest],
    survey: Survey,
    identity: loose.Identity,
) -> set[loose.Group]:
    """The groups that hold a changed file, or that have lost or gained a file by the change."""
    if (changes := survey.follower.scope.changes) is None:
        return set(groups)
    run, deployments = survey.follower.run, survey.follower.outputs
    workspace = run.workspace
    touched = {
        each
        for each in groups
        if changes.reach(each.paths) or changes.reach_through_links(each.paths)
    }
    if not run.settings.changed:
        return touched
    owned = {path for each in deployments for path in (*each.files, *each.watched)} - {"."}
    folders = set(map(workspace.absolute, owned))
    emptied = {each.path for each in manifests if each.blank}
    earlier, gone = {each.path: each for each in manifests}, []
    for path in (each for each in changes.paths if each.lower().endswith(MANIFEST_ENDINGS)):
        is_loose = path in earlier or folders.isdisjoint(paths_above(workspace.absolute(path)))
        if os.path.basename(path) in MARKERS and path not in changes.earlier:
            # It may have named any of the files below it.
            folder = os.path.dirname(path) or "."
            touched.update(
                g for g in groups if any(workspace.is_within(p, folder) for p in g.paths)
            )
        elif is_loose and path in changes.earlier:
            earlier[path] = read_text(File(path, decode(changes.earlier[path])), run.wanted)
        elif is_loose and (path in emptied or not workspace.exists(path)):
            gone.append(path)
    if changes.earlier:
        earlier |= {each.path: each for each in _once_loose(survey, changes)}
        holding = [each for each in earlier.values() if each.is_manifest]
        before = {each.paths for each in loose.group(holding, identity, workspace)}
        touched.update(each for each in groups if each.paths not in before)
    return touched | loose.groups_near(gone, groups, workspace)


def _once_loose(survey: Survey, changes: Changes) -> Iterator[Manifest]:
    """The files that a deployment may have begun to take in with this change."""
    follower, run = survey.follower, survey.follower.run
    workspace = run.workspace
    redirected = claims_of(filter(follower.relevance.is_redefined, survey.deployments))
    paths = {each.path for each in survey.manifests if workspace.real(each.path) in redirected}
    for top in changes.gained:
        is_deployment = any(workspace.is_file(top, name) for name in MARKERS)
        if not is_deployment or changes.reach([top]):
            paths.update(survey.taken.intersection([top, *manifests_under(workspace, top)]))
    for path in paths:
        content = changes.earlier.get(path, workspace.read_or_empty(path))
        yield read_text(File(path, decode(content)), run.wanted)

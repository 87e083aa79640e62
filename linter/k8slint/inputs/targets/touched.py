"""Which groups of loose files a change bears on."""

import os
from collections.abc import Iterable, Sequence

from k8slint.core.objects import File
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.registry import MARKERS
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.manifests import (
    MANIFEST_ENDINGS,
    Manifest,
    read_text,
)
from k8slint.inputs.system.workspace import paths_above
from k8slint.inputs.targets import loose
from k8slint.inputs.targets.scope import Scope


def touched_groups(
    groups: Sequence[loose.Group],
    manifests: Sequence[Manifest],
    deployments: Iterable[Deployment],
    run: Run,
    scope: Scope,
    identity: loose.Identity,
) -> set[loose.Group]:
    """The groups that hold a changed file, or that have lost or gained a file by the change."""
    if (changes := scope.changes) is None:
        return set(groups)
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
        holding = [each for each in earlier.values() if each.is_manifest]
        before = {each.paths for each in loose.group(holding, identity, workspace)}
        touched.update(each for each in groups if each.paths not in before)
    return touched | loose.groups_near(gone, groups, workspace)

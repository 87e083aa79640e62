"""What Flux and Argo CD have in common: local sources, and the objects that a deployer names."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from k8slint.core.objects import GroupKind, Object, title
from k8slint.core.results import InputError
from k8slint.core.values import text
from k8slint.inputs.sources.deployments import Deployment, load_or_record
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.fetching import without_login
from k8slint.inputs.sources.interface import Asked, Surroundings
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.system.git import plain_url, remotes_of


def deployment_of(
    obj: Object,
    around: Surroundings,
    load: Callable[[Object, Surroundings, Deployment], Deployment],
) -> Deployment:
    """The one deployment that an object asks for, which `load` completes."""
    parent = around.parent
    name = title(obj.kind, obj.namespace or parent.namespace, obj.name)
    identity = f"{parent.identity} > {name}"
    asked = Deployment(name, identity, autoscaler=parent.autoscaler, deployer=obj, parent=parent)
    around = replace(around, asked=Asked())
    loaded = load_or_record(asked, partial(load, obj, around), around.run)
    # Once loaded, it knows which files of its source it reads.
    sources = around.asked.sources if loaded.gaps or loaded.errors else []
    paths = (*around.asked.values_files, *(path for path in sources if path not in loaded.roots))
    return replace(loaded, consulted=tuple(around.asked.objects), asked_paths=paths)


def find_object(
    around: Surroundings, group_kind: GroupKind, name: str, namespace: str | None
) -> Object | None:
    """Among what is deployed with the deployer, or else in the nearest other file."""
    workspace = around.run.workspace

    def nearness(obj: Object) -> int:
        paths = (around.home, obj.document.file.path)
        return len(os.path.commonpath([workspace.absolute(path) for path in paths]))

    for index in (around.beside, around.elsewhere):
        named = index.named(group_kind, name)
        if found := [obj for obj in named if not namespace or obj.namespace in (None, namespace)]:
            around.asked.objects.append(nearest := max(found, key=nearness))
            return nearest
    return None


def local_path(
    around: Surroundings, path: str, url: str, is_flux_system: bool = False
) -> tuple[str, str]:
    """The root of a Git source that is this repository, and a path of it."""
    workspace, home = around.run.workspace, around.home
    repository = workspace.repository_of(home)
    inner = os.path.normpath(path.lstrip("/") or ".")
    is_ours = is_flux_system or (repository and plain_url(url) in remotes_of(workspace, repository))
    named = [folder for folder in around.folders if workspace.is_within(home, folder)]
    roots = [repository, *(named or (["."] if workspace.is_within(home, ".") else []))]
    if inner == ".":
        # Any repository has the path `.`, so only the root that was shown to be ours counts.
        roots = ([repository] if repository else roots) if is_ours else []
    for root in filter(None, roots):
        found = workspace.real(root, inner)
        around.asked.sources.append(found)
        if workspace.exists(found) and workspace.is_within(found, workspace.real(root)):
            return root, found
    if url and not is_ours:
        reason = f"its path {inner} is in another repository, {without_login(url)}"
        raise GapFound(reason, "remote-source")
    raise GapFound(f"its path {inner} is not in this repository", "missing-source")


def values_files(
    around: Surroundings, paths: list[str], root: str, may_lack: bool
) -> Iterator[values.Layer]:
    workspace = around.run.workspace
    around.asked.values_files += paths
    for path in paths:
        if not workspace.may_read(path, root):
            raise InputError(f"it names {path}, which is outside the repository")
        if workspace.is_file(path):
            yield values.from_file(workspace, path)
        elif not may_lack:
            raise InputError(f"its values file {path} does not exist")


def reference(obj: Object, *path: str | int) -> tuple[str, str, str | None]:
    """The kind, name and namespace that a `sourceRef` or the like gives."""
    kind, name, namespace = (text(obj.get(*path, key)) for key in ("kind", "name", "namespace"))
    return kind, name, namespace or obj.namespace

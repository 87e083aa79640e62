"""Finds the Git sources and the objects that Flux and Argo CD deployers refer to."""

import os
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from k8slint.core.ledger import LedgerEntry
from k8slint.core.objects import File, GroupKind, Object, Origin, Place, title
from k8slint.core.results import InputError
from k8slint.core.values import Fields, is_placeholder, string_map, text
from k8slint.inputs.sources.deployments import Deployment, in_environment, load_or_record
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.interface import DeployerContext, ObjectIndex, RequestedInputs
from k8slint.inputs.sources.remotes import (
    fetched_repository,
    mapped_folder,
    mapped_repository,
    without_login,
)
from k8slint.inputs.sources.renderers import GapFound, Pin
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.document_objects import objects_in
from k8slint.inputs.syntax.documents import documents_in
from k8slint.inputs.syntax.secrets import may_hold_secret
from k8slint.inputs.system.git import plain_url, remotes_of
from k8slint.inputs.system.revisions import Revisions


def deployment_of(
    obj: Object,
    context: DeployerContext,
    load: Callable[[Object, DeployerContext, Deployment], Deployment],
    namespace: str | None,
    destination: str | None,
    is_doubtful: bool = False,
) -> Deployment:
    """Return the deployment that a deployer defines. `load` adds its renderers."""
    parent = context.parent
    name = title(obj.kind, obj.namespace or parent.namespace, obj.name)
    cluster = context.run.secrets.mask(destination) if destination else parent.stated_cluster
    if destination:  # Environments are checked separately, even if they name the same cluster.
        destination = in_environment(destination, parent.environment)
    deployment = Deployment(
        in_environment(name, parent.environment),
        (*parent.identity, name),
        namespace=namespace,
        autoscaler=parent.autoscaler,
        environment=parent.environment,
        stated_cluster=cluster,
        destination=destination,
        deployer=obj,
        parent=parent,
        is_doubtful=is_doubtful,
    )
    context = replace(context, requested=RequestedInputs())
    loaded = load_or_record(deployment, partial(load, obj, context), context.run)
    # A loaded deployment knows which files it reads. A failed one watches its whole source path.
    sources = context.requested.sources if loaded.gaps or loaded.errors else []
    paths = (
        *context.requested.values_files,
        *(path for path in sources if path not in loaded.roots),
    )
    return replace(
        loaded,
        referenced_objects=tuple(context.requested.objects),
        requested_paths=paths,
        pins=context.requested.pins,
    )


def find_object(
    context: DeployerContext, group_kind: GroupKind, name: str, namespace: str | None
) -> Object | None:
    return nearest_object(context, lambda index: index.named(group_kind, name), namespace)


def nearest_object(
    context: DeployerContext,
    search: Callable[[ObjectIndex], Iterable[Object]],
    namespace: str | None,
) -> Object | None:
    """Find an object among the deployer's siblings, or else in the nearest file of its cluster."""
    workspace = context.run.workspace

    def nearness(obj: Object) -> int:
        paths = (context.home, obj.document.file.path)
        return len(os.path.commonpath([workspace.absolute(path) for path in paths]))

    for index in (context.siblings, context.all_objects):
        named = list(filter(context.may_share_cluster, search(index)))
        if found := [obj for obj in named if not namespace or obj.namespace in (None, namespace)]:
            context.requested.objects.append(nearest := max(found, key=nearness))
            return nearest
    return None


class GitSource(NamedTuple):
    url: str
    # This is a function because resolving a version range to a tag needs the network.
    revision: Callable[[], str]
    asked_at: Place
    # The branch, tag, commit or range, without resolving it. A tag may start with `refs/tags/`.
    written_revision: str
    # Whether this is the repository that Flux was bootstrapped from.
    is_flux_system: bool = False


def local_path(context: DeployerContext, path: str, source: GitSource) -> tuple[str, str]:
    """Return the local root folder of a Git source, and the local path of `path` within it."""
    run = context.run
    workspace = run.workspace
    url = source.url
    inner = os.path.normpath(path.lstrip("/") or ".")
    is_mapped = url and mapped_folder(run, [url])
    if is_mapped:
        roots = [mapped_repository(url, source.revision(), context.requested.pins, run) or "."]
        is_ours = False
    else:
        roots, is_ours = _own_roots(context, source, inner)
    for root in roots:
        if found := _existing_path(context, root, inner):
            # k8slint uses the working tree, whichever revision the source requests.
            if not is_mapped or root == workspace.real(run.settings.repository):
                context.requested.pins[root, source.asked_at.path] = _pin_of(source, root, run)
            return root, found
    if is_mapped or is_ours or not url:
        where = roots[0] if is_mapped else "this repository"
        pin = _pin_of(source, roots[0], run) if is_ours and roots else None
        if isinstance(pin, _OtherRevision):
            where = f"the working tree, but it may exist at revision {pin.version}"
        raise GapFound(f"the source path {inner} does not exist in {where}", "missing-source")
    if not run.settings.fetch or is_placeholder(url):
        reason = f"the source path {inner} is in another repository, {without_login(url)}"
        raise GapFound(reason, "remote-source")
    root = fetched_repository(url, source.revision(), source.asked_at, run)
    if workspace.exists(root, inner) and (found := _existing_path(context, root, inner)):
        return root, found
    reason = f"the source path {inner} does not exist in {without_login(url)}"
    raise GapFound(reason, "missing-source")


class _OtherRevision(Pin):
    """A revision of this repository that is clearly not the one being checked."""


def _pin_of(source: GitSource, root: str, run: Run) -> Pin:
    def newest(tags: Sequence[str], versions: str) -> str:
        from k8slint.inputs.sources.go_templates.semver import newest_tag

        return newest_tag(tags, versions, run)

    revision = source.written_revision
    if is_placeholder(revision):
        return Pin(revision, is_satisfied=False)
    repository = run.workspace.repository_of(root)
    top = Path(run.workspace.absolute(repository)) if repository else None
    revisions = run.shared.once((Revisions, top), partial(Revisions, top))
    compare = partial(revisions.relation_to, revision, newest)
    relation = run.shared.once((Revisions, top, revision), compare)
    kind = _OtherRevision if relation == "other" else Pin
    return kind(revision.removeprefix("refs/tags/"), is_satisfied=relation == "same")


def with_revision_gaps(entry: LedgerEntry, deployment: Deployment) -> LedgerEntry:
    """List the other revisions of this repository that a checked deployment asks for.

    Only the ledger has these gaps. No object is missing from the target, so all rules apply to it.
    """
    pins = (pin for pin in deployment.pins.values() if isinstance(pin, _OtherRevision))
    for pin in dict.fromkeys(pins) if entry.state in ("checked", "partial") else ():
        reason = f"it deploys revision {pin.version}, but k8slint checked the working tree instead"
        entry = entry.with_gap(deployment.gap(GapFound(reason, "other-revision")))
    return entry


def _existing_path(context: DeployerContext, root: str, inner: str) -> str | None:
    workspace = context.run.workspace
    context.requested.sources.append(found := workspace.real(root, inner))
    is_there = workspace.exists(found) and workspace.is_within(found, workspace.real(root))
    return found if is_there else None


def _own_roots(context: DeployerContext, source: GitSource, inner: str) -> tuple[list[str], bool]:
    """Return the possible local roots of a source, and whether it is surely this repository."""
    run = context.run
    workspace = run.workspace
    home = context.home
    repository = workspace.repository_of(home)
    address = plain_url(source.url)
    remotes: set[str] = set()
    if repository:
        remotes = run.once(("remotes", repository), partial(remotes_of, workspace, repository))
    is_ours = source.is_flux_system or address in remotes
    named = [folder for folder in context.folders if workspace.is_within(home, folder)]
    roots = named or (["."] if workspace.is_within(home, ".") else [])
    if inner == ".":
        # Every repository has the path `.`, so its existence does not identify this repository.
        if not is_ours:
            return [], False
        return [repository] if repository else roots, True
    # A fork or a mirror has the same name under another owner.
    names = {os.path.basename(remote) for remote in remotes}
    is_known = remotes and address and not is_placeholder(source.url)
    if is_known and not (is_ours or os.path.basename(address) in names):
        return [], False
    return [repository, *roots] if repository else roots, is_ours


def entries_of(obj: Object, run: Run) -> dict[str, str] | None:
    """Return the data of a ConfigMap or Secret, or None if it is encrypted or filled in later."""
    if obj.get("sops"):
        return None
    data = _secret_data(obj, run) if obj.kind == "Secret" else dict(string_map(obj.get("data")))
    # A Kustomize generator may have read an encrypted file, which Flux decrypts first.
    return None if data is None or any(map(_is_cipher_text, data.values())) else data


def _is_cipher_text(value: str) -> bool:
    return value.startswith("ENC[") or "ENC[AES256_GCM," in value


def _secret_data(obj: Object, run: Run) -> dict[str, str] | None:
    origin = obj.document.file.origin
    if origin and (written := origin.written_secret(obj)):
        obj = written
    elif origin:
        revealed = run.once(("secrets", origin), partial(_secrets_rendered_by, origin))
        same_named = (secret for secret in revealed if str(secret) == str(obj))
        if (unredacted := next(same_named, None)) is None:
            return None
        obj = unredacted
    plain = string_map(obj.get("stringData"))
    encoded = string_map(obj.get("data"))
    try:
        return {key: b64decode(value).decode() for key, value in encoded.items()} | dict(plain)
    except ValueError:
        return None


def _secrets_rendered_by(origin: Origin) -> list[Object]:
    """Render again, and return the Secrets with their values."""
    documents = filter(may_hold_secret, documents_in(File("", origin.with_secrets())))
    return [obj for document in documents for obj in objects_in(document)]


def values_files(
    context: DeployerContext, paths: list[str], root: str, may_be_missing: bool
) -> Iterator[values.Layer]:
    workspace = context.run.workspace
    context.requested.values_files += paths
    for path in paths:
        if not workspace.may_read(path, root):
            raise InputError(f"the values file {path} is outside the repository, so it is not read")
        if workspace.is_file(path):
            yield values.from_file(workspace, path)
        elif not may_be_missing:
            raise InputError(f"the values file {path} does not exist", cause="needs-values")


def used_components(
    names: Sequence[Any], options: Fields, folder: str, context: DeployerContext
) -> list[Any]:
    """Return a deployer's components. `ignoreMissingComponents` keeps remote and existing ones."""
    if options.get("ignoreMissingComponents") is not True:
        return list(names)
    from k8slint.inputs.sources.kustomize.addresses import REMOTE

    workspace = context.run.workspace
    context.requested.values_files += [workspace.real(folder, text(name)) for name in names]
    return [
        name for name in map(text, names) if REMOTE.search(name) or workspace.exists(folder, name)
    ]


def reference(obj: Object, *path: str | int) -> tuple[str, str, str | None]:
    """Return the kind, name and namespace in a reference such as `sourceRef`."""
    kind, name, namespace = (text(obj.get(*path, key)) for key in ("kind", "name", "namespace"))
    return kind, name, namespace or obj.namespace

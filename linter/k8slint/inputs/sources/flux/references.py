"""Reads the sources, ConfigMaps, Secrets and Kustomize settings that Flux objects refer to."""

import json
import os
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from k8slint.core.objects import Object, Place
from k8slint.core.results import InputError
from k8slint.core.values import Fields, as_written, entries, mapping, sequence, string_map, text
from k8slint.inputs.sources.gitops import GitSource, entries_of, find_object, local_path, reference
from k8slint.inputs.sources.interface import DeployerContext
from k8slint.inputs.sources.remotes import fetched, mapped_folder, without_login
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.cache import key_of

SOURCE_GROUP = "source.toolkit.fluxcd.io"
# The fields of a GitRepository's `ref`. The first one that is set takes effect.
_REFERENCE_KEYS = ("commit", "name", "semver", "tag", "branch")
_OVERLAY_FIELDS = ("patches", "patchesStrategicMerge", "patchesJson6902", "images")


class DataReference(NamedTuple):
    """An entry of `valuesFrom` or `substituteFrom`."""

    entry: Fields
    holder: Object | None
    # None if the object was not found, or is encrypted.
    data: Mapping[str, str] | None

    @property
    def is_unseen(self) -> bool:
        """Return whether the cluster may have data that k8slint cannot read.

        Secrets are often created outside the repository, but a missing optional ConfigMap is
        assumed not to exist.
        """
        is_optional = self.entry.get("optional") is True and self.entry.get("kind") == "ConfigMap"
        return self.data is None and not (is_optional and self.holder is None)


def data_references(listing: Place, context: DeployerContext) -> Iterator[DataReference]:
    for index, entry in entries(listing.value):
        kind, name, namespace = reference(listing.object, *listing.path, index)
        holder = find_object(context, ("", kind), name, namespace)
        yield DataReference(entry, holder, entries_of(holder, context.run) if holder else None)


def within_root(path: str) -> str:
    """Normalize a path in a source. As in Flux, a `..` that would leave the source is dropped."""
    return os.path.normpath(f"/{path}").lstrip("/") or "."


def source_path(
    context: DeployerContext, source: Object | None, name: str, path: str, asked_at: Place
) -> tuple[str, str]:
    """Return the local root folder of a source, and the local path of `path` within it."""
    url = text(source.spec.get("url")) if source else ""
    ref = mapping(source.spec.get("ref")) if source else {}
    key = next((key for key in _REFERENCE_KEYS if as_written(ref.get(key))), "")
    written = as_written(ref.get(key))

    def revision() -> str:
        is_resolved = key == "semver" and not mapped_folder(context.run, [url])
        return _newest_remote_tag(url, written, context.run) if is_resolved else written

    qualified = f"refs/tags/{written}" if key == "tag" else written
    found = GitSource(url, revision, asked_at, qualified, is_flux_system=name == "flux-system")
    return local_path(context, within_root(path), found)


def _newest_remote_tag(url: str, versions: str, run: Run) -> str:
    from k8slint.inputs.sources.go_templates.semver import newest_tag
    from k8slint.inputs.system.checkouts import tags_of

    def fetch() -> bytes:
        return json.dumps(tags_of(url, run.settings.render_timeout)).encode()

    name = without_login(url)
    tags = json.loads(fetched(name, key_of("tags", url), fetch, run))
    if not (tag := newest_tag(tags, versions, run)):
        raise InputError(f"no tag of {name} matches the version range {versions}")
    return tag


def missing_reference(obj: Object, fields: str, context: DeployerContext) -> GapFound:
    """Return the gap for a Flux object that does not say where its files come from."""
    reason = f"the {obj.kind} has no {fields}"
    if context.parent.is_loose:
        return GapFound(f"{reason}, so it looks like a Kustomize patch", "unused-patch")
    return GapFound(f"{reason}, so Flux cannot deploy it", "missing-source")


def common_metadata(obj: Object) -> dict[str, Any]:
    """Return the Kustomize fields for `commonMetadata`, which never reaches a pod template."""
    fields: dict[str, Any] = {}
    if labels := string_map(obj.get("spec", "commonMetadata", "labels")):
        fields["labels"] = [{"pairs": labels}]
    if annotations := string_map(obj.get("spec", "commonMetadata", "annotations")):
        transformer = {
            "apiVersion": "builtin",
            "kind": "AnnotationsTransformer",
            "metadata": {"name": "flux-common-metadata"},
            "annotations": annotations,
            "fieldSpecs": [{"path": "metadata/annotations", "create": True}],
        }
        fields["transformers"] = [json.dumps(transformer, indent=1, ensure_ascii=False)]
    return fields


def overlay_fields(place: Place) -> dict[str, Any]:
    fields = {key: list(sequence(place.at(key).value)) for key in _OVERLAY_FIELDS}
    # Flux accepts patches as objects, but Kustomize needs text. A Flux patch cannot name a file.
    older = [{"patch": item} for item in fields.pop("patchesStrategicMerge")]
    fields["patches"] = [
        {
            "patch": item["patch"] if text(item["patch"]) else json.dumps(item["patch"]),
            **({"target": item["target"]} if item.get("target") else {}),
        }
        for _, item in entries([*fields["patches"], *older, *fields.pop("patchesJson6902")])
        if item.get("patch")
    ]
    return {key: value for key, value in fields.items() if value}

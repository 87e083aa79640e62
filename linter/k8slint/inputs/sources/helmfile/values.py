"""Reads the entries of a Helmfile's values lists: mappings, files, templates and secrets."""

import re
from contextlib import suppress
from typing import Any

from k8slint.core.objects import File, Place
from k8slint.core.values import as_written, strings_in, with_strings
from k8slint.inputs.sources.go_templates.batching import Task, gather
from k8slint.inputs.sources.helm.layout import is_fully_encrypted
from k8slint.inputs.sources.helm.values import Layer, from_content, from_data
from k8slint.inputs.sources.helmfile.hcl import hcl_values
from k8slint.inputs.sources.helmfile.host import FilesRead, host_file_gap
from k8slint.inputs.sources.helmfile.lines import read_documents, read_rendered_settings
from k8slint.inputs.sources.helmfile.templates import HelmfileTemplates
from k8slint.inputs.sources.missing_files import ignored_parts
from k8slint.inputs.sources.output import helm_version
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.locations import error_at
from k8slint.inputs.syntax.settings_files import as_yaml_1_2
from k8slint.inputs.system.programs import ProgramFailed

# The model treats this value as unknown.
_HIDDEN = "$HIDDEN"
_IS_HIDDEN = re.compile(r"ENC\[|ref\+\w+://")
_LENIENT_HANDLERS = ("Warn", "Info", "Debug")


def layers_of(
    entry: Place, value: Any, templates: HelmfileTemplates, folder: str, missing_handler: object
) -> Task[list[Layer]]:
    """Return the layers of a values entry. `value` is the entry with its file name rendered."""
    reads = templates.reads
    if type(value) is dict:
        return [_without_secrets(from_data(value, entry), reads)]
    name = as_written(value)
    may_be_missing = missing_handler in _LENIENT_HANDLERS
    path = reads.path(folder, name) if may_be_missing else reads.needed(folder, name)
    paths = reads.matches(path) if path else []
    # A file that Git ignores is created or decrypted on the machine that deploys.
    is_missing = not (paths or may_be_missing)
    is_on_host = path is None or (is_missing and any(ignored_parts(reads.run.workspace, path)))
    if is_on_host and not may_be_missing and "Release" not in templates.data:
        raise host_file_gap(name)
    if is_on_host:
        reads.lacking.append(name)
        return []
    if is_missing:
        raise error_at(entry, f"the values file {path} does not exist")
    is_patch = any(str(step).endswith("Patches") for step in entry.path)
    files = yield from gather(_layers(match, templates, is_patch) for match in paths)
    return [_without_secrets(layer, reads) for layers in files for layer in layers]


def _layers(path: str, templates: HelmfileTemplates, is_patch: bool) -> Task[list[Layer]]:
    content = templates.reads.content(path)
    if is_fully_encrypted(content):
        raise GapFound(f"the values file {path} is encrypted", "unseen-values")
    is_state = "Release" not in templates.data
    if is_state and path.endswith(".hcl"):
        return [from_data(hcl_values(path, content))]
    if not (is_state or is_patch or path.endswith(".gotmpl")):
        return [from_content(path, content)]
    file = File(path, decode(content))
    if path.endswith(".gotmpl"):
        file = yield from templates.rendered_whole(file)
    if is_state:
        # Helm parses a release's values files, but Helmfile parses state values, as YAML 1.2.
        place = read_rendered_settings(file)
        return [from_data(as_yaml_1_2(place).value, place)]
    places = read_documents(file)
    if places[1:] and not is_patch and _reads_one_document():
        places = places[:1]
    return [from_data(place.value, place) for place in places]


def _reads_one_document() -> bool:
    """Return whether Helm ignores the later documents of a values file, as Helm 3 does."""
    with suppress(ProgramFailed):
        return helm_version().startswith(b"v3")
    return False


def _without_secrets(layer: Layer, reads: FilesRead) -> Layer:
    """Replace secret values with a placeholder. SOPS leaves the keys readable, so they are kept."""
    if not re.search(rb"ENC\[|ref\+", layer.content):
        return layer
    data = {key: value for key, value in layer.data.items() if key != "sops"}
    return from_data(without_hidden(data, reads), layer.place)


def without_hidden(value: Any, reads: FilesRead) -> Any:
    hidden = dict.fromkeys(filter(_IS_HIDDEN.search, strings_in(value)), _HIDDEN)
    reads.has_hidden_values |= bool(hidden)
    return with_strings(value, hidden)

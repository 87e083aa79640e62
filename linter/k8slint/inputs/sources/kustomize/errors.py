"""Turns Kustomize's errors into messages that name the user's files, and that show no secret."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from functools import partial

from k8slint.core.results import InputError
from k8slint.core.values import sequence, text
from k8slint.inputs.sources.kustomize.leniency import ABSENT_OBJECT
from k8slint.inputs.sources.kustomize.trees import Tree, named_files, objects_of
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.locations import error_at, locate
from k8slint.inputs.syntax.manifests import MANIFEST_ENDINGS
from k8slint.inputs.syntax.secrets import secret_values
from k8slint.inputs.system.masking import masker
from k8slint.inputs.system.programs import InputRejected, ProgramRefused
from k8slint.inputs.system.workspace import Workspace

_LISTS = ("resources", "bases", "components")
# Matches Kustomize's messages for an error in its input. Other errors may be transient.
_REJECTION = re.compile(
    rf"{ABSENT_OBJECT.pattern}|already registered id|MalformedYAMLError|yaml: (?:line|unmarshal)"
    r"|json: (?:unknown field|cannot unmarshal)|missing (?:metadata\.name|kind)"
)
# In a cached error, each path is between NUL characters and relative to the kustomization.
_MARKED_PATH = re.compile(r"\x00(.*?)\x00")


def portable_error(
    error: ProgramRefused, tree: Tree, scratch: str, copied: Collection[str], workspace: Workspace
) -> ProgramRefused:
    """Return the error in a form that can be cached. `copied` has the files in `scratch`."""
    in_copy = re.compile(rf"{re.escape(scratch)}(/[^\s'\":]*)")
    relative = partial(workspace.relative, start=tree.folder)
    message = in_copy.sub(lambda match: f"\0{relative(match[1])}\0", str(error))
    missing = re.findall(rf"{in_copy.pattern}: no such file", str(error))
    # If we did copy the missing file, something else deleted it, which is transient.
    lacks_file = missing and not any(
        f"/{name}/".startswith(f"{path}/") for name in copied for path in missing
    )
    failure = InputRejected if lacks_file or _REJECTION.search(message) else ProgramRefused
    return failure(masker(_secret_values(tree, workspace))(message))


def _secret_values(top: Tree, workspace: Workspace) -> Iterator[str]:
    for tree in top.family():
        yield from secret_values(json.dumps(tree.data))
        for path, content in tree.files.items():
            if path.lower().endswith(MANIFEST_ENDINGS):
                yield from secret_values(decode(content))
        for name in named_files({"secretGenerator": tree.data.get("secretGenerator")}):
            path = workspace.relative(os.path.join(tree.folder, name))
            lines = decode(tree.files.get(path, b"")).splitlines()
            yield from (line.split("=", 1)[-1] for line in lines)


def explained(
    message: str, top: Tree, files: Mapping[str, bytes], workspace: Workspace
) -> InputError:
    """Shorten Kustomize's error, which names every base on the way, and find its line."""
    message = _MARKED_PATH.sub(lambda mark: workspace.relative(f"{top.folder}/{mark[1]}"), message)
    message = re.sub(r"(?<=failed: ).*recursed accumulation of path '[^']*': ", "", message)
    message = re.sub(r"accumulating resources: accumulation err='|': must build at .*", "", message)
    for tree in top.family():
        for entry in (written.at(key) for written in tree.written[:1] for key in _LISTS):
            for index, name in enumerate(sequence(entry.value)):
                if f"{workspace.real(tree.folder, text(name))}: no such file" in message:
                    return error_at(entry.at(index), message)
    if match := re.search(r'key "([^"]+)" already (?:defined|set)', message):
        reason = (
            f"the key `{match[1]}` is written twice, which Kustomize rejects; remove one of them"
        )
        for path, content in files.items():
            for obj in objects_of(content, path):
                for key in (key for key in obj.repeated_keys if key[-1] == match[1]):
                    return InputError(reason, path, locate(obj.at(*key)).line)
    return InputError(message)

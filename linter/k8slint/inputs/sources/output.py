"""Running a renderer in a scratch folder, and what is kept of its output."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

from k8slint.core.objects import Document, File
from k8slint.core.results import InputError, Problem
from k8slint.core.values import mapping, sequence
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import documents_in, parse
from k8slint.inputs.syntax.manifests import Manifest, read_text
from k8slint.inputs.system.limits import Unreadable
from k8slint.inputs.system.programs import run_program

_SECRET = re.compile(r"kind[\"']?\s*:\s*[\"']?Secret(?:List)?\b")
_LEADING_COMMENT = re.compile(r"(?:# Source: .*\n)?")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@contextmanager
def scratch_copy(files: Mapping[str, bytes]) -> Iterator[str]:
    """A private folder that holds these files, so that no program ever runs in the user's tree."""
    try:
        with tempfile.TemporaryDirectory(prefix="k8slint-") as made:
            folder = os.path.realpath(made)
            for name, content in files.items():
                path = os.path.join(folder, name)
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(path, "wb") as file:
                    file.write(content)
            yield folder
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"a temporary copy could not be made: {cause}") from None


def version_of(*command: str) -> bytes:
    """What a program says of its version. A changed program must not get old renders."""
    return _version_on(os.environ.get("PATH"), command)


@cache
def _version_on(search_path: str | None, command: tuple[str, ...]) -> bytes:
    return run_program(command, 60)


def redacted(text: str, run: Run) -> str:
    """Output without the data of its Secrets, which nothing may store, or its CRDs' schemas."""
    pieces, position = [], 0
    for span in documents_in(File("", text)):
        if (slim := _redacted(span, run)) is not None:
            pieces += [text[position : span.start], slim]
            position = span.end
    return "".join(pieces) + text[position:]


def source_of(document: Document) -> str:
    """As in Helm's `# Source:` comment. A file under `crds/` has one for all its documents."""
    text = document.file.text
    start = text.rfind("---\n# Source: ", 0, document.start + len("# Source: "))
    return text[start : text.find("\n", start + 4)].partition(": ")[2] if start >= 0 else ""


def holds_secret(span: Document) -> bool:
    return _emptied(span) is not None


def read_rendered(file: File, run: Run) -> Manifest:
    manifest = read_text(file, run.wanted, named=True)
    errors = [Problem(file.path, None, f"in its output: {e.message}") for e in manifest.errors]
    return replace(manifest, errors=tuple(errors))


def _redacted(span: Document, run: Run) -> str | None:
    source = span.text
    if "openAPIV3Schema" in source and skimming.header(source) == skimming.CRD:
        return None if skimming.CRD_SCHEMAS in run.wanted else skimming.without_schemas(source)
    if (values := _emptied(span)) is None:
        return None
    comment = _LEADING_COMMENT.match(source)
    dumped = "\n---\n".join(json.dumps(value, indent=2, ensure_ascii=False) for value in values)
    return f"{comment[0] if comment else ''}{dumped}\n"


def _emptied(span: Document) -> list[Any] | None:
    """The span's values with their Secrets emptied, or None if it holds none."""
    source = span.text
    if "Secret" not in source or not _SECRET.search(source):
        return None
    try:
        values = [parsed.value for _, parsed in parse(span)]
    except Unreadable:
        return []
    found = False
    pending = [(value, "") for value in values]
    while pending:
        value, list_kind = pending.pop()
        kind = mapping(value).get("kind") or list_kind
        if kind == "Secret" and type(value) is dict:
            found = True
            for field in {"data", "stringData"} & value.keys():
                value[field] = dict.fromkeys(mapping(value[field]), "")
            if _LAST_APPLIED in mapping(mapping(value.get("metadata")).get("annotations")):
                del value["metadata"]["annotations"][_LAST_APPLIED]
        item_kind = "Secret" if kind == "SecretList" else ""
        pending += [(item, item_kind) for item in sequence(mapping(value).get("items"))]
    return values if found else None

"""Helps renderers to run in a temporary folder, and redacts and parses their output."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial

from k8slint.core.objects import Document, File
from k8slint.core.results import InputError, Problem
from k8slint.core.values import REDACTED, string_map
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.documents import documents_in, spliced
from k8slint.inputs.syntax.manifests import Manifest, read_text
from k8slint.inputs.syntax.secrets import has_secret_in_deployer, with_secrets_masked
from k8slint.inputs.syntax.stored_manifests import manifest_from, stored_form_of
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.limits import Unreadable
from k8slint.inputs.system.programs import ProgramFailed, run_program

# Matches Helm's messages for an error in a chart or its values. Other errors may be transient.
HELM_REJECTION = re.compile(
    r"templates/[^:]+:\d+|(?:parse|execution) error (?:at|in|on) |error converting YAML to JSON"
    r"|values don't meet the specifications|chart requires kubeVersion|validation: chart"
    r"|failed parsing --set|invalid release name|type mismatch on "
)


@contextmanager
def scratch_copy(files: Mapping[str, bytes]) -> Iterator[str]:
    """Yield a private folder with these files, so that no program runs in the user's tree."""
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
        raise ProgramFailed(f"cannot copy the files to a temporary folder: {cause}") from None


def helm_environment(folder: str) -> dict[str, str]:
    """Return variables that give Helm no cluster and no plugins, and keep it within `folder`."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    homes = ("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECONFIG")
    return kept | {name: os.path.join(folder, name.lower()) for name in homes}


def version_of(*command: str) -> bytes:
    """Return a program's version output, so that another version does not reuse cached renders."""
    return _version_on(os.environ.get("PATH"), command)


def helm_version() -> bytes:
    return version_of("helm", "version", "--short")


@cache
def _version_on(search_path: str | None, command: tuple[str, ...]) -> bytes:
    return run_program(command, 60)


def redacted(text: str, run: Run) -> str:
    """Return the output without Secret values, which must never be stored, and CRD schemas."""
    spans = documents_in(File("", text))
    return spliced(text, ((span.start, span.end, _redacted(span, run)) for span in spans))


def source_of(document: Document) -> str:
    """Return the path in the `# Source:` comment that applies to a document.

    Helm writes one comment for all the documents of a file under `crds/`.
    """
    text = document.file.text
    start = text.rfind("---\n# Source: ", 0, document.start + len("# Source: "))
    return text[start : text.find("\n", start + 4)].partition(": ")[2] if start >= 0 else ""


def read_rendered(file: File, run: Run) -> Manifest:
    if not (file.origin and file.origin.is_private):
        return _parsed(file, run, lambda _: not has_secret_in_deployer(file.text))
    manifest = _parsed(file, run, lambda _: False)
    if manifest.has_any(run.deployers):
        run.privacy.has_reached_deployers = True
    for config_map in manifest.of_kinds([("", "ConfigMap")]):
        run.privacy.config_map_values.update(string_map(config_map.get("data")).values())
    return manifest


def _parsed(file: File, run: Run, may_store: Callable[[object], bool]) -> Manifest:
    key = key_of(
        "manifest", run.wanted_key, hashlib.sha256(file.text.encode(errors="replace")).digest()
    )
    stored = run.cache.value(
        key, partial(stored_form_of, file, run.wanted, run.deployers), may_store
    )
    if stored is not None:
        return manifest_from(stored, file)
    manifest = read_text(file, run.wanted, named=True)
    errors = [
        Problem(file.path, None, f"in the rendered output: {error.message}")
        for error in manifest.errors
    ]
    return manifest._replace(errors=tuple(errors))


def _redacted(span: Document, run: Run) -> str:
    source = span.text
    if "openAPIV3Schema" in source and skimming.header(source) == skimming.CRD:
        return source if skimming.CRD_SCHEMAS in run.wanted else skimming.without_schemas(source)
    try:
        return with_secrets_masked(span, lambda _: f'"{REDACTED}"')
    except Unreadable as error:
        raise InputError(f"in the output of {source_of(span)}: {error.message}") from None

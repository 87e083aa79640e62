"""Renders Helmfile templates without using programs, secret stores or environment variables."""

import base64
import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.core.values import Fields
from k8slint.inputs.sources.go_templates.batching import Task
from k8slint.inputs.sources.go_templates.evaluation import Dialect, Job, TemplateFailed
from k8slint.inputs.sources.go_templates.syntax import literal, rewritten
from k8slint.inputs.sources.helmfile.host import FilesRead
from k8slint.inputs.sources.helmfile.lines import rendered_file
from k8slint.inputs.sources.helmfile.unknowns import (
    DependsOnUnknown,
    guarded,
    may_have_unknowns,
    names_in,
)
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.secrets import scalars_of
from k8slint.inputs.system.masking import masker

_FILE_REQUEST = re.compile(r"k8slint-ask:((\w+):[\w+/=]*:([\w+/=]*))")
_MAX_REQUESTS = 200
_LACKS_VALUE = re.compile(r"no value for|nil pointer|nil data|untyped nil|invalid value|wrong type")
# Matches an action that prints a lookup whose default is nil. Helmfile prints `<no value>` for it.
_PRINTS_NIL = re.compile(
    r"(\{\{(?!-?\s*(?:if|else|with|range)\b)[^{}=]*?"
    r"\bget(?:OrNil | \S+ nil\b)[^{}|()]*?)(\s*-?\}\})"
)


@dataclass(frozen=True, slots=True)
class HelmfileTemplates:
    """Renders the templates of one file with the data that is available to them."""

    reads: FilesRead
    path: str
    data: Fields
    # The folder where relative paths start, if it is not the file's own.
    folder: str = ""

    def rendered(
        self, source: str, first_line: int | None = None, is_private: bool = False
    ) -> Task[str]:
        """Render a template. `first_line` is its line in the file, if it appears there verbatim."""
        run = self.reads.run
        folder = self.folder or os.path.dirname(self.path) or "."
        variables = run.settings.helmfile.variables if run.settings.helmfile else {}
        dialect = _dialect(literal(dict(variables)))
        includes = re.search(r"\b(?:include|template)\s+\"", source)
        names = self.reads.matches(os.path.join(folder, "_*.tpl")) if includes else ()
        library = tuple(decode(self.reads.content(name)) for name in names)
        # A template depends on its folder only if it reads files.
        home = folder if re.search(r"read[FD]|is[FD]|tpl", "".join((source, *library))) else ""
        source = _PRINTS_NIL.sub(r"\1 | k8slintNil\2", source)
        if may_have_unknowns("".join((source, *library)), self.data):
            source = guarded(source)
            library = tuple(map(guarded, library))
        answers: dict[str, Any] = {}
        for _ in range(_MAX_REQUESTS):
            job = Job(source, self.data, dialect, library, home, {**answers}, is_private)
            [outcome] = yield [job]
            if not isinstance(outcome, TemplateFailed):
                return self._checked(outcome)
            if (request := _FILE_REQUEST.search(outcome.message)) is None:
                raise self._explained(outcome, first_line, source)
            argument = decode(base64.b64decode(request[3]))
            if request[2] == "tpl":
                answers[request[1]] = rewritten(guarded(argument), dialect.functions, home, False)
            else:
                answers[request[1]] = self._answer(request[2], folder, argument)
        raise GapFound(
            f"{self.path} reads more than {_MAX_REQUESTS} files, which is k8slint's limit",
            "unsupported",
        )

    def rendered_whole(self, file: File) -> Task[File]:
        """Render another file with the same data. Its output may have secrets, so is not cached."""
        output = yield from replace(self, path=file.path).rendered(file.text, 1, is_private=True)
        return rendered_file(file, range(file.text.count("\n") + 1), output)

    def _checked(self, output: str) -> str:
        """Raise a gap for a missing key, which Helmfile rejects but Helm prints as `<no value>`."""
        if match := re.search(r"(?:([\w.-]+)\W*)?<no value>", output):
            where = f" for `{match[1]}`" if match[1] else ""
            raise GapFound(f"{self.path} uses a value{where} that is not set", "needs-host")
        return output.replace("<k8slint-nil>", "<no value>")

    def _explained(self, failure: TemplateFailed, first_line: int | None, source: str) -> Exception:
        if names_in(failure.message):
            return DependsOnUnknown(self.path, failure.message)
        message = masker(scalars_of(self.data.get("Values")))(failure.message)
        # The value may come from a CI pipeline, or from a file outside the repository.
        is_field_of_unknown = "evaluate field" in message and may_have_unknowns(source, self.data)
        if (
            is_field_of_unknown
            or _LACKS_VALUE.search(message)
            or (self.reads.lacking and failure.cause == "render-failed")
        ):
            return GapFound(
                f"{self.path} may need a value that is not set: {message}", "needs-host"
            )
        line = first_line + failure.line - 1 if first_line and failure.line else None
        return InputError(message, self.path, line, cause=failure.cause)

    def _answer(self, function: str, folder: str, name: str) -> object:
        workspace = self.reads.run.workspace
        path = self.reads.needed(folder, name)
        if function == "readFile":
            return decode(self.reads.content(path))
        if function in ("isFile", "isDir"):
            return workspace.is_file(path) if function == "isFile" else workspace.is_folder(path)
        listing = workspace.listing(path)
        if function == "readDir":
            return [os.path.normpath(os.path.join(name, child)) for child in sorted(listing.files)]
        names = sorted({*listing.files, *listing.folders})
        return [{"Name": child, "IsDir": child in listing.folders} for child in names]


@cache
def _dialect(variables: str) -> Dialect:
    helpers = Path(__file__).with_name("functions.tpl").read_text(encoding="utf-8")
    setter = f'{{{{ $_ := set . "variables" {variables} }}}}'
    return Dialect(f'{helpers}{{{{ define "k8slint-variables" }}}}{setter}{{{{ end }}}}')

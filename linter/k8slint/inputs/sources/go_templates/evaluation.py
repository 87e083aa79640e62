"""Evaluates many templates in one call of Helm, in a chart that is generated for them."""

import base64
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from k8slint.core.causes import Cause
from k8slint.core.values import Fields
from k8slint.inputs.sources.go_templates.syntax import literal, rewritten, simply_filled
from k8slint.inputs.sources.output import (
    HELM_REJECTION,
    helm_environment,
    helm_version,
    scratch_copy,
)
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode
from k8slint.inputs.syntax.secrets import holds_password
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused, run_program

_CHART = b"{apiVersion: v2, name: jobs, version: 1.0.0}"
_HEAD = "apiVersion: k8slint/v1\nkind: Jobs\nmetadata: {name: jobs}\noutputs:"
_FIRST_LINE = _HEAD.count("\n") + 2
_CHANGES_DATA = re.compile(r"\b(?:set|unset|setValueAtPath|\w*[mM]erge\w*)\b")
_DEFINES = re.compile(r"\{\{-?\s*(?:define|block)\b")
# Helm lists the templates that led to an error before it gives the cause.
_CALL_STACK = re.compile(r"(?s).*(?:jobs/templates/\S+?:\d+(?::\d+)?\)?:? |error calling \w+: )")


@dataclass(frozen=True)
class Dialect:
    # A named template for each function that Helm does not have. It reads `.args` and sets `.out`.
    helpers: str = ""
    is_lenient: bool = False

    @cached_property
    def functions(self) -> frozenset[str]:
        return frozenset(re.findall(r'define "k8slint\.(\w+)"', self.helpers))


@dataclass(frozen=True, eq=False)
class Job:
    text: str
    data: Fields
    dialect: Dialect = field(default_factory=Dialect)
    # Texts that define the named templates which the job may include.
    library: tuple[str, ...] = ()
    # For the helpers: the base of relative paths, and results that they cannot compute themselves.
    folder: str = ""
    answers: Fields = field(default_factory=dict)
    # Whether the output may contain a secret. If so, it is never cached.
    is_private: bool = False


class TemplateFailed(NamedTuple):
    message: str
    # The line in the job's text.
    line: int | None = None
    cause: Cause = "render-failed"


Outcome = str | TemplateFailed


def evaluate(jobs: Sequence[Job], run: Run) -> list[Outcome]:
    outcomes: dict[Job, Outcome] = {}
    # Equal jobs are evaluated once.
    waiting: dict[str, list[Job]] = {}
    for job in jobs:
        if (filled := simply_filled(job.text, job.data)) is not None:
            outcomes[job] = filled
        else:
            parts = job.text, job.data, job.dialect, job.library, job.folder, job.answers
            waiting.setdefault(key_of("template", parts), []).append(job)
    try:
        unique = {key: equal_jobs[0] for key, equal_jobs in waiting.items()}
        for key, outcome in _cached_outcomes(unique, run):
            outcomes.update(dict.fromkeys(waiting[key], outcome))
    except ProgramFailed as error:
        failure = TemplateFailed(str(error), cause=error.cause)
        return [outcomes.get(job, failure) for job in jobs]
    return [outcomes[job] for job in jobs]


def _cached_outcomes(jobs: dict[str, Job], run: Run) -> Iterator[tuple[str, Outcome]]:
    version = helm_version() if jobs else b""
    calls: dict[object, dict[Job, str]] = {}
    for key, job in jobs.items():
        if (stored := run.cache.read(key_of(version, key))) is not None:
            found = json.loads(stored)
            yield key, found if type(found) is str else TemplateFailed(*found)
        else:
            # Named templates are global in a call of Helm, so a text that defines any runs alone.
            own = job.text if _DEFINES.search(job.text) else ""
            calls.setdefault((job.dialect, job.library, own), {})[job] = key
    for keys in calls.values():
        for job, outcome in _outcomes(list(keys), run):
            is_private = job.is_private and type(outcome) is str
            is_private |= run.privacy.has_reached_deployers
            if not (is_private or job.answers or holds_password(f"{job.text}\n{outcome}")):
                run.cache.keep(key_of(version, keys[job]), json.dumps(outcome).encode())
            yield keys[job], outcome


def _outcomes(jobs: list[Job], run: Run) -> Iterator[tuple[Job, Outcome]]:
    """Yield each job with its outcome.

    A failing job ends the call of Helm, and the output of the jobs before it is lost. Those jobs
    are repeated together in one last call.
    """
    succeeded: list[Job] = []
    while jobs or succeeded:
        if jobs:
            batch = jobs
            jobs = []
        else:
            batch = succeeded
            succeeded = []
        texts = list(dict.fromkeys((job.text, job.folder) for job in batch))
        try:
            yield from zip(batch, _call_helm(batch, texts, run), strict=True)
        except ProgramRefused as error:
            if not HELM_REJECTION.search(str(error)):
                raise
            message = str(error).partition(" Use --debug flag")[0]
            in_text = re.search(r"templates/_(\d+)\.tpl:(\d+)", message)
            failure = TemplateFailed(
                _CALL_STACK.sub("", message), int(in_text[2]) if in_text else None
            )
            at = re.search(r"templates/jobs\.yaml:(\d+)", message)
            if at and (index := int(at[1]) - _FIRST_LINE) >= 0:
                failed = [batch[index]]
                jobs = batch[index + 1 :]
                succeeded += batch[:index]
            else:  # A template has a syntax error.
                text = texts[int(in_text[1])] if in_text else None
                failed = [job for job in batch if text in (None, (job.text, job.folder))]
                jobs = [job for job in batch if job not in failed]
            yield from ((job, failure) for job in failed)


def _call_helm(jobs: Sequence[Job], texts: Sequence[tuple[str, str]], run: Run) -> list[str]:
    dialect = jobs[0].dialect
    numbers = {text: number for number, text in enumerate(texts)}
    sources = {str(number): text for text, number in numbers.items()}
    sources |= {f"library{n}": (text, jobs[0].folder) for n, text in enumerate(jobs[0].library)}
    files = {
        f"_{name}.tpl": rewritten(text, dialect.functions, folder, dialect.is_lenient)
        for name, (text, folder) in sources.items()
    }
    answers = literal({key: value for job in jobs for key, value in job.answers.items()})
    known = (
        f'{{{{ define "k8slint.answers" }}}}{{{{ $_ := set . "answers" {answers} }}}}{{{{ end }}}}'
    )
    files["_helpers.tpl"] = dialect.helpers + known
    files["jobs.yaml"] = _jobs_template(jobs, [numbers[job.text, job.folder] for job in jobs])
    chart = {
        f"jobs/templates/{name}": text.encode(errors="replace") for name, text in files.items()
    }
    with scratch_copy({"jobs/Chart.yaml": _CHART, **chart}) as folder:
        command = ["helm", "template", "jobs", f"{folder}/jobs"]
        seconds = run.settings.render_timeout
        output = run_program(command, seconds, helm_environment(folder), is_render=True)
    return [decode(base64.b64decode(line)) for line in re.findall(rb'(?m)^- "(.*)"', output)]


def _jobs_template(jobs: Sequence[Job], numbers: Sequence[int]) -> str:
    """Return a template with one line for each job. Large values are shared through variables."""
    variables: dict[str, str] = {}

    def expression(value: Any, depth: int = 0) -> str:
        if type(value) is dict and depth == 0:
            pairs = (f"{literal(key)} {expression(item, 1)}" for key, item in value.items())
            return f"(dict {' '.join(pairs)})"
        written = literal(value)
        return variables.setdefault(written, f"$v{len(variables)}") if written[200:] else written

    lines = []
    for job, number in zip(jobs, numbers, strict=True):
        is_changed = _CHANGES_DATA.search("".join((job.text, *job.library))) or job.answers
        data = f"(deepCopy {expression(job.data)})" if is_changed else expression(job.data)
        lines.append(f'- "{{{{ include "jobs/templates/_{number}.tpl" {data} | b64enc }}}}"')
    declarations = "".join(f"{{{{ {name} := {value} }}}}" for value, name in variables.items())
    return "\n".join([declarations + _HEAD, *lines, ""])

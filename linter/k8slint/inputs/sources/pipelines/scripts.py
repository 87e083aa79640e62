"""Finds the shell scripts in pipeline definitions, Makefiles and similar files."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from k8slint.core.objects import File, Place
from k8slint.core.results import InputError
from k8slint.core.values import as_written, dig, mapping, text
from k8slint.inputs.sources.pipelines.files import JENKINSFILE, MAKEFILE
from k8slint.inputs.syntax.locations import line_at, member_at
from k8slint.inputs.syntax.settings_files import first_value

_SHEBANG = re.compile(r"#!.*\b(?:ba|z|k|da)?sh\b")
_RULE = re.compile(r"(?m)^(?=[^\s#][^:\n]*:(?!:?=))")
_JENKINS_STEP = re.compile(
    r"""(?sx) \bdir\s*\(\s*["'](?P<folder>[^"'\n]*) | \bstage\s*\(\s*["'](?P<stage>[^"'\n]*)
    | \bsh\b[\s(]*(?:(?:label|returnStdout|returnStatus)\s*:[^,\n]*,\s*)*(?:script\s*:\s*)?
      (?P<quote>"{3}|'{3}|"|')(?P<script>.*?)(?<!\\)(?P=quote)"""
)
_SCRIPT_KEY = re.compile(r"run|(?:before_|after_)?script|inlineScript|bash|commands?|cmds?")
_FOLDER_KEYS = ("working-directory", "workingDirectory", "working_directory", "dir")
# In a pipeline definition, the jobs are below these keys, or else at the top.
_JOB_KEYS = ("jobs", "tasks", "stages", "commands")


class Script(NamedTuple):
    # Each line of the script, after its number in the file.
    lines: list[tuple[int, str]]
    # The name of the job, task or Makefile target that runs it, and all the text of that.
    name: str
    job_text: str
    folder: str = ""


def scripts_in(file: File) -> list[Script]:
    name = os.path.basename(file.path)
    if name.endswith((".yaml", ".yml")):
        with suppress(InputError):
            return list(_in_yaml(first_value(file), None, ""))
        return []
    if MAKEFILE.fullmatch(name):
        return list(_in_makefile(file.text))
    if JENKINSFILE.fullmatch(name):
        return list(_in_jenkinsfile(file))
    is_script = "." in name or _SHEBANG.match(file.text)
    return [Script(_numbered(file.text, 1), "", file.text)] if is_script else []


def _numbered(source: str, first: int) -> list[tuple[int, str]]:
    return list(enumerate(source.split("\n"), first))


def _in_makefile(source: str) -> Iterator[Script]:
    line = 1
    for rule in _RULE.split(source):
        recipe = re.sub(r"(?m)^([ \t]+)[@+-]+(?=helm|cd |\$)", r"\1", rule)
        yield Script(_numbered(recipe, line), rule.partition("\n")[0], rule)
        line += rule.count("\n")


def _in_jenkinsfile(file: File) -> Iterator[Script]:
    folder = stage = ""
    for match in _JENKINS_STEP.finditer(file.text):
        folder, stage = match["folder"] or folder, match["stage"] or stage
        if script := match["script"]:
            script = re.sub(r"""\\([\\$"'])""", r"\1", script)
            line = line_at(file, match.start("script"))[0]
            yield Script(_numbered(script, line), stage, script, folder)


def _in_yaml(place: Place, job: Place | None, folder: str) -> Iterator[Script]:
    value = place.value
    if type(value) not in (dict, list):
        return
    if type(value) is dict:
        stated = (text(value.get(key)) for key in _FOLDER_KEYS)
        default = text(dig(value, "defaults", "run", "working-directory"))
        folder = next(filter(None, stated), default or folder)
    is_above_job = not place.path or place.path[-1] in _JOB_KEYS
    for key in value if type(value) is dict else range(len(value)):
        inner = place.at(key)
        is_task = place.path == ("tasks",) and type(inner.value) is not dict
        if _SCRIPT_KEY.fullmatch(str(key)) or is_task:
            owner = inner if is_task else job or place
            lines = list(_lines_of(inner))
            yield Script(lines, _name_of(owner), repr(owner.value), folder)
        yield from _in_yaml(inner, inner if is_above_job else job, folder)


def _name_of(job: Place) -> str:
    fields = mapping(job.value)
    return " ".join(map(as_written, (*job.path[-1:], fields.get("job"), fields.get("name"))))


def _lines_of(place: Place) -> Iterator[tuple[int, str]]:
    if type(place.value) is list:
        for index in range(len(place.value)):
            yield from _lines_of(place.at(index))
    elif type(place.value) is str and "helm" not in place.value.lower():
        # Finding a line is slow, and only the lines of Helm commands are shown.
        yield from _numbered(place.value, 1)
    elif type(place.value) is str:
        file = place.object.document.file
        start = member_at(place).value.start
        is_block = file.text.startswith(("|", ">"), start)
        yield from _numbered(place.value, line_at(file, start)[0] + is_block)

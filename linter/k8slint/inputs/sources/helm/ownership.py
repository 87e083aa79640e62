"""Which of the files in a chart's folder belong to the chart."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from k8slint.inputs.sources.helm.charts import GIVEN_TO_FILES, Chart
from k8slint.inputs.sources.helm.layout import RENDERED_FOLDERS, is_own_file
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.documents import decode


class _Owned(dict[Chart, Mapping[str, bytes]]):
    """Many releases share a chart."""


def owned_files(chart: Chart, run: Run) -> Mapping[str, bytes]:
    """By path. Manifests that merely lie beside the chart are not among them."""
    if chart not in (owned := run.memo(_Owned)):
        read = _read_by_templates(chart)
        owned[chart] = {
            chart.path_of(name): content
            for name, content in chart.files.items()
            if _is_own(name, content) or any(fnmatchcase(name, glob) for glob in read)
        }
    return owned[chart]


def is_other_values_file(chart: Chart, name: str) -> bool:
    """Whether a render reads this file of the chart only if it is given the file as values."""
    return name in chart.files and name not in chart.needed_files


def _is_own(name: str, content: bytes) -> bool:
    top, _, below = name.partition("/")
    return top in RENDERED_FOLDERS if below else is_own_file(name, content)


def _read_by_templates(chart: Chart) -> set[str]:
    """Globs for what `.Files` may be given: the paths in such a template, and in the values."""
    readers = [
        decode(content)
        for name, content in chart.files.items()
        if name.startswith("templates/") and b".Files" in content
    ]
    if not readers:
        return set()
    words = {word for source in readers for word in re.findall(r"[\w.%*/-]+", source)}
    words |= set(re.findall(r"[\w.*/-]+", decode(chart.files.get("values.yaml", b""))))
    tops = {name.partition("/")[0] for name in chart.files}
    paths = {word + "*" * word.endswith("/") for word in words if word.partition("/")[0] in tops}
    given = {glob for source in readers for glob in GIVEN_TO_FILES.findall(source)}
    return {re.sub(r"%[a-z]", "*", glob) for glob in paths | given}

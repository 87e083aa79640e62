"""Renders one release through the cache, and suggests a fix if the render fails."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import cast

from k8slint.core.causes import Cause
from k8slint.core.objects import File, Guess
from k8slint.core.results import InputError
from k8slint.core.values import KeyPath
from k8slint.core.wording import listed
from k8slint.inputs.sources.helm import unknowns, values
from k8slint.inputs.sources.helm.charts import Chart
from k8slint.inputs.sources.helm.placeholders import MAX_PLACEHOLDERS, missing_key, placeholders
from k8slint.inputs.sources.helm.releases import Release
from k8slint.inputs.sources.helm.tracing import ChartOrigin
from k8slint.inputs.sources.helm.value_sources import ValuesOrigin
from k8slint.inputs.sources.output import redacted
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.secrets import has_secret_in_deployer
from k8slint.inputs.system.programs import ProgramFailed, ProgramRefused

_NEEDS_VALUES = re.compile(
    r"execution error|schema|nil pointer|executing \"|error calling|<\.Values"
)


def render(release: Release, may_use_placeholders: bool) -> tuple[File, list[KeyPath]]:
    """Return the output and the keys that got placeholders, or raise InputError or GapFound."""
    if not unknowns.names_in(release.layers):
        return _render(release, may_use_placeholders)
    # A schema would reject the text that replaces an unknown number.
    release = replace(release, checks_schema=False)
    for layers in (release.layers, unknowns.as_numbers(release.layers)):
        with suppress(InputError):
            file, keys = _render(replace(release, layers=layers), may_use_placeholders)
            break
    else:
        layers = unknowns.omitted(release.layers)
        file, keys = _render(replace(release, layers=layers), may_use_placeholders)
    origin = cast(ChartOrigin, file.origin)
    others = [
        _with_placeholders(replace(release, layers=other), keys)
        for other in unknowns.alternatives(release.layers)
    ]
    origin.guesses = [*origin.guesses, Guess(None, partial(_files_of, others))]
    origin.lacks_values = layers is not release.layers
    return file, keys


def _render(release: Release, may_use_placeholders: bool) -> tuple[File, list[KeyPath]]:
    keys: list[KeyPath] = []
    first_error = ""
    while True:
        try:
            file = file_of(_with_placeholders(release, keys))
            break
        except ProgramRefused as error:
            first_error = first_error or str(error)
            may_try = may_use_placeholders and len(keys) < MAX_PLACEHOLDERS
            key = missing_key(_with_placeholders(release, keys), str(error)) if may_try else None
            if key is None or key in keys:
                advice, cause = _advice(release.chart, first_error, release.layers)
                absent = (one for chart in release.chart.family() for one in chart.absent)
                if cause == "missing-dependency" and all(one.is_remote for one in absent):
                    raise GapFound(f"{first_error}{advice}", cause) from None
                raise InputError(f"{first_error}{advice}", cause=cause) from error
            # If an earlier key turns out to be a mapping, the key inside it replaces it.
            keys = [earlier for earlier in keys if key[: len(earlier)] != earlier] + [key]
        except ProgramFailed as error:
            raise InputError(str(error), cause=error.cause) from error
    cast(ChartOrigin, file.origin).guesses = list(_guesses(release, keys))
    return file, keys


def dependency_hint(chart: Chart) -> str:
    path = f"./{chart.path}" if chart.path.startswith("-") else chart.path
    return f"run `helm dependency build {shlex.quote(path)}`, or use --fetch"


def _with_placeholders(release: Release, keys: Sequence[KeyPath], value: object = ...) -> Release:
    if not keys:
        return release
    return replace(release, layers=(*release.layers, placeholders(keys, value)))


def _guesses(release: Release, keys: Sequence[KeyPath]) -> Iterator[Guess]:
    if keys:
        others = [_with_placeholders(release, keys, unknowns.ANY_NUMBER)]
        # Unset one key at a time, because a missing required key fails the whole render.
        others += [
            _with_placeholders(_with_placeholders(release, keys), [key], None) for key in keys
        ]
        yield Guess(None, partial(_files_of, others))
    if release.name is None and any(
        ".Release" in chart.templates for chart in release.chart.family()
    ):
        named = replace(_with_placeholders(release, keys), name=release.chart.name)
        yield Guess(release.chart.name, partial(_files_of, [named]))


def _files_of(releases: Sequence[Release]) -> list[File]:
    files = []
    for release in releases:
        with suppress(ProgramFailed, InputError):
            files.append(file_of(release))
    return files


def file_of(release: Release) -> File:
    """Return the release's output, or raise InputRejected if the chart rejects the values."""
    purpose = "outcome", skimming.CRD_SCHEMAS in release.run.wanted
    output, prints_password = release.cached(purpose, partial(_outcome, release), itemgetter(1))
    if prints_password:
        release = replace(release, prints_password=True)
    return File(release.chart.home, output, ValuesOrigin(release, output))


def _outcome(release: Release) -> tuple[str, bool]:
    """Return the output, and whether a Flux or Argo CD object in it contains a password."""
    output = redacted(release.template(), release.run)
    return output, has_secret_in_deployer(output)


def _advice(chart: Chart, message: str, layers: Sequence[values.Layer]) -> tuple[str, Cause]:
    """Return the hint to append to Helm's error message, and the cause of the failure."""
    if "requires kubeVersion" in message:
        return " (choose another Kubernetes version with --kube-version)", "render-failed"
    incomplete = next((member for member in chart.family() if member.absent), None)
    is_needed = "no template" in message or any(values.absent_dependencies(chart, layers))
    if incomplete and is_needed:
        names = listed(dict.fromkeys(dependency.name for dependency in incomplete.absent))
        return (
            f" (the chart is missing {names}: {dependency_hint(incomplete)})",
            "missing-dependency",
        )
    if _NEEDS_VALUES.search(message):
        advice = " (pass values with --values, or set them under `targets` in the configuration)"
        return advice, "needs-values"
    return "", "render-failed"

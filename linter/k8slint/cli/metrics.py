"""Writes the `prometheus` format. An exporter may read its file at any moment."""

import os

from k8slint.cli.output import write_report
from k8slint.core.drain import DrainResult
from k8slint.core.results import UsageError
from k8slint.inputs.system.writing import save_text


def render(result: DrainResult) -> str:
    from k8slint.reports.drain import prometheus

    if not (result.clusters or result.errors):
        raise UsageError(
            "--format prometheus needs a cluster dump or --cluster, but the input has no nodes"
        )
    return prometheus.render(result)


def write(report: str, path: str | None) -> None:
    if path and _can_be_replaced(path):
        save_text(path, report)
    else:
        write_report(report, path)


def _can_be_replaced(path: str) -> bool:
    """Return false for standard output, a pipe or a device."""
    is_stream = path == "-" or os.path.abspath(path).startswith("/dev/")
    return not is_stream and (os.path.isfile(path) or not os.path.exists(path))

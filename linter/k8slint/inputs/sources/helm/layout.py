"""Helm's fixed names."""

import re

CHART_FILE = "Chart.yaml"
ARCHIVE_ENDINGS = (".tgz", ".tar.gz")
# Helm renders all that lies in these.
RENDERED_FOLDERS = frozenset({"templates", "crds"})
# By custom these belong to the chart too.
RESERVED_FOLDERS = frozenset({"charts", "ci", "files", "tests"})
DEFAULT_NAMESPACE = "default"

_CHART_FILES = (
    CHART_FILE,
    "Chart.lock",
    "requirements.yaml",
    "requirements.lock",
    "values.yaml",
    "values.schema.json",
)


def is_own_file(name: str, content: bytes) -> bool:
    """Whether a file beside Chart.yaml is the chart's, and not a manifest that lies there."""
    return name in _CHART_FILES or (name.startswith("values") and not holds_object(content))


def holds_object(content: bytes) -> bool:
    """Values may have `apiVersion` and `kind` too, but hardly `metadata` as well."""
    keys = (b"apiVersion", b"kind", b"metadata")
    return all(re.search(rb'(?m)^%b:|"%b":' % (key, key), content) for key in keys)

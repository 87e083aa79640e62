"""Helm's fixed names."""

CHART_FILE = "Chart.yaml"
ARCHIVE_ENDINGS = (".tgz", ".tar.gz")
# Whatever lies in these belongs to the chart.
CHART_FOLDERS = frozenset({"templates", "charts", "crds", "ci", "files", "tests"})
DEFAULT_NAMESPACE = "default"

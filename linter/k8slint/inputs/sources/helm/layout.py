"""What a chart looks like on disk."""

CHART_FILE = "Chart.yaml"
ARCHIVE_ENDINGS = (".tgz", ".tar.gz")
# Whatever lies in these belongs to the chart.
CHART_FOLDERS = frozenset({"templates", "charts", "crds", "ci", "files", "tests"})

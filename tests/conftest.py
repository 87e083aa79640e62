import shutil
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from uuid import uuid4

import pytest
from hypothesis import settings

from charts import chart_files, packaged
from support import ROOT, git, write

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_unconfigure(config):
    """Print what was skipped, so that nobody mistakes a partial run for a complete one."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    skipped = reporter.stats.get("skipped", []) if reporter else []
    reasons = Counter(each.longrepr[2].removeprefix("Skipped: ") for each in skipped)
    if reasons and not hasattr(config, "workerinput"):
        counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
        fix_hint = "With micromamba on the PATH, `make test` installs each program but chromium."
        reporter.write_line(f"Skipped {len(skipped)}: {counts}. {fix_hint}")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path_factory):
    """Keep the developer's colour settings, cluster and cache out of every test."""
    for name in (
        "NO_COLOR",
        "FORCE_COLOR",
        "GIT_DIR",
        "GIT_INDEX_FILE",
        "GITHUB_WORKSPACE",
        "GITHUB_BASE_REF",
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
        "K8SLINT_CACHE_DIR",
    ):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("K8SLINT_DEBUG", "1")
    # Helm needs a fifth less processor time if it collects garbage less often.
    monkeypatch.setenv("GOGC", "400")
    # pip would compile every module of every package, though a test imports few of them.
    monkeypatch.setenv("PIP_COMPILE", "false")
    # A numbered folder is slower to create, because pytest lists all the earlier ones first.
    private = tmp_path_factory.mktemp(f"home-{uuid4().hex}", numbered=False)
    monkeypatch.setenv("KUBECONFIG", str(private / "kubeconfig"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(private / "cache"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def repository(tmp_path_factory):
    """A chart repository on loopback: its URL, and the paths that it has been asked for.

    Below /private, the same charts need a login.
    """
    folder, asked = tmp_path_factory.mktemp("served"), []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/private/") and "Authorization" not in self.headers:
                return self.send_error(401)
            self.path = self.path.removeprefix("/private")
            return super().do_GET()

        def log_message(self, *_):
            asked.append(self.path)

    entry = "{apiVersion: v2, name: shop, version: 1.0.0, urls: [shop-1.0.0.tgz]}"
    index = f"apiVersion: v1\nentries:\n  shop: [{entry}]\n"
    write({"shop-1.0.0.tgz": packaged(chart_files()), "index.yaml": index, "s.json": "{}"}, folder)
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """Return a new Git repository with a copy of the project's current source."""
    copy = tmp_path_factory.mktemp("checkout")
    for folder in ("linter", "rules"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, copy)
    for command in (["init"], ["add", "."], ["commit", "-m", "k8slint"]):
        git(*command, cwd=copy)
    return copy

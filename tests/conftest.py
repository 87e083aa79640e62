import shutil

import pytest
from hypothesis import settings

from support import ROOT, git

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch, tmp_path_factory):
    """Nothing of the developer's own reaches a test: no colour settings, cluster or cache."""
    for name in ("NO_COLOR", "FORCE_COLOR", "GIT_DIR", "GIT_INDEX_FILE", "GITHUB_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    private = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("KUBECONFIG", str(private / "kubeconfig"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(private / "cache"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working directory."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """The project as it stands, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("checkout")
    for folder in ("linter", "rules"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ROOT.iterdir():
        if file.is_file() and file.name != ".git":
            shutil.copy(file, copy)
    for command in (["init"], ["add", "."], ["commit", "-m", "k8slint"]):
        git(*command, cwd=copy)
    return copy

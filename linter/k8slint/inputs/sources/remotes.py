"""Other repositories: as the configuration maps them to folders, or as `--fetch` brings them."""

import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

from k8slint.core.captures import mapped
from k8slint.core.objects import Location, Place
from k8slint.core.results import InputError
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.system.cache import cache_folder, key_of
from k8slint.inputs.system.git import commits_of, plain_url
from k8slint.inputs.system.programs import ProgramFailed


class Checkouts:
    """The repositories that this run has fetched."""

    def __init__(self) -> None:
        self.folders: dict[tuple[str, str], str | InputError] = {}
        # By folder: the repository's address, and the first field that asked for it.
        self.askers: dict[str, tuple[str, Place]] = {}
        # Where they go under `--no-cache`. It is deleted with this object.
        self.scratch: tempfile.TemporaryDirectory[str] | None = None

    def shown_at(self, location: Location) -> Location:
        """Nobody edits a fetched file, so its line is only named."""
        for folder, (address, place) in self.askers.items():
            if location.path.startswith(f"{folder}/"):
                source = f"{address}/{location.path.removeprefix(folder)}:{location.line}"
                return replace(self.shown_at(locate(place)), source=source)
        return location

    def holds(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self.askers)


def without_login(url: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", url)


def mapped_folder(run: Run, addresses: Iterable[str]) -> str | None:
    """The folder that `sources` gives for the first of these that it knows, if that exists."""
    if not run.settings.sources:
        return None
    patterns = {plain_url(key): folder for key, folder in run.settings.sources.items()}
    folder = mapped(patterns, *map(plain_url, addresses))
    return run.workspace.real(folder) if folder and run.workspace.exists(folder) else None


def mapped_repository(url: str, revision: str, run: Run) -> str | None:
    folder = mapped_folder(run, [url])
    # Else a stranger's configuration could have any file of the host read as values.
    workspace = run.workspace
    if (
        folder
        and workspace.repository_of(run.settings.repository)
        and not workspace.repository_of(folder)
    ):
        raise InputError(f"{folder}, which stands for {without_login(url)}, is no Git checkout")
    is_ours = folder == run.workspace.real(run.settings.repository)
    if folder and not is_ours and revision not in ("", "HEAD"):
        compared = run.memo(_Compared)
        if (folder, revision) not in compared:
            compared.add((folder, revision))
            if len(set(commits_of(run.workspace, folder, "HEAD", revision))) != 1:
                run.notify(
                    f"{without_login(url)} is asked for at {revision}, but {folder}, "
                    "which stands for it, is not at that revision."
                )
    return folder


class _Compared(set[tuple[str, str]]):
    """Each mapped folder, with the revisions that it has been compared with."""


def fetched_repository(url: str, revision: str, asked_at: Place, run: Run) -> str:
    """The folder of its checkout. It raises InputError."""
    checkouts, key = run.memo(Checkouts), (url, revision or "HEAD")
    if key not in checkouts.folders:
        try:
            checkouts.folders[key] = folder = run.workspace.real(_fetch(*key, run))
            checkouts.askers.setdefault(folder, (without_login(url), asked_at))
        except InputError as error:
            checkouts.folders[key] = error
    if isinstance(found := checkouts.folders[key], InputError):
        raise found
    return found


def fetched(name: str, key: str, is_pinned: bool, fetch: Callable[[], bytes], run: Run) -> bytes:
    """A pinned version is fetched once. Any other is fetched anew, if the network allows."""
    stored = run.cache.read(key)
    if stored is not None and is_pinned:
        return stored
    try:
        content = fetch()
    except (ProgramFailed, OSError) as error:
        if stored is None:
            cause = error.cause if isinstance(error, ProgramFailed) else "render-failed"
            message = f"cannot fetch {name}: {without_login(str(error))}"
            raise InputError(message, cause=cause) from None
        run.notify(f"{name} could not be fetched, so the copy from an earlier run was checked.")
        return stored
    run.cache.write(key, content)
    return content


def _fetch(url: str, revision: str, run: Run) -> str:
    from k8slint.inputs.system.checkouts import check_out

    checkouts, store = run.memo(Checkouts), os.path.join(cache_folder(), "repositories")
    if not run.settings.cache:
        checkouts.scratch = checkouts.scratch or tempfile.TemporaryDirectory(prefix="k8slint-")
        store = checkouts.scratch.name
    name, key = f"{without_login(url)} at {revision}", key_of("repository", url, revision)
    if not re.fullmatch(r"\w[\w./+@-]*", revision):
        raise InputError(f"cannot fetch {name}: that is no name of a revision")

    def fetch() -> bytes:
        return json.dumps(check_out(url, revision, store, run.settings.render_timeout)).encode()

    commit, is_pinned = json.loads(run.cache.read(key) or '["", false]')
    is_there = bool(commit) and os.path.isdir(os.path.join(store, commit))
    commit, _ = json.loads(fetched(name, key, is_pinned and is_there, fetch, run))
    if not os.path.isdir(folder := os.path.join(store, commit)):
        raise InputError(f"cannot fetch {name}, and the earlier copy is gone")
    with suppress(OSError):
        os.utime(folder)
    return folder

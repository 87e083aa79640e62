"""Finds other repositories, in the folders under `sources` or by cloning them with `--fetch`."""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from k8slint.core.captures import mapped
from k8slint.core.objects import Location, Place
from k8slint.core.results import InputError
from k8slint.inputs.sources.renderers import Pin, Pins
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.system.cache import cache_folder, key_of
from k8slint.inputs.system.git import commits_of, plain_url
from k8slint.inputs.system.programs import ProgramFailed


class Checkouts:
    """The repositories that this run has fetched."""

    def __init__(self) -> None:
        # Maps each checkout folder to the repository's URL and the first field that requested it.
        self.requesters: dict[str, tuple[str, Place]] = {}

    def shown_at(self, location: Location) -> Location:
        """Move a location in a fetched file, which nobody edits, to the field that requested it."""
        for folder, (address, place) in self.requesters.items():
            if location.path.startswith(f"{folder}/"):
                source = f"{address}/{location.path.removeprefix(folder)}:{location.line}"
                return replace(self.shown_at(locate(place)), source=source)
        return location

    def holds(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self.requesters)


def without_login(url: str) -> str:
    return re.sub(r"://[^/@\s]*@", "://", url)


def mapped_folder(run: Run, addresses: Iterable[str]) -> str | None:
    """Return the folder that `sources` maps the first matching address to, if it exists."""
    if not run.settings.sources:
        return None
    patterns = {plain_url(key): folder for key, folder in run.settings.sources.items()}
    folder = mapped(patterns, *map(plain_url, addresses))
    if not (folder and run.workspace.exists(folder)):
        return None
    run.privacy.source_folders.add(folder)
    return run.workspace.real(folder)


def mapped_repository(url: str, revision: str, pins: Pins, run: Run) -> str | None:
    if (folder := mapped_folder(run, [url])) is None:
        return None
    # Require a checkout, or an untrusted configuration could read any local file as values.
    workspace = run.workspace
    if workspace.repository_of(run.settings.repository) and not workspace.repository_of(folder):
        raise InputError(
            f"`sources` maps {without_login(url)} to {folder}, which is not a Git checkout; "
            "use a folder in a clone of that repository"
        )
    is_satisfied = revision in ("", "HEAD") or folder == workspace.real(run.settings.repository)
    if not is_satisfied:
        compare = partial(commits_of, workspace, folder, "HEAD", revision)
        is_satisfied = len(set(run.shared.once(("commits", folder, revision), compare))) == 1
    if not is_satisfied:
        run.notify(
            f"Revision {revision} of {without_login(url)} is requested, but k8slint used "
            f"the local copy in {folder}, which is not at that revision."
        )
    pins[folder] = Pin(revision, is_satisfied)
    return folder


def fetched_repository(url: str, revision: str, asked_at: Place, run: Run) -> str:
    """Return the folder of a repository's checkout, or raise InputError."""
    from k8slint.inputs.system.checkouts import check_out, is_intact

    revision = revision or "HEAD"
    name = f"{without_login(url)} at {revision}"
    if not re.fullmatch(r"\w[\w./+@-]*", revision):
        raise InputError(f"cannot fetch {name}: that is not a valid branch, tag or commit name")
    cached = os.path.abspath(os.path.join(cache_folder(), "repositories"))

    def fetch() -> bytes:
        seconds = run.settings.render_timeout
        if run.settings.cache:
            with suppress(OSError):  # The cache folder may be read-only or full.
                os.makedirs(cached, mode=0o700, exist_ok=True)
                return json.dumps(check_out(url, revision, cached, seconds)).encode()
        # This folder is deleted when the command ends.
        scratch = run.shared.once("scratch", lambda: run.shared.memory.scratch)
        checkout = check_out(url, revision, scratch.name, seconds)
        return json.dumps([os.path.join(scratch.name, checkout.name), False]).encode()

    def folder_of(entry: bytes) -> str:
        return os.path.join(cached, json.loads(entry)[0])

    entry = fetched(
        name,
        key_of("repository", url, revision),
        fetch,
        run,
        is_pinned=lambda entry: json.loads(entry)[1],
        is_intact=lambda entry: is_intact(folder_of(entry)),
    )
    with suppress(OSError):
        os.utime(folder_of(entry))
    folder = run.workspace.real(folder_of(entry))
    run.privacy.source_folders.add(folder)
    run.once(Checkouts, Checkouts).requesters.setdefault(folder, (without_login(url), asked_at))
    return folder


def fetched(
    name: str,
    key: str,
    fetch: Callable[[], bytes],
    run: Run,
    is_pinned: Callable[[bytes], bool] = lambda _: False,
    is_intact: Callable[[bytes], bool] = lambda _: True,
) -> bytes:
    """Return what `fetch` downloads and verifies, at most once in a command.

    A pinned version comes from the cache. Any other version does so only if `fetch` fails.
    """

    def load() -> tuple[bytes, bool]:
        stored = run.cache.read(key)
        if stored is not None and is_pinned(stored) and is_intact(stored):
            return stored, False
        try:
            content = fetch()
        except (ProgramFailed, InputError, OSError) as error:
            if stored is not None and is_intact(stored):
                return stored, True
            cause = "render-failed" if isinstance(error, OSError) else error.cause
            message = f"cannot fetch {name}: {without_login(str(error))}"
            raise InputError(message, cause=cause) from None
        run.cache.write(key, content)
        return content, False

    content, is_stale = run.shared.kept(key, load)
    if is_stale:
        run.notify(f"{name} could not be fetched, so the copy from an earlier run was checked.")
    return content

"""Downloads charts when `--fetch` allows it, with the user's own Helm and logins."""

import json
import os
import re
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.inputs.sources.output import scratch_copy
from k8slint.inputs.sources.remotes import fetched, without_login
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.programs import ProgramRefused, run_program

EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")
_LOOPBACK = re.compile(r"oci://(?:localhost|127\.0\.0\.1)[:/]")


@dataclass(frozen=True, slots=True)
class RemoteChart:
    repository: str
    name: str
    # A version, a range, or the digest of an OCI artifact.
    version: str
    asked_at: Place
    # What the deployer calls the repository.
    alias: str = ""
    is_plain_http: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, (self.name, "from", without_login(self.repository))))


class _Pulled(dict[str, bytes | InputError]):
    """Each chart that this run has asked for."""


class _Locks(dict[str, threading.Lock]):
    """Many releases ask for one chart at once."""


def fetch_chart(chart: RemoteChart, run: Run) -> bytes:
    key, pulled = key_of("chart", chart.repository, chart.name, chart.version), run.memo(_Pulled)
    is_pinned = bool(EXACT_VERSION.fullmatch(chart.version)) or chart.version.startswith("sha256:")
    with run.memo(_Locks).setdefault(key, threading.Lock()):
        try:
            if key not in pulled:
                pulled[key] = fetched(chart.name, key, is_pinned, partial(_pull, chart, run), run)
        except InputError as error:
            pulled[key] = error
    if isinstance(found := pulled[key], InputError):
        raise found
    return found


def _pull(chart: RemoteChart, run: Run) -> bytes:
    repository, seconds = chart.repository.rstrip("/"), run.settings.render_timeout
    with scratch_copy({}) as folder:
        options, index = [f"--destination={folder}"], f"--repository-cache={folder}/index"
        if repository.startswith("oci://"):
            reference = "/".join(filter(None, (repository, chart.name)))
            if chart.is_plain_http or _LOOPBACK.match(reference):
                options.append("--plain-http")
        elif alias := _alias_of(repository):
            # Helm uses a repository's login only where it is named by its alias.
            run_program(["helm", "repo", "update", index, "--", alias], seconds)
            reference = f"{alias}/{chart.name}"
            options.append(index)
        elif repository.startswith(("http://", "https://")):
            reference = chart.name
            options += [f"--repo={repository}", index]
        else:
            raise InputError(f"'{without_login(repository)}' is not a chart repository")
        if chart.version.startswith("sha256:"):
            reference += f"@{chart.version}"
        elif chart.version:
            options.append(f"--version={chart.version}")
        run_program(["helm", "pull", *options, "--", reference], seconds)
        for entry in os.listdir(folder):
            if entry.endswith(".tgz"):
                return run.workspace.read(os.path.join(folder, entry))
    raise InputError(f"cannot fetch {chart.name}: `helm pull` gave no archive")


def _alias_of(repository: str) -> str | None:
    """Its name among the repositories that the user has added to Helm."""
    if match := re.fullmatch(r"(?:@|alias:)([\w.-]+)", repository):
        return match[1]
    with suppress(ProgramRefused, ValueError):  # Helm 3 fails if there is none.
        for each in json.loads(run_program(["helm", "repo", "list", "--output=json"], 60)):
            if each["url"].rstrip("/") == repository:
                return str(each["name"])
    return None

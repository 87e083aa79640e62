"""Remote bases and files, which `sources` maps to a folder or `--fetch` brings."""

import re
from urllib.parse import parse_qs, urlsplit

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.inputs.sources.remotes import (
    fetched,
    fetched_repository,
    mapped_repository,
    without_login,
)
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.workspace import read_stream

REMOTE = re.compile(
    r"(?i)^(?:\w+://|git::|[\w.-]+@[\w.-]+[:/]|github\.com[/:])|\.git(?:/|$)|\?\w+="
)
_FILE = re.compile(r"https?://(?!.*(?://|\.git/)).*(?:\.(?:ya?ml|json)|/releases/.*download/.*)")
# A version or a commit in a file's address, which will then give the same text tomorrow.
_PINNED = re.compile(r"/(?:[\w.-]*?v?\d+\.\d+\.\d+[\w.-]*|[0-9a-f]{40})/")
# As Kustomize finds where the repository's address ends and the path within it starts.
_REPOSITORY = (
    r"(.+?/_git/[^/]+)(.*)",
    r"(\w+://.+?|[^/]*[^:/]/.+?)//(.*)",
    r"(.+?\.git)((?:/.*)?)",
    r"(file://.*)()",
    r"((?:\w+://[^/]+/|[^/:]+[:/])[^/]+/[^/]+)(.*)",
)


def is_file_address(address: str) -> bool:
    return bool(_FILE.fullmatch(urlsplit(address)._replace(query="").geturl()))


def local_copy(address: str, asked_at: Place, run: Run) -> str | None:
    """The path of a remote base. None if nothing allows this run to have it."""
    start, _, query = address.removeprefix("git::").partition("?")
    if (match := next(filter(None, (re.fullmatch(e, start) for e in _REPOSITORY)), None)) is None:
        return None
    url = f"https://{match[1]}" if match[1].lower().startswith("github.com/") else match[1]
    options = parse_qs(query)
    revision = (options.get("ref") or options.get("version") or [""])[0]
    root = mapped_repository(url, revision, run)
    if root is None and run.settings.fetch:
        root = fetched_repository(url, revision, asked_at, run)
    if root is None:
        return None
    path = run.workspace.real(root, match[2].strip("/"))
    if not (run.workspace.is_within(path, root) and run.workspace.exists(path)):
        raise InputError(f"{without_login(url)} has no {match[2].strip('/')}")
    return path


def download(address: str, run: Run) -> bytes:
    def fetch() -> bytes:
        from urllib.request import urlopen

        with urlopen(address, timeout=run.settings.render_timeout) as response:
            return read_stream(response, without_login(address))

    is_pinned = bool(_PINNED.search(address))
    return fetched(without_login(address), key_of("file", address), is_pinned, fetch, run)

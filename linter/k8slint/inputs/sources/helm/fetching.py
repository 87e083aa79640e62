"""Downloads charts when `--fetch` allows it, with the user's own Helm and logins."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

from k8slint.core.objects import Place
from k8slint.core.results import InputError
from k8slint.core.values import as_written, mapping, sequence, text
from k8slint.inputs.sources.helm.archives import unpack
from k8slint.inputs.sources.output import helm_environment, scratch_copy
from k8slint.inputs.sources.remotes import fetched, without_login
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.sources.run import Run
from k8slint.inputs.system.cache import key_of
from k8slint.inputs.system.programs import ProgramRefused, run_program

EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")
# In an OCI registry, Helm accepts only the tags that are a version or a range, such as `1.x`.
_OTHER_TAG = re.compile(r"(?!v?(?:\d+|[xX])(?:\.(?:\d+|[xX])){0,2}(?:-[a-zA-Z\d.-]+)?$)\w[\w.-]*")
_DIGEST = re.compile(r"(?:[^@]*@)?(sha256:\w+)")
_LOOPBACK = re.compile(r"oci://(?:localhost|127\.0\.0\.1)[:/]")
# This chart prints one chart's entries in an index, which is too large to parse in Python.
_INDEX_READER = {
    "Chart.yaml": b"{apiVersion: v2, name: reader, version: 1.0.0}",
    "templates/entries.yaml": b"entries: {{ get .Values.entries .Values.wanted | toJson }}",
}


@dataclass(frozen=True, slots=True)
class RemoteChart:
    repository: str
    name: str
    # A version, a range, or the digest of an OCI artifact.
    version: str
    asked_at: Place
    # The name that the Argo CD, Flux or Helmfile configuration gives the repository.
    alias: str = ""
    is_plain_http: bool = False

    def __str__(self) -> str:
        return " ".join(filter(None, (self.name, "from", without_login(self.repository))))


def split_reference(reference: str, version: str) -> tuple[str, str, str]:
    """Return the repository, the name and the version for `REPOSITORY/NAME[:TAG][@DIGEST]`.

    A digest overrides the given version, which overrides a tag.
    """
    repository, _, last = reference.rpartition("/")
    tagged, _, digest = last.partition("@")
    name, _, tag = tagged.partition(":")
    return repository, name, digest or version or tag


def fetch_chart(chart: RemoteChart, run: Run) -> bytes:
    tag = chart.version or chart.name.partition(":")[2]
    if (
        chart.repository.startswith("oci://")
        and "@" not in chart.name
        and _OTHER_TAG.fullmatch(tag)
    ):
        reason = f"Helm cannot download the chart {chart}, because its tag `{tag}` is not a version"
        raise GapFound(reason, "unsupported")
    key = key_of("chart", chart.repository, chart.name, chart.version)
    is_pinned = bool(EXACT_VERSION.fullmatch(chart.version) or _DIGEST.fullmatch(chart.version))
    return fetched(str(chart), key, partial(_pull, chart, run), run, lambda _: is_pinned)


def _pull(chart: RemoteChart, run: Run) -> bytes:
    repository = chart.repository.rstrip("/")
    seconds = run.settings.render_timeout
    with scratch_copy({}) as folder:
        options = [f"--repository-cache={folder}/index"]
        alias = None
        if repository.startswith("oci://"):
            reference = "/".join(filter(None, (repository, chart.name)))
            if chart.is_plain_http or _LOOPBACK.match(reference):
                options.append("--plain-http")
        elif alias := _alias_of(repository):
            # Helm uses a repository's login only if the command names the repository by its alias.
            run_program(["helm", "repo", "update", *options, "--", alias], seconds)
            reference = f"{alias}/{chart.name}"
        elif repository.startswith(("http://", "https://")):
            # `helm pull --repo` would delete the index, which has the digests.
            options.append(f"--repository-config={folder}/repositories.yaml")
            alias = "remote"
            run_program(["helm", "repo", "add", *options, "--", alias, repository], seconds)
            reference = f"{alias}/{chart.name}"
        else:
            raise InputError(
                f"'{without_login(repository)}' is not a chart repository: "
                "use an https://, http:// or oci:// URL, or @NAME for one from `helm repo add`"
            )
        if digest := _DIGEST.fullmatch(chart.version):
            reference += f"@{digest[1]}"
        elif chart.version:
            options.append(f"--version={chart.version}")
        run_program(["helm", "pull", f"--destination={folder}", *options, "--", reference], seconds)
        name = next((entry for entry in os.listdir(folder) if entry.endswith(".tgz")), None)
        if name is None:
            raise InputError("`helm pull` succeeded, but did not download a chart archive")
        archive = run.workspace.read(os.path.join(folder, name))
        unpack(archive, name)
        # Helm verifies the digest of a chart from an OCI registry, but not of one from an index.
        digests = _digests_in(f"{folder}/index", alias, chart, name, seconds) if alias else ()
    if digests and hashlib.sha256(archive).hexdigest() not in digests:
        raise InputError(
            f"the digest of {name} differs from the one in the chart repository's index; "
            "try again, or tell the repository's owner"
        )
    return archive


def _digests_in(
    indexes: str, alias: str, chart: RemoteChart, name: str, seconds: float
) -> set[str]:
    """Return the digests that a repository's index gives for the archive of this name."""
    with scratch_copy(_INDEX_READER) as folder:
        values = [f"--values={alias}-index.yaml", f"--set-string=wanted={chart.name}"]
        command = ["helm", "template", folder, *values]
        output = run_program(command, seconds, helm_environment(folder), Path(indexes))
    entries = [
        entry
        for entry in map(mapping, sequence(json.loads(output.partition(b"\nentries:")[2])))
        for url in map(urlsplit, map(text, sequence(entry.get("urls"))[:1]))
        if url.scheme != "oci" and os.path.basename(unquote(url.path)) == name
    ]
    # Some repositories give the archives of all versions the same name.
    entries = [entry for entry in entries if entry.get("version") == chart.version] or entries
    digests = {as_written(entry.get("digest")).lower().removeprefix("sha256:") for entry in entries}
    return digests - {""}


def _alias_of(repository: str) -> str | None:
    """Return the name under which the user added a repository with `helm repo add`, if any."""
    if match := re.fullmatch(r"(?:@|alias:)([\w.-]+)", repository):
        return match[1]
    with suppress(ProgramRefused, ValueError):  # Helm 3 fails if no repository has been added.
        for entry in json.loads(run_program(["helm", "repo", "list", "--output=json"], 60)):
            if entry["url"].rstrip("/") == repository:
                return str(entry["name"])
    return None

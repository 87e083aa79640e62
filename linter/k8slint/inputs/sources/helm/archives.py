"""Packaged charts, unpacked in memory and within limits."""

import gzip
import io
import tarfile
import zlib
from contextlib import suppress

from k8slint.core.results import InputError
from k8slint.inputs.sources.helm.layout import CHART_FILE
from k8slint.inputs.sources.renderers import GapFound
from k8slint.inputs.system.limits import MAX_CHART_BYTES, MAX_CHART_FILES
from k8slint.inputs.system.workspace import Workspace

TOO_LARGE = (
    f"a chart may hold at most {MAX_CHART_FILES:,} files and {MAX_CHART_BYTES // 1024**2} MiB"
)
_DAMAGED = (tarfile.TarError, OSError, EOFError, zlib.error, ValueError, RecursionError)


def unpack(content: bytes, path: str) -> tuple[str, dict[str, bytes]]:
    """The name of the chart's folder, and the files under it."""
    top, files, size = "", {}, 0
    try:
        # Expanded first, since even a header can claim to be any length.
        plain = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_CHART_BYTES + 1)
        if len(plain) > MAX_CHART_BYTES:
            raise InputError(f"expands too far: {TOO_LARGE}", path)
        with tarfile.open(fileobj=io.BytesIO(plain), mode="r:") as archive:
            for count, member in enumerate(archive):
                size += member.size
                if count > MAX_CHART_FILES or size > MAX_CHART_BYTES:
                    raise InputError(f"expands too far: {TOO_LARGE}", path)
                parts = [p for p in member.name.replace("\\", "/").split("/") if p not in ("", ".")]
                if ".." in parts:
                    raise InputError(f"holds a path that leaves the chart: {member.name}", path)
                if member.isfile() and parts[1:] and (stream := archive.extractfile(member)):
                    top, files["/".join(parts[1:])] = parts[0], stream.read()
    except _DAMAGED as error:
        raise InputError(f"not a chart archive: {error}", path) from None
    if CHART_FILE not in files:
        raise InputError(f"not a chart archive: it holds no {CHART_FILE}", path)
    return top, files


def holds_chart(workspace: Workspace, path: str) -> bool:
    """Raises GapFound if the archive is too damaged to tell."""
    tops: set[str] = set()
    try:
        # `helm package` puts Chart.yaml first, so the start usually tells.
        for size in (1024**2, MAX_CHART_BYTES):
            with workspace.open(path) as packed, gzip.open(packed) as file:
                start = file.read(size)
            is_cut = len(start) == size
            with (
                suppress(*(_DAMAGED if is_cut else ())),
                tarfile.open(fileobj=io.BytesIO(start), mode="r:") as archive,
            ):
                for member in archive:
                    top, *rest = member.name.removeprefix("./").split("/")
                    if rest == [CHART_FILE]:
                        return True
                    tops |= {top} if rest else set()
            if not is_cut or len(tops) > 1:  # All files of a chart are in one folder.
                break
    except _DAMAGED as error:
        raise GapFound(
            f"may be a chart, but the archive cannot be read: {error}", "damaged-archive"
        ) from None
    return False

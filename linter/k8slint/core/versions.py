"""Controllers' versions, as users write them and as their images show them."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from k8slint.core.objects import Object
from k8slint.core.settings import NEWEST_PATCH, Version
from k8slint.core.values import Fields, entries, text


def parse_version(written: str) -> Version:
    """Raises ValueError with a message for the user."""
    match = re.fullmatch(
        r"v?([0-9]{1,4})\.([0-9]{1,4})(?:\.([0-9]{1,3})(?:[-+].*)?|\+)?", written.strip()
    )
    if not match:
        raise ValueError(f"'{written}' is not a version; write X.Y or X.Y.Z")
    return int(match[1]), int(match[2]), int(match[3]) if match[3] else NEWEST_PATCH


def containers_running(
    image_pattern: re.Pattern[str], objects: Iterable[Object]
) -> Iterator[tuple[Fields, Version | None]]:
    """The containers of Deployments that run such an image, each with the version in its tag."""
    for obj in objects:
        if obj.kind == "Deployment" and obj.spec.get("replicas") != 0:
            for _, container in entries(obj.get("spec", "template", "spec", "containers")):
                if image_pattern.search(image := text(container.get("image"))):
                    tag = image.partition("@")[0].rpartition("/")[2].partition(":")[2]
                    yield container, version_in(tag)


def version_in(tag: str) -> Version | None:
    with suppress(ValueError):
        return parse_version(tag)
    return None

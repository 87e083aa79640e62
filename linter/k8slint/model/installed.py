"""Finds the versions and flags of the operators that the input installs.

In this module, `image` is a regular expression for the end of an image's name, without its tag.
"""

import re

from k8slint.core.settings import Version
from k8slint.core.values import Fields, as_written, is_placeholder, sequence
from k8slint.core.versions import containers_running
from k8slint.model.caching import cached
from k8slint.model.catalog import Catalog
from k8slint.model.kinds import DEPLOYMENT


@cached
def installed_version(catalog: Catalog, image: str) -> Version | None:
    """Return the highest version in the tags of an image, or None if no Deployment runs it."""
    return max(
        filter(None, (version for _, version in installed_containers(catalog, image))), default=None
    )


def is_older(catalog: Catalog, image: str, release: Version) -> bool:
    """Return whether the input installs a version that is older than `release`."""
    version = installed_version(catalog, image)
    return version is not None and version < release


@cached
def installed_flag(catalog: Catalog, image: str, name: str) -> list[str] | None:
    """Return the values that the containers of an image pass for a flag, or None if unknown.

    A flag that has no value gives `true`.
    """
    values = []
    for container, _ in installed_containers(catalog, image):
        written = [container.get("command"), container.get("args")]
        line = " ".join(as_written(word) for part in written for word in sequence(part) or [part])
        found = re.findall(rf"(?<!\S)--?{name}(?:=|\s+(?!-)|(?!\S))(\S*)", line)
        # A placeholder that is not the value of a flag may become any flag.
        if any(map(is_placeholder, [*found, *re.findall(r"(?<!\S)[^-\s]\S*", line)])):
            return None
        values += [value.strip("\"'") or "true" for value in found]
    return values


def installed_containers(catalog: Catalog, image: str) -> list[tuple[Fields, Version | None]]:
    """Return each container of a Deployment that runs an image, and the version in its tag."""
    return list(containers_running(image_pattern(image), catalog.all(DEPLOYMENT)))


def image_pattern(image: str) -> re.Pattern[str]:
    return re.compile(rf"(?:^|/){image}(?:[:@]|$)")

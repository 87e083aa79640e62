"""Edits that several rules' fixes need."""

from k8slint import Edit, Place, Pod


def adding(items: Place, item: object) -> Edit:
    """Return the edit that adds an item to the start of a list, which may not exist yet."""
    return Edit("insert", items.at(0), item) if items.value else Edit("set", items, [item])


def annotating(pod: Pod, line: str) -> Edit:
    """Return the edit that sets a pod annotation, which is written as `key: "value"`."""
    key, _, value = line.partition(": ")
    return Edit("set", pod.metadata_at("annotations", key), value.strip('"'))

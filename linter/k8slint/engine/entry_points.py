"""Finds the installed plugins."""

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

_GROUP = "k8slint"


def installed_plugins() -> dict[str, Callable[[], object]]:
    """By name, each with the function that imports it."""
    if plain := _if_only_the_built_in():
        return plain
    from importlib.metadata import entry_points

    return {entry.name: entry.load for entry in entry_points(group=_GROUP)}


def _if_only_the_built_in() -> dict[str, Callable[[], object]]:
    """Importing `importlib.metadata` is a quarter of a small run, and this is the usual case."""
    if sum(hasattr(finder, "find_distributions") for finder in sys.meta_path) != 1:
        return {}
    sections = set()
    for folder in (entry or "." for entry in sys.path):
        if folder.endswith(".egg") or os.path.isfile(folder):
            return {}
        try:
            names = [name for name in os.listdir(folder) if name.lower().endswith("-info")]
        except OSError:
            continue
        for name in names:
            try:
                with open(os.path.join(folder, name, "entry_points.txt"), "rb") as file:
                    section = file.read().partition(f"[{_GROUP}]".encode())[2]
            except OSError:
                continue
            sections.add(tuple(section.partition(b"[")[0].replace(b"=", b" ").split()))
    match [section for section in sections if section]:
        case [(b"builtin", module)]:
            return {"builtin": partial(import_module, module.decode())}
    return {}

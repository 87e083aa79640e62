"""Completes commands, options and rule names in the shell, with argcomplete."""

import argparse
import os
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import argcomplete
from argcomplete.completers import BaseCompleter, FilesCompleter

from k8slint.cli.commands import COMMANDS
from k8slint.cli.options import OneOf, Parser
from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS
from k8slint.core.results import UsageError
from k8slint.core.settings import Settings
from k8slint.engine.config.setup import configured, registry_of
from k8slint.engine.plugins.registry import Registry
from k8slint.inputs.system.workspace import Workspace


def shell_code(shell: str) -> str:
    return str(argcomplete.shellcode(["k8slint"], shell=shell))


def complete() -> None:
    """Send the suggestions to the shell, and end the process."""
    line = os.environ.get("COMP_LINE", "")[: int(os.environ.get("COMP_POINT", "0"))]
    # The last word is the one being typed, and may be empty.
    finished = f"{line}.".split()[1:-1]
    command = finished[0] if finished and finished[0] in COMMANDS else None
    module = "check_options" if command in (None, "check") else command
    own: Parser = import_module(f"k8slint.cli.{module}").make_parser()
    parser = argparse.ArgumentParser(parents=[own], add_help=False)
    if command:
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_subparsers().add_parser(command, parents=[own], add_help=False)

    suggestions = _Suggestions(own, command, is_first_word=not finished)
    argcomplete.autocomplete(parser, always_complete_options=False, default_completer=suggestions)


@dataclass(frozen=True)
class _Suggestions(BaseCompleter):
    parser: Parser
    command: str | None
    is_first_word: bool

    def __call__(self, *, prefix: str, action: argparse.Action, **_: Any) -> list[str]:
        if action.dest in ("select", "ignore", "rule"):
            done, comma, _name = prefix.rpartition(",")
            return [f"{done}{comma}{name}" for name in _registry().rules]
        if action.dest == "format" and self.command in (None, "check"):
            return list(_registry().formats)
        if action.dest == "against":
            return list(NODE_AUTOSCALERS)
        if isinstance(names := self.parser.parsers_of_values.get(action.dest), OneOf):
            return list(names.names)
        offers_commands = action.dest == "paths" and self.is_first_word
        return [*(COMMANDS if offers_commands else ()), *FilesCompleter()(prefix)]


def _registry() -> Registry:
    """Return the rules, with the policies of a valid configuration. No plugin file is run."""
    with suppress(UsageError):
        return registry_of(configured(Workspace(), Settings()))
    return registry_of(Settings())

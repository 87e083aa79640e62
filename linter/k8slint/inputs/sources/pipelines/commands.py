"""Reads the arguments of the `helm upgrade` and `helm install` commands in a file."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from k8slint.core.objects import File
from k8slint.core.values import UNKNOWN
from k8slint.inputs.sources.helm.file_names import NOT_DEPLOYED
from k8slint.inputs.sources.pipelines.scripts import Script, scripts_in
from k8slint.inputs.sources.pipelines.shell import commands_in, with_unknown_values

_PROGRAM = re.compile(r"(?i)(?:.*/)?(?:helm\d?|\$\(unknown\.\.?helm\w*\))")
_PRINTS = re.compile(r"(?i)@?(?:echo\w*|print\w*|\w*log\w*|info|warn\w*|error|die|fail|fatal)")
_LONG_NAMES = {"-f": "--values", "-n": "--namespace", "-o": "--output", "-l": "--labels"}
_WITH_VALUE = re.compile(
    r"""(?x) --(?:values | namespace | set(?:-\w+)? | version | repo | timeout | output | labels
    | description | username | password | keyring | (?:ca|cert|key)-file | history-max | qps
    | name(?:-template)? | post-renderer(?:-args)? | kubeconfig | burst-limit | backend
    | kube-(?:context|apiserver|token|as-user|as-group|ca-file|tls-server-name)
    | registry-config | repository-(?:cache|config) | tiller-namespace)"""
)
_STARTS_TEST_CLUSTER = re.compile(
    r"""(?ix) \b(?:kind|k3d)\W{1,3}(?:create|load|cluster\ create|image\ import)\b
    | \bminikube\W{1,3}(?:start|image|addons)\b | kind-action | setup-(?:kind|minikube|k3[sd])
    | action-k3[sd] | k3d-action | actions-microk8s | context[\s="']+(?:kind-|minikube|k3d-)"""
)
_TEST_NAME = re.compile(r"(?i)(?:^|[-._/\s])(?:hack|local|demo|bench\w*)(?:$|[-._/\s:])|^test\W")
_ASSIGNMENT = r"""(?m)^[ \t]*(?:export\ |readonly\ |local\ |def\ )?{}\ *(?:[:?]?=|:)\ *(.*)"""
_PATH_OR_VERSION = re.compile(r"""["']?([\w./-]*(?:/[\w.-]*|\.ya?ml)|v?\d+\.\d[\w.+-]*)["']?\s*""")


@dataclass(eq=False, slots=True)
class HelmCommand:
    file: File
    line: int
    # The script's working directory, and then the argument of each `cd` before the command.
    folders: Sequence[str]
    # Whether its job starts a test cluster, or is named like a test.
    is_test: bool
    # Whether it may be for a test cluster, because another part of its file is.
    may_be_test: bool
    positional: list[str] = field(default_factory=list)
    # The long name and the value of each option, in order.
    options: list[tuple[str, str]] = field(default_factory=list)

    def all(self, name: str) -> list[str]:
        return [value for option, value in self.options if option == name]

    def last(self, name: str) -> str:
        return next(reversed(self.all(name)), "")


def helm_commands(file: File) -> Iterator[HelmCommand]:
    has_test_cluster = bool(_STARTS_TEST_CLUSTER.search(file.text) or _TEST_NAME.search(file.path))
    for script in scripts_in(file):
        if any("helm" in line.lower() for _, line in script.lines):
            yield from _in_script(file, script, has_test_cluster)


def _in_script(file: File, script: Script, has_test_cluster: bool) -> Iterator[HelmCommand]:
    folders = [_literal(with_unknown_values(script.folder), file)]
    # The template that `envsubst` makes each file from. The name `-` is the standard input.
    templates: dict[str, str] = {}
    is_test = bool(
        NOT_DEPLOYED.search(re.sub(r"[\s:]", "-", script.name))
        or _STARTS_TEST_CLUSTER.search(script.job_text)
    )
    may_be_test = has_test_cluster or bool(_TEST_NAME.search(script.name))
    for line, words in commands_in(script.lines):
        start = next((index for index, word in enumerate(words) if _PROGRAM.fullmatch(word)), None)
        if words[0] in ("then", "do", "else", "{") and start is None:
            words = words[1:] or [""]
        if words[0] in ("cd", "pushd") and words[1:]:
            folders.append(_literal(words[-1] if words[1] == "--" else words[1], file))
        elif words[0] == "envsubst" and "<" in words[:-1]:
            output = words[words.index(">") + 1] if ">" in words[:-1] else "-"
            templates[os.path.normpath(output)] = words[words.index("<") + 1]
        elif start is not None and not any(map(_PRINTS.fullmatch, words[:start])):
            command = HelmCommand(file, line, tuple(folders), is_test, may_be_test)
            if _read_arguments(command, words[start + 1 :], templates):
                yield command


def _read_arguments(command: HelmCommand, words: list[str], templates: Mapping[str, str]) -> bool:
    """Fill in a command's arguments. Return whether it installs or upgrades a release."""
    positional = []
    remaining = takewhile(lambda word: not word.startswith((">", "<", "&>")), words)
    for word in remaining:
        name, has_value, value = word.partition("=")
        name = _LONG_NAMES.get(name, name)
        if not word.startswith("-"):
            positional.append(word)
        elif name != "--values":
            takes_next = not has_value and _WITH_VALUE.fullmatch(name)
            value = next(remaining, "") if takes_next else value
            value = _literal(value, command.file) if name == "--version" else value
            command.options.append((name, value))
        else:
            for path in (value if has_value else next(remaining, "")).split(","):
                path = templates.get(os.path.normpath(path), path)
                command.options.append((name, _literal(path, command.file)))
    # Only variables and a plugin, such as `secrets`, come before the name of the subcommand.
    before = list(takewhile(lambda word: word == "secrets" or UNKNOWN.fullmatch(word), positional))
    subcommand, *rest = positional[len(before) :] or [""]
    command.positional = [_literal(word, command.file) for word in rest]
    return subcommand in ("upgrade", "install")


def assignments_to(variable: str, file: File) -> list[str]:
    """Return each text that a file assigns to a variable."""
    return re.findall(_ASSIGNMENT.format(re.escape(variable.removeprefix("env."))), file.text)


def _literal(word: str, file: File) -> str:
    """Replace each variable that the file sets exactly once, and to a literal path or version."""

    def value_of(match: re.Match[str]) -> str:
        values = assignments_to(match[1], file)
        literal = _PATH_OR_VERSION.fullmatch(values[0]) if len(values) == 1 else None
        return literal[1] if literal else match[0]

    return UNKNOWN.sub(value_of, word)

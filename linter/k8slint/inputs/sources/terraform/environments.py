"""Finds the environments of a root module, and the variables that `.tfvars` files set in each."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from k8slint.core.results import InputError
from k8slint.inputs.sources.helm.layout import is_encrypted
from k8slint.inputs.sources.run import Run
from k8slint.inputs.sources.terraform.expressions import Input, ModuleScope
from k8slint.inputs.sources.terraform.modules import EXAMPLE_FOLDERS, Module
from k8slint.inputs.sources.terraform.syntax import parse, read
from k8slint.inputs.syntax.documents import decode

_AUTOMATIC = re.compile(r"(?:terraform|.*\.auto)\.tfvars(?:\.json)?")
# Files with these names are passed together with the file of an environment.
_SHARED = re.compile(r"(?:common|shared|globals?|defaults?|base|secrets?|backend)\.tfvars.*")
_EXAMPLE = re.compile(r"\b(?:example|sample|template)s?\b")
_ROOT_BLOCK = r'(?m)^\s*(?:provider\s+"?\w|backend\s+"?\w|cloud\s*\{)'


def root_scopes(
    module: Module, own: Sequence[str], stray: Sequence[str]
) -> Iterator[tuple[str | None, ModuleScope]]:
    """Yield the name and the scope of each environment.

    `own` has the `.tfvars` files in and below the module's folder. `stray` has the files that set
    the variables of some module, but do not say of which one.
    """
    run = module.run
    names = {run.workspace.relative(path, module.folder): path for path in own}
    automatic = [name for name in names if "/" not in name and _AUTOMATIC.fullmatch(name)]
    automatic.sort(key=lambda name: (".auto." in name, name))
    shared = [name for name in names if _SHARED.fullmatch(os.path.basename(name))]
    # Files that Git ignores often hold secrets, so only the names of their variables are used.
    on_disk = run.workspace.listing(module.folder)
    ignored = [name for name in on_disk.files if _AUTOMATIC.fullmatch(name) and name not in names]
    inputs = _unknown_inputs(stray, run) | _inputs((names[name] for name in automatic), run)
    inputs |= _unknown_inputs(map(on_disk.path_of, ignored), run)
    inputs |= _inputs((names[name] for name in shared), run)
    environments: dict[str | None, list[str]] = {}
    for name, path in names.items():
        if name not in (*automatic, *shared) and not _EXAMPLE.search(name):
            folder, base = os.path.split(name)
            is_named_by_folder = folder and _AUTOMATIC.fullmatch(base)
            label = folder if is_named_by_folder else name.partition(".tfvars")[0]
            environments.setdefault(label, []).append(path)
    last_parts = [os.path.basename(label or "") for label in environments]
    is_reusable = not (own or module.mentions(_ROOT_BLOCK)) and (
        "modules" in run.stored_path(module.folder).split("/")
        or not EXAMPLE_FOLDERS.isdisjoint(on_disk.folders)
        or module.mentions(r'(?m)^output\s+"?\w')
    )
    # An encrypted file may override any default.
    is_open = is_reusable or any(is_encrypted(run.workspace.read_or_empty(path)) for path in own)
    for environment, paths in environments.items() or [(None, [])]:
        if environment and len(set(last_parts)) == len(last_parts):
            environment = os.path.basename(environment)
        yield (
            environment,
            ModuleScope(module, module.folder, "", inputs | _inputs(paths, run), is_open),
        )


def _inputs(paths: Iterable[str], run: Run) -> dict[str, Input | None]:
    inputs: dict[str, Input | None] = {}
    for path in paths:
        try:
            attributes = parse(read(path, run), run).attributes
            inputs |= {name: Input(node) for name, node in attributes.items()}
        except InputError:
            inputs |= _unknown_inputs([path], run)
    return inputs


def _unknown_inputs(paths: Iterable[str], run: Run) -> dict[str, Input | None]:
    """Return an unknown value for each variable that the files may set, without parsing them."""
    inputs: dict[str, Input | None] = {}
    for path in paths:
        is_nested = not path.endswith(".tfvars")
        pattern = r'([\w-]+)"?\s*[=:]' if is_nested else r"(?m)^[ \t]*([\w-]+)\s*="
        inputs |= dict.fromkeys(re.findall(pattern, decode(run.workspace.read_or_empty(path))))
    return inputs

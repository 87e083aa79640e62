"""Finds the root modules that deploy to Kubernetes. Nothing is parsed unless there is one."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from k8slint.core.grouping import grouped
from k8slint.core.results import InputError
from k8slint.inputs.sources.deployments import Deployment, with_failure
from k8slint.inputs.sources.run import Run
from k8slint.inputs.sources.terraform.layout import CODE_ENDINGS
from k8slint.inputs.sources.terraform.modules import Module


def deployments_in(paths: Sequence[str], run: Run) -> Iterator[Deployment]:
    code = grouped((path for path in paths if path.endswith(CODE_ENDINGS)), _folder_of)
    modules = {folder: Module(folder, own, run) for folder, own in code.items()}
    calls = {folder: _called_from(folder, modules, run) for folder in code}
    for module in modules.values():
        for error in module.errors:
            path = error.problem.path or module.folder
            yield with_failure(Deployment(path, (run.stored_path(path),), path=path), error)
    deploying = {
        folder: module
        for folder, module in modules.items()
        if any(
            modules[one].deploying_files for one in (folder, *_called_from(folder, modules, run))
        )
    }
    if not deploying:
        return
    from k8slint.inputs.sources.terraform.environments import root_scopes
    from k8slint.inputs.sources.terraform.resources import RootEnvironment

    variables = grouped(
        (path for path in paths if not path.endswith(CODE_ENDINGS)),
        lambda path: _module_above(path, modules, run),
    )
    found = [
        deployment
        for folder in sorted(deploying.keys() & code.keys())
        # Modules that call each other are all kept, so that none of them is lost.
        if all(other in calls[folder] for other in code if folder in calls[other])
        for name, scope in root_scopes(
            modules[folder], variables.get(folder, []), variables.get(None, [])
        )
        for deployment in RootEnvironment(name, deploying).deployments(scope)
    ]
    # A resource that is switched off is listed once, and only if no environment switches it on.
    for group in grouped(found, _resource_of).values():
        yield from [one for one in group if not _is_switched_off(one)] or group[:1]


def _resource_of(deployment: Deployment) -> object:
    address = re.sub(r"\[.*?\]", "", deployment.identity[-1])
    return deployment.path, *address.split(".")[-2:]


def _is_switched_off(deployment: Deployment) -> bool:
    return any(gap.cause == "generates-nothing" for gap in deployment.gaps)


def _folder_of(path: str) -> str:
    return os.path.dirname(path) or "."


def _called_from(start: str, modules: dict[str, Module], run: Run) -> set[str]:
    """Return the folders that a module calls, directly or not, and add new ones to `modules`."""
    found: set[str] = set()
    pending = [start]
    while pending:
        for folder in modules[pending.pop()].called_folders - found:
            if folder not in modules and run.workspace.may_read(folder, start):
                with suppress(InputError):
                    listing = run.workspace.listing(folder)
                    names = (name for name in listing.files if name.endswith(CODE_ENDINGS))
                    modules[folder] = Module(folder, map(listing.path_of, names), run)
            if folder in modules:
                found.add(folder)
                pending.append(folder)
    return found


def _module_above(path: str, modules: Mapping[str, Module], run: Run) -> str | None:
    folders = map(run.workspace.relative, run.workspace.folders_above(_folder_of(path)))
    found = next((folder for folder in folders if folder in modules), None)
    return found if ".tfvars" in path else None

"""Turns the resources of a module, and of the modules that it calls, into deployments."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from k8slint.core.results import InputError
from k8slint.core.values import unknown
from k8slint.inputs.sources.deployments import Deployment, in_environment, with_failure
from k8slint.inputs.sources.renderers import GapFound, unknown_values
from k8slint.inputs.sources.terraform.expressions import Input, ModuleScope, ResourceReads
from k8slint.inputs.sources.terraform.layout import RootModule
from k8slint.inputs.sources.terraform.manifests import load_manifest
from k8slint.inputs.sources.terraform.modules import DEPLOYING_MODULE, DEPLOYING_TYPE, Module
from k8slint.inputs.sources.terraform.releases import load_release
from k8slint.inputs.sources.terraform.syntax import HclNode, parse
from k8slint.inputs.sources.terraform.values import (
    Map,
    items_of,
    unknown_names,
    unknown_result,
    without_hashes,
)

_LOADERS = {
    "helm_release": load_release,
    "kubectl_manifest": load_manifest,
    "kubernetes_manifest": load_manifest,
}
_MAX_INSTANCES = 500
_MAX_CALL_DEPTH = 8


@dataclass(frozen=True, eq=False)
class RootEnvironment:
    """One root module with one set of variables. Its resources are checked together."""

    name: str | None
    # The modules that deploy something, or that call one that does, by folder.
    modules: Mapping[str, Module]
    # For each unknown value that decides whether a resource exists, the first expression with it.
    _conditions: dict[str, str] = field(default_factory=dict)

    def deployments(
        self, scope: ModuleScope, conditions: Mapping[str, str] = {}
    ) -> Iterator[Deployment]:
        module = scope.module
        blocks: dict[tuple[str, ...], HclNode] = {}
        for file in module.files:
            calls = self.modules.keys() & module.folders_called_in(file)
            if not (calls or file in module.deploying_files):
                continue
            try:
                if file.path.endswith(".json"):
                    raise GapFound("k8slint does not read Terraform's JSON syntax", "unsupported")
                for block in parse(file, module.run).blocks:
                    blocks[block.labels] = _overridden(blocks.get(block.labels), block)
            except (GapFound, InputError) as error:
                address = module.run.stored_path(file.path)
                deployment = replace(self._new(scope, file.path, address), name=file.path)
                yield _failed(deployment, GapFound(str(error), error.cause))
        for labels, block in blocks.items():
            if labels[0] == "module" or (
                labels[0] == "resource"
                and len(labels) == 3
                and re.fullmatch(DEPLOYING_TYPE, labels[1])
            ):
                address = scope.address + ".".join(labels[-2:])
                try:
                    yield from self._of_block(block, scope, address, conditions)
                except RecursionError:
                    reason = "its expressions are too large, or are nested too deeply"
                    deployment = self._new(scope, block.file.path, address)
                    yield _failed(deployment, GapFound(reason, "unsupported"))

    def _of_block(
        self, block: HclNode, outer: ModuleScope, address: str, inherited: Mapping[str, str]
    ) -> Iterator[Deployment]:
        run = outer.module.run
        outer = replace(outer, reads=ResourceReads())
        called = None
        if block.labels[0] == "module":
            source = str(outer.value(block.attributes.get("source")))
            folder = run.workspace.real(outer.module.folder, source)
            called = self.modules.get(folder) if folder in outer.module.called_folders else None
            if not called and (source.startswith(".") or not re.search(DEPLOYING_MODULE, source)):
                return
        instances, own_conditions = _instances(block, outer)
        conditions = {**inherited, **own_conditions}
        # A resource without instances is loaded once, to learn which files and kinds it has.
        for key, names in instances or [("", _unknown_instance("each"))]:
            scope = replace(outer, names=names, reads=ResourceReads(dict(outer.reads.files)))
            if called:
                if address.count("module.") > _MAX_CALL_DEPTH:
                    raise RecursionError
                inputs = {name: Input(node, scope) for name, node in block.attributes.items()}
                inner = ModuleScope(called, scope.root, f"{address}{key}.", inputs)
                found = list(self.deployments(inner, conditions))
            else:
                deployment = self._new(scope, block.file.path, address + key, block, conditions)
                found = [_loaded(block, scope, deployment)]
            yield from found if instances else (_absent(one, address) for one in found)

    def _new(
        self,
        scope: ModuleScope,
        path: str,
        address: str,
        block: HclNode | None = None,
        conditions: Mapping[str, str] = {},
    ) -> Deployment:
        run = scope.module.run
        provider = block.attributes.get("provider") if block else None
        alias = provider.text.partition(".")[2] if provider else ""
        cluster = f"Terraform in {scope.root}" + (f" with the provider {alias}" if alias else "")
        # Two different conditions on one unknown value may exclude each other.
        is_alternative = any(
            self._conditions.setdefault(name, text) != text for name, text in conditions.items()
        )
        name = f"{address} of {path}" + (f" from {scope.root}" if scope.address else "")
        deployment = Deployment(
            name=in_environment(name, self.name),
            identity=(run.stored_path(scope.root), address),
            environment=self.name,
            generator=RootModule(scope.root),
            conditions=frozenset(conditions.values()),
            path=run.workspace.real(path),
            destination=None if is_alternative else in_environment(cluster, self.name),
        )
        return deployment.with_gaps(unknown_values(list(conditions))) if conditions else deployment


def _overridden(block: HclNode | None, override: HclNode) -> HclNode:
    """Apply a block from an override file. Its nested blocks replace those of the same type."""
    if block is None:
        return override
    types = {inner.labels for inner in override.blocks}
    body = block.children[-1]
    kept = (item for item in body.children if item.kind != "block" or item.labels not in types)
    body = body._replace(children=(*kept, *override.children[-1].children))
    return block._replace(children=(*block.children[:-1], body))


def _instances(
    block: HclNode, scope: ModuleScope
) -> tuple[list[tuple[str, dict[str, Map]]], dict[str, str]]:
    """Return the key and the names of each instance, and the unknown condition on it, if any."""
    node = block.attributes.get("for_each") or block.attributes.get("count")
    if node is None:
        return [("", {})], {}
    value = scope.value(node)
    if type(value) is int and value <= _MAX_INSTANCES:
        return [(f"[{i}]", {"count": Map([("index", i, None)])}) for i in range(value)], {}
    if isinstance(value, (dict, list)) and len(value) <= _MAX_INSTANCES:
        pairs = [(item if type(value) is list else key, item) for key, item in items_of(value)]
        return [
            (f"[{_label(key, index)}]", {"each": Map([("key", key, None), ("value", item, None)])})
            for index, (key, item) in enumerate(pairs)
        ], {}
    name = unknown_names([value, unknown_result(node)])[0]
    return [("", _unknown_instance(name))], {name.partition(".expr-")[0]: node.text}


def _label(key: object, index: int) -> str:
    """Return an instance's key, or its index if the key is a whole manifest."""
    return json.dumps(key) if isinstance(key, str) and "\n" not in key else str(index)


def _unknown_instance(name: str) -> dict[str, Map]:
    fields = Map((key, unknown(f"{name}.{key}"), None) for key in ("key", "value", "index"))
    return {"each": fields, "count": fields}


def _loaded(block: HclNode, scope: ModuleScope, deployment: Deployment) -> Deployment:
    scope.reads.files[block.file.path] = block.file
    try:
        if block.labels[0] == "module":
            raise GapFound(
                "it installs Helm charts, but k8slint does not download modules", "unsupported"
            )
        if (load := _LOADERS.get(block.labels[1])) is None:
            raise GapFound(f"k8slint does not read `{block.labels[1]}` resources", "unsupported")
        deployment = load(block, scope, deployment)
    except (GapFound, InputError) as error:
        # The files that it has read are not claimed, so a manifest among them is still checked.
        deployment = _failed(deployment, error)
    else:
        deployment = replace(deployment, generator_files=tuple(scope.reads.files))
    gaps = tuple(replace(gap, reason=without_hashes(gap.reason)) for gap in deployment.gaps)
    paths = (*scope.reads.requested_paths, *scope.reads.files)
    # OpenTofu ignores a `.tf` file that has the same name as a `.tofu` file, so it is claimed.
    files = {*deployment.generator_files, re.sub(r"\.tofu$", ".tf", block.file.path)}
    return replace(
        deployment, gaps=gaps, requested_paths=paths, generator_files=tuple(sorted(files))
    )


def _failed(deployment: Deployment, error: GapFound | InputError) -> Deployment:
    failed = with_failure(replace(deployment, gaps=()), error)
    return replace(failed, generator_files=(deployment.path or "",))


def _absent(deployment: Deployment, address: str) -> Deployment:
    """Return a resource that has no instance. It is listed, but does not fail the run."""
    subject = "it" if deployment.identity[-1] == address else address
    reason = f"{subject} deploys nothing, because its `count` is 0 or its `for_each` is empty"
    gap = GapFound(reason, "generates-nothing")
    gaps = (deployment.gap(gap),)
    return replace(deployment, renderers=(), gaps=gaps, errors=(), destination=None)

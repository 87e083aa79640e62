"""Evaluates expressions. Whatever only Terraform can know becomes an unknown value."""

import os
from collections.abc import Iterator, Mapping, Sized
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from k8slint.core.objects import File
from k8slint.core.results import InputError
from k8slint.core.values import unknown
from k8slint.inputs.sources.terraform import functions, syntax, templates, values
from k8slint.inputs.sources.terraform.functions import string_of
from k8slint.inputs.sources.terraform.modules import Module
from k8slint.inputs.sources.terraform.syntax import HclNode
from k8slint.inputs.sources.terraform.values import (
    Map,
    Missing,
    TracedText,
    unknown_names,
    unknown_result,
)
from k8slint.inputs.syntax.manifests import manifests_under
from k8slint.inputs.system.globs import matches_glob

_LITERALS = {"true": True, "false": False, "null": None}
_TEMPLATES = ("string", "template", "heredoc_template", "heredoc_template_trim")
_MAX_STEPS = 200_000
# These are raised for an expression that Terraform would reject, or that k8slint cannot evaluate.
_FAILURES = (ArithmeticError, AttributeError, InputError, LookupError, TypeError, ValueError)


@dataclass(eq=False)
class ResourceReads:
    """What the evaluation of one resource has read and computed."""

    files: dict[str, File] = field(default_factory=dict)
    requested_paths: list[str] = field(default_factory=list)
    named_values: dict[object, Any] = field(default_factory=dict)
    steps: int = 0


class Input(NamedTuple):
    """The expression that sets a variable, and the scope of the module call that contains it."""

    expression: HclNode
    scope: "ModuleScope | None" = None


@dataclass(frozen=True, eq=False)
class ModuleScope:
    """One use of a module, and the names that are defined at a point in it."""

    module: Module
    # The folder in which Terraform runs, and the calls that lead from there, such as `module.a.`.
    root: str
    address: str = ""
    # None means that the variable is set to an unknown value.
    inputs: Mapping[str, Input | None] = field(default_factory=dict)
    # Whether something that k8slint cannot read may override the defaults of the variables.
    has_unknown_inputs: bool = False
    names: Mapping[str, Any] = field(default_factory=dict)
    reads: ResourceReads = field(default_factory=ResourceReads)

    def with_names(self, names: Mapping[str, Any]) -> "ModuleScope":
        return replace(self, names={**self.names, **names}) if names else self

    def value(self, node: HclNode | None) -> Any:
        if node is None:
            return None
        self.reads.files[node.file.path] = node.file
        self.reads.steps += 1
        if self.reads.steps > _MAX_STEPS:
            raise RecursionError
        try:
            result = self._value(node)
        except _FAILURES:
            return unknown_result(node)
        if isinstance(result, Sized) and len(result) > values.MAX_LENGTH:
            raise RecursionError
        return result

    def _value(self, node: HclNode) -> Any:
        kind, children = node.kind, node.children
        if kind in _TEMPLATES:
            return templates.render(node, lambda inner, names: self.with_names(names).value(inner))
        if kind in ("int_lit", "float_lit"):
            return functions.call("tonumber", [node.text], node)
        if kind == "literal_value":
            return _LITERALS[node.text]
        if kind == "expr_term":
            return self.value(children[0])
        if kind == "tuple":
            return list(map(self.value, children))
        if kind == "object":
            pairs = (item.children for item in children)
            return _object([(self._key(key), self.value(item), key) for key, item in pairs], node)
        if kind in ("identifier", "get_attr_expr_term", "index_expr_term"):
            return self._reference(node)
        if kind == "conditional":
            condition = self.value(children[0])
            if condition in (True, False, "true", "false"):
                return self.value(children[1 if condition in (True, "true") else 2])
            one, other = map(self.value, children[1:])
            return values.either(one, other, unknown_result(node, [condition, one, other]))
        if kind == "unary_op":
            return functions.call(children[0].kind, [self.value(children[1])], node)
        if kind == "binary_op":
            sign, right = children[1].children
            return functions.call(sign.kind, [self.value(children[0]), self.value(right)], node)
        if kind == "function_call":
            return self._call(node)
        return self._loop(node) if kind.startswith("for_") else unknown_result(node)

    def _key(self, node: HclNode) -> str:
        is_name = node.kind in ("identifier", "keyword", "literal_value")
        return node.text if is_name else string_of(self.value(node))

    def _loop(self, node: HclNode) -> Any:
        header, *rest = node.children
        results = [one for one in rest if one.kind != "for_cond"]
        collection = self.value(header.children[-1])
        if not isinstance(collection, (dict, list)) or results[-1].kind == "ELLIPSIS":
            return unknown_result(node, [collection])
        rows = []
        for scope in map(self.with_names, templates.loop_names(header, collection)):
            is_kept = scope.value(rest[-1].children[0]) if rest[-1].kind == "for_cond" else True
            if type(is_kept) is not bool:
                return unknown_result(node, [is_kept])
            rows += [list(map(scope.value, results))] if is_kept else []
        if node.kind == "for_tuple_expr":
            return [row[0] for row in rows]
        return _object([(string_of(key), item, results[0]) for key, item in rows], node)

    def _reference(self, node: HclNode) -> Any:
        steps: list[Any] = []
        while node.kind in ("get_attr_expr_term", "index_expr_term"):
            node, step = node.children
            if step.kind == "braces_index":
                steps.insert(0, self.value(step.children[0]))
            else:
                steps.insert(0, step.children[0].text if step.children else int(step.text[1:]))
        if node.kind != "identifier":
            value = self.value(node)
        elif node.text in self.names:
            value = self.names[node.text]
        else:
            value = self._named(node.text, steps.pop(0))
        for key in steps:
            names = unknown_names([value if isinstance(value, str) else None, key])
            if isinstance(value, Missing):
                break
            if names:
                value = unknown(".".join(names if unknown_names(key) else [*names, string_of(key)]))
            elif isinstance(value, dict) and string_of(key) in value:
                value = value[string_of(key)]
            elif isinstance(value, list) and int(key) < len(value):
                value = value[int(key)]
            else:
                value = Missing(unknown(f"{node.text}.{key}"))
        return value

    def _named(self, kind: str, name: str) -> Any:
        """Return the value of a name such as `var.replicas` or `local.labels`."""
        known = self.reads.named_values
        key = self.address, kind, name
        if key not in known:
            # A value that refers to itself stays unknown.
            known[key] = missing = unknown(f"{self.address}{kind}.{name}")
            scope = replace(self, names={})
            if kind == "var":
                known[key] = scope._variable(name, missing)
            elif kind == "path":
                folder = self.module.folder if name == "module" else self.root
                known[key] = self.module.run.workspace.relative(folder, self.root)
            elif kind == "local":
                node = self.module.attributes("locals", word=name).get(name)
                known[key] = scope.value(node) if node else missing
            elif kind.startswith("kubernetes_namespace"):
                known[key] = scope._namespace(kind, name, missing)
        return known[key]

    def _variable(self, name: str, missing: str) -> Any:
        blocks = list(self.module.blocks("variable", name))
        declared = self.module.attributes("variable", name)
        is_secret = any(self.value(declared.get(key)) for key in ("sensitive", "ephemeral"))
        # Terraform adds the optional attributes of a type to the value.
        if not blocks or is_secret or ("type" in declared and "optional(" in declared["type"].text):
            return missing
        if name not in self.inputs:
            has_default = "default" in declared and not self.has_unknown_inputs
            return self.value(declared["default"]) if has_default else missing
        if (given := self.inputs[name]) is None:
            return missing
        value = replace(given.scope or self, reads=self.reads).value(given.expression)
        if value is None and self.value(declared.get("nullable")) is False:
            return self.value(declared.get("default"))
        return value

    def _namespace(self, kind: str, name: str, missing: str) -> Any:
        """Return a namespace resource, which other resources refer to for its name."""
        for block in self.module.blocks("resource", kind, name):
            for metadata in block.blocks:
                if "name" in metadata.attributes and "for_each" not in block.attributes:
                    own = self.value(metadata.attributes["name"])
                    fields = [Map([("name", own, None)])]
                    resource = Map([("id", own, None), ("metadata", fields, None)])
                    return [resource] if "count" in block.attributes else resource
        return missing

    def _call(self, node: HclNode) -> Any:
        name = "::".join(child.text for child in node.children if child.kind == "identifier")
        given = node.children[-1].children if node.children[-1].kind == "arguments" else ()
        arguments = [self.value(one) for one in given if one.kind != "ELLIPSIS"]
        if given and given[-1].kind == "ELLIPSIS":
            if not isinstance(arguments[-1], list):
                return unknown_result(node, arguments)
            arguments += arguments.pop()
        if name not in ("file", "templatefile", "fileset", "abspath"):
            return functions.call(name, arguments, node)
        if unknown_names([arguments[0], arguments[-1] if name == "fileset" else ""]):
            return unknown_result(node, arguments)
        run = self.module.run
        path = run.workspace.real(self.root, arguments[0])
        if name == "abspath":
            return run.workspace.absolute(path)
        self.reads.requested_paths.append(path)
        is_state = ".tfstate" in os.path.basename(path) or ".terraform" in path.split("/")
        if is_state or not run.workspace.exists(path) or run.privacy.is_private(path, self.root):
            return unknown(run.stored_path(path))
        if name == "fileset":
            paths = manifests_under(run.workspace, path, endings=("",))
            names = sorted(run.workspace.relative(one, path) for one in paths)
            pattern = os.path.normpath(arguments[1])
            return [one for one in names if matches_glob(one, pattern, has_globstar=True)]
        self.reads.files[path] = file = run.once(("text", path), lambda: syntax.read(path, run))
        if name == "file":
            return TracedText(file.text, list(_lines_of(file)))
        if not isinstance(arguments[1], Map):
            return unknown_result(node, arguments)
        return replace(self, names=arguments[1]).value(syntax.parse(file, run, is_template=True))


def _object(entries: list[tuple[str, Any, HclNode]], node: HclNode) -> Any:
    """Return an object. If a key is unknown, the object may have any key, so it is unknown too."""
    keys = [str(key) for key, _, _ in entries]
    if any(map(values.is_unknown, keys)):
        return unknown_result(node, keys)
    return Map((str(key), item, span) for key, item, span in entries)


def _lines_of(file: File) -> Iterator[HclNode]:
    start = 0
    for line in file.text.split("\n"):
        yield HclNode(file, start, start + len(line))
        start += len(line) + 1

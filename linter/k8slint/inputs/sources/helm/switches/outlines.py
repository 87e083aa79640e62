"""Finds the autoscalers, PDBs and workloads that each template can render, and the conditions."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from k8slint.core.values import Fields, KeyPath
from k8slint.inputs.sources.go_templates.tree import Action, Block, Node, Text, pipeline_of, tree_of
from k8slint.inputs.sources.helm.switches.expressions import Expression, call, keys_in
from k8slint.inputs.sources.helm.switches.running import Runner, TemplateScope, all_of, new_scope

HORIZONTAL_AUTOSCALER_KINDS = ("HorizontalPodAutoscaler", "ScaledObject")
AUTOSCALER_KINDS = (*HORIZONTAL_AUTOSCALER_KINDS, "VerticalPodAutoscaler")
PDB_KIND = "PodDisruptionBudget"
# The kinds that `kind: {{ ... }}` may print.
CHOSEN_KINDS = ("Deployment", "StatefulSet", "DaemonSet", "Rollout")

_SPELLINGS = {kind.lower(): kind for kind in (*AUTOSCALER_KINDS, PDB_KIND)}
_KEY = re.compile(r"( *(?:- )?)([\w./-]+):(?:\s+(.*)|$)")
_TOP_KIND = re.compile(r"(?m)(?:^|\}\})kind:(.*)")
_INCLUDE = re.compile(r'\{\{-?\s*(?:include|template)\s+"([^"]+)"')
# The fields of a workload that an autoscaler or a PDB refers to.
_IDENTIFYING_FIELD = re.compile(
    r"metadata\.name(?:space)?|spec\.selector.*|spec\.template\.metadata\.labels.*"
    r"|spec\.template\.spec\.containers\.name"
)


class TemplateKind(NamedTuple):
    """A template and a kind. They identify an object across renders, even if its name changes."""

    # As in Helm's `# Source:` comment, but without the top chart's name.
    source: str
    kind: str


@dataclass(frozen=True, eq=False, slots=True)
class KindBranch:
    """A place in a template that prints an object of one kind."""

    source: str
    kind: str
    condition: Expression
    # The `id` of the template node that has the `kind`. All items of a `range` share it.
    node: int

    @property
    def template_kind(self) -> TemplateKind:
        return TemplateKind(self.source, self.kind)

    @property
    def is_workload(self) -> bool:
        return self.kind not in (*AUTOSCALER_KINDS, PDB_KIND)


@dataclass(frozen=True, slots=True)
class FieldOutput:
    """What a template may print for a field."""

    field: str
    condition: Expression
    printed: Expression

    @property
    def keys(self) -> list[KeyPath]:
        return keys_in(self.condition, self.printed)


@dataclass(frozen=True, eq=False, slots=True)
class TemplateOutline:
    """The objects that one template can render, and what it prints for their relevant fields."""

    source: str
    branches: list[KindBranch] = field(default_factory=list)
    # All fields of autoscalers and PDBs, and the replicas and identifying fields of workloads.
    outputs: list[FieldOutput] = field(default_factory=list)

    @property
    def has_workload(self) -> bool:
        return any(branch.is_workload for branch in self.branches)

    @property
    def expressions(self) -> list[Expression]:
        """The condition and the printed value of each output."""
        return [part for output in self.outputs for part in (output.condition, output.printed)]

    @property
    def replica_outputs(self) -> list[FieldOutput]:
        return [output for output in self.outputs if output.field == "spec.replicas"]

    @property
    def identifying_outputs(self) -> list[FieldOutput]:
        return [
            output
            for output in self.outputs
            if _IDENTIFYING_FIELD.fullmatch(output.field) or "argetRef" in output.field
        ]


class Outliner:
    def __init__(
        self, templates: Sequence[str], values: Fields, workloads: Collection[str]
    ) -> None:
        self._runner = Runner(templates, values)
        self._kinds = {*workloads, *AUTOSCALER_KINDS, PDB_KIND}
        self._prints_objects: dict[str, bool] = {}

    def outline(
        self, source: str, template: str, root: Expression, is_enabled: Expression
    ) -> TemplateOutline:
        """Return a template's outline. `is_enabled` is the condition of the template's chart."""
        outline = TemplateOutline(source)
        path: list[tuple[int, str]] = []
        needs_whole_spec = False
        if not self._may_print_object(template):
            return outline
        for node, scope in self._output_nodes(tree_of(template), new_scope(root, (is_enabled,))):
            for printed in _lines(node, path) if isinstance(node, Text) else [node]:
                name = ".".join(key for _, key in path)
                is_read = name in ("kind", "spec.replicas") or _IDENTIFYING_FIELD.fullmatch(name)
                if not (is_read or (needs_whole_spec and name.startswith("spec"))):
                    continue
                value = (
                    printed if isinstance(printed, str) else self._runner.expression(printed, scope)
                )
                output = FieldOutput(name, all_of(scope.conditions), value)
                if name != "kind":
                    outline.outputs.append(output)
                elif printed != "":
                    branches = list(self._branches(source, output, id(node)))
                    outline.branches.extend(branches)
                    needs_whole_spec = not all(branch.is_workload for branch in branches)
        return outline

    def _branches(self, source: str, output: FieldOutput, node: int) -> Iterator[KindBranch]:
        if not isinstance(output.printed, str):
            for kind in CHOSEN_KINDS:
                condition = call("and", output.condition, is_printed(kind, output.printed))
                yield KindBranch(source, kind, condition, node)
        elif (kind := canonical_kind(output.printed)) in self._kinds:
            yield KindBranch(source, kind, output.condition, node)

    def _output_nodes(
        self, nodes: Sequence[Node], scope: TemplateScope, callers: tuple[str, ...] = ()
    ) -> Iterator[tuple[Text | Action, TemplateScope]]:
        """Yield the nodes that produce output, and inline the helpers that print whole objects."""
        for node, inner in self._runner.run(nodes, scope):
            name = _called_by(node)
            if (
                isinstance(node, Action)
                and name not in callers
                and self._helper_prints_object(name)
            ):
                words = pipeline_of(node.pipeline).commands[0]
                dot = self._runner.operand(words[2], inner) if words[2:] else None
                body = self._runner.helper(name)
                yield from self._output_nodes(
                    body, new_scope(dot, inner.conditions), (*callers, name)
                )
            else:
                yield node, inner

    def _may_print_object(self, template: str) -> bool:
        """Return whether a template may render a relevant kind. Most need not be parsed."""
        return any(
            "{{" in kind or canonical_kind(_plain(kind)) in self._kinds
            for kind in _TOP_KIND.findall(template)
        ) or any(map(self._helper_prints_object, _INCLUDE.findall(template)))

    def _helper_prints_object(self, name: str) -> bool:
        if name not in self._prints_objects:
            self._prints_objects[name] = False  # The helper may call itself.
            self._prints_objects[name] = any(
                bool(re.search(r"(?m)^(?:apiVersion|spec):", node.written))
                if isinstance(node, Text)
                else self._helper_prints_object(_called_by(node))
                for node in _leaves(self._runner.helper(name))
            )
        return self._prints_objects[name]


def canonical_kind(written: str) -> str:
    """Return the kind with the case of an autoscaler or PDB corrected, so it is still explored."""
    return _SPELLINGS.get(written.lower(), written)


def is_printed(word: str, printed: Expression) -> Expression:
    return call("eq", call("trim", call("print", printed)), word)


def _called_by(node: Text | Action) -> str:
    """Return the name of the helper that an action prints without indenting it, if any."""
    if isinstance(node, Text) or node.variables or "indent" in node.pipeline:
        return ""
    match = _INCLUDE.match("{{" + node.pipeline)
    return match[1] if match else ""


def _leaves(nodes: Sequence[Node]) -> Iterator[Text | Action]:
    for node in nodes:
        yield from _leaves([*node.body, *node.otherwise]) if isinstance(node, Block) else [node]


def _lines(text: Text, path: list[tuple[int, str]]) -> Iterator[str]:
    """Yield the value on each line, and update `path` with the indent and key of each level."""
    for number, line in enumerate(text.written.split("\n")):
        # The first line continues after an action, so a key on it counts only without an indent.
        if (match := _KEY.match(line)) and (number or not match[1]):
            while path and path[-1][0] >= len(match[1]):
                path.pop()
            path.append((len(match[1]), match[2]))
            yield _plain(match[3] or "")
        elif _plain(line):
            yield _plain(line)


def _plain(value: str) -> str:
    return value.partition("#")[0].strip(" \t\r\"'")

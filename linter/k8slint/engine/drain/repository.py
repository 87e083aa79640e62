"""Traces the workloads of a running cluster to the lines in Git to edit, and to their owners."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from k8slint.core.drain import PinningWorkload, WorkloadVerdict
from k8slint.core.objects import Location, Object, Place
from k8slint.core.provenance import Drift, Provenance
from k8slint.core.results import Problem, UsageError, name_of
from k8slint.core.settings import NO_OWNER, Ownership
from k8slint.core.targets import Target
from k8slint.core.wording import listed, plural
from k8slint.engine.command import Command
from k8slint.engine.drain import drift
from k8slint.engine.drain.nodes import pods_by_node
from k8slint.engine.drain.verdicts import all_obstacles, pod_verdict, workload_verdict
from k8slint.inputs.syntax.locations import path_of
from k8slint.inputs.targets.inventory import Inventory
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE, POD
from k8slint.model.provenance import Definition, GitDefinitions
from k8slint.model.workloads import Workload


def _is_dump(target: Target) -> bool:
    return bool(target.listed) or any(
        obj.group_kind in (NODE, POD) and obj.live for obj in target.objects
    )


def with_dumps_selected(inventory: Inventory) -> Inventory:
    """Let `--target` choose an environment of the repository without leaving out the dump."""
    if not (picked := inventory.run.settings.picked):
        return inventory
    dumps = {unit for unit in inventory.units if unit.target and _is_dump(unit.target)}
    if inventory.run.settings.cluster and inventory.paths and inventory.selected <= dumps:
        message = f"no target matches {listed(picked, 'or')}; use --list-targets to see their names"
        return replace(inventory, problems=(*inventory.problems, Problem(None, None, message)))
    if not inventory.selected or dumps & inventory.selected:
        return inventory
    return replace(inventory, selected=inventory.selected | dumps)


class Repository:
    """The targets that were given together with a dump. There may be none."""

    def __init__(
        self,
        command: Command,
        inventory: Inventory,
        clusters: Sequence[Cluster],
        owners: Sequence[str],
    ) -> None:
        self._command = command
        self._inventory = inventory
        self._picked_owners = owners
        self.dumps = [cluster for cluster in clusters if any(map(_is_dump, cluster.targets))]
        self._cluster_of = {
            target: cluster
            for cluster in clusters
            if cluster not in self.dumps
            for target in cluster.targets
        }
        targets = [target for target in inventory.targets if target in self._cluster_of]
        deployments = (unit.deployment for unit in inventory.selected if unit.deployment)
        deployers = [deployment.deployer for deployment in deployments if deployment.deployer]
        self._definitions = {
            dump: GitDefinitions(
                targets, deployers, [workload.object for workload in dump.workloads]
            )
            for dump in (self.dumps if targets or deployers else ())
        }
        self._merged: dict[object, Cluster] = {}
        if owners and not self._definitions and not inventory.errors:
            raise UsageError(
                "--owner needs both a cluster and the repository that deploys to it, "
                "as in `k8slint drain --cluster .`"
            )

    @cached_property
    def is_joined(self) -> bool:
        """Return whether any live workload has a possible definition in the repository."""
        return any(
            definitions.candidates(workload.object)
            for dump, definitions in self._definitions.items()
            for workload in dump.workloads
        )

    def with_source(self, dump: Cluster, live: Object, verdict: WorkloadVerdict) -> WorkloadVerdict:
        """Add the file that defines a workload to its verdict, if the workload is from a dump."""
        if dump not in self._definitions:
            return verdict
        return replace(verdict, provenance=self._source_of(dump, live))

    def _source_of(self, dump: Cluster, live: Object) -> Provenance:
        definitions = self._definitions[dump]
        if (found := definitions.of(live)) is None:
            names = {one.target.name for one in definitions.candidates(live)}
            return Provenance(candidates=tuple(sorted(names)))
        path = found.target.shown_at(Location(path_of(found.object.at()), 1, 1)).path
        return Provenance(found.target.name, path)

    def traced(self, dump: Cluster, ranking: Iterable[PinningWorkload]) -> list[PinningWorkload]:
        """Return the entries that `--namespace` and `--owner` select, with their lines to edit."""
        namespace = self._command.settings.collect.namespace
        entries = [entry for entry in ranking if namespace in (None, entry.workload.namespace)]
        if dump not in self._definitions:
            return entries
        pods = (pod for own in pods_by_node(dump).values() for pod in own)
        subjects = {v.workload: pod.subject for pod in pods if (v := pod_verdict(dump, pod)).pins}
        picked = self._ownership.picked
        traced = []
        for entry in entries:
            provenance = self._with_line(dump, subjects[entry.workload])
            if not picked or picked & {name.lower() for name in provenance.owners or [NO_OWNER]}:
                traced.append(replace(entry, provenance=provenance))
        return traced

    def notices(self) -> Iterator[str]:
        inventory = self._inventory
        # A dump always repeats the objects of its repository, which is no reason for a notice.
        yield from (replace(inventory, split_notice="") if self.is_joined else inventory).notices
        for dump, definitions in self._definitions.items():
            objects = [workload.object for workload in dump.workloads]
            unknown = [obj for obj in objects if not definitions.of(obj)]
            total = plural(len(objects), "workload")
            traced = len(objects) - len(unknown)
            yield f"Found {traced:,} of the cluster's {total} in the repository."
            if undecided := [own for obj in unknown if (own := definitions.candidates(obj))]:
                targets = (one.target for own in undecided for one in own)
                names = {one.environment or one.cluster or one.name for one in targets}
                yield (
                    f"For {plural(len(undecided), 'workload')}, k8slint cannot tell which "
                    "environment of the repository this cluster runs. "
                    f"Choose one with --target: {listed(sorted(names), 'or')}."
                )
        if self._definitions:
            yield from self._ownership.notices

    @cached_property
    def _ownership(self) -> Ownership:
        from k8slint.engine.check.owners import ownership_in

        # The dump may be outside the repository, so the repository is found from its own files.
        workspace = self._command.workspace
        folders = {os.path.dirname(path) or "." for t in self._cluster_of for path in t.files}
        found = next(filter(None, map(workspace.repository_of, sorted(folders))), None)
        repository = self._command.settings.collect.repository
        if not workspace.repository_of(repository) or not all(
            workspace.is_within(path, repository) for path in self._inventory.paths
        ):
            repository = found or repository
        return ownership_in(workspace, repository, self._picked_owners)

    def _with_line(self, dump: Cluster, live: Object) -> Provenance:
        from k8slint.engine.drain.lines import line_to_edit

        definitions = self._definitions[dump]
        provenance = self._source_of(dump, live)
        workload = dump.workload_of(live)
        found = definitions.of(live)
        if found is None or workload is None:
            return provenance
        companions = {obj: definitions.of(obj) for obj in drift.companions(dump, workload)}
        cluster = self._cluster_with(dump, [found, *filter(None, companions.values())])
        written = cluster.workload_of(own := _object_in(cluster, found))
        place = _blocking_place(cluster, written) if written else None
        if place is None:
            # Git has no obstacle, so the line is the one that matches the obstacle in the cluster.
            actual = _blocking_place(dump, workload)
            twin = companions.get(actual.object) if actual else None
            place = _object_in(cluster, twin).at(*actual.path) if twin and actual else own.at()
        edit_at = line_to_edit(self._command, self._inventory, cluster, place)
        provenance = replace(provenance, edit_at=edit_at, owners=self._ownership.of(edit_at.path))
        if written is None or not all(map(_is_exact, [found, *filter(None, companions.values())])):
            return provenance
        differences = []
        if live.group_kind == written.object.group_kind:
            is_scaled = bool(dump.hpas_of(live))
            differences += drift.workload_differences(workload, written, is_scaled)
        for obj, twin in companions.items():
            if twin:
                differences += drift.companion_differences(obj, twin.object)
            elif not (definitions.candidates(obj) or cluster.may_lack(own)):
                differences.append(Drift(name_of(obj), "", None, "exists"))
        verdict = workload_verdict(cluster, written)
        is_fixed = bool(differences) and all(companions.values()) and not verdict.pins
        return replace(
            provenance,
            differences=tuple(differences),
            is_fixed_in_git=is_fixed and not verdict.is_in_doubt,
        )

    def _cluster_with(self, dump: Cluster, definitions: Sequence[Definition]) -> Cluster:
        """Return the cluster that Git describes, with the node autoscaler that really runs."""
        parts = dict.fromkeys(self._cluster_of[one.target] for one in definitions)
        if (key := (dump, *parts)) not in self._merged:
            targets = [target for part in parts for target in part.targets]
            unseen = [item for part in parts for item in part.unseen]
            self._merged[key] = Cluster(targets, dump.kinds, dump.autoscaler, dump.settings, unseen)
            self._merged[key].upgrade = dump.upgrade
        return self._merged[key]


def _object_in(cluster: Cluster, definition: Definition) -> Object:
    """Return a cluster's own copy of an object, which has its namespace filled in."""
    obj = definition.object
    copies = cluster.catalog.named(obj.group_kind, obj.name)
    position = obj.document.file, obj.document.start, obj.prefix
    return next(
        (one for one in copies if (one.document.file, one.document.start, one.prefix) == position),
        obj,
    )


def _is_exact(definition: Definition) -> bool:
    """Return whether k8slint rendered the same object that the deployer would."""
    target = definition.target
    has_guesses = any(origin.guesses for origin in target.origins)
    return not (
        target.is_bare or has_guesses or target.has_unseen_values or target.has_unseen_patches
    )


def _blocking_place(cluster: Cluster, workload: Workload) -> Place | None:
    """Return the field that causes the first obstacle that blocks a workload's pods."""
    for pod in workload.pods:
        for obstacle in all_obstacles(cluster, pod):
            if obstacle.verdict == "blocked":
                return obstacle.place
    return None

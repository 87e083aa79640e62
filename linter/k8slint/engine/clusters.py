"""From settings to one modelled cluster for each target."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

from k8slint.controllers.node_autoscalers.detection import evidence_in, resolve
from k8slint.core.objects import GroupKind
from k8slint.core.results import Problem
from k8slint.core.settings import Autoscaler, Settings
from k8slint.engine.plugins.registry import describe
from k8slint.inputs.syntax.skimming import CRD, CRD_SCHEMAS
from k8slint.inputs.targets.inventory import Inventory, take_inventory
from k8slint.model.cluster import Cluster
from k8slint.model.reading import identity, kinds_read
from k8slint.model.workloads import Kinds


def read_inputs(settings: Settings, kinds: Kinds, also: Sequence[GroupKind] = ()) -> Inventory:
    wanted = kinds_read(kinds).union(also, [CRD_SCHEMAS] if CRD in also else [])
    return take_inventory(settings, wanted, partial(identity, kinds, settings.default_namespace))


def clusters_of(inventory: Inventory, settings: Settings, kinds: Kinds) -> Iterator[Cluster]:
    now = time.time() if settings.at is None else settings.at
    targets = [*inventory.targets, *inventory.bystanders]
    evidence = {target: list(evidence_in(target.objects)) for target in targets}
    everywhere = [item for items in evidence.values() for item in items]
    for target in inventory.targets:
        # A target's own evidence comes first: a repository may describe several clusters.
        own = evidence[target]
        if own and not any(item.version for item in own):
            own = [item for item in everywhere if item.name in {each.name for each in own}]
        choice = settings.autoscaler.over(target.autoscaler.over(settings.configured_autoscaler))
        try:
            cluster = Cluster(target, kinds, resolve(choice, own or everywhere), settings, now)
        except Exception as error:  # A plugin's workload kind runs its own code here.
            message = f"its workloads could not be modelled: {describe(error)}"
            inventory.errors.append(Problem(target.name, None, message))
            continue
        yield cluster


def describe_autoscalers(autoscalers: Sequence[Autoscaler]) -> str:
    return ", ".join(sorted({f"{each} ({each.origin})" for each in autoscalers}))


def autoscaler_notices(autoscalers: Sequence[Autoscaler]) -> Iterator[str]:
    if any(each.is_assumed and not each.platform for each in autoscalers):
        yield (
            "Name your autoscaler with --node-autoscaler, "
            "or its service with --platform gke|aks|eks."
        )

"""From settings to one modelled cluster for each target."""

from collections.abc import Iterator, Sequence
from functools import partial

from k8slint.controllers.node_autoscalers.detection import NODE_AUTOSCALERS, evidence_in, resolve
from k8slint.controllers.node_autoscalers.karpenter import missing_pools
from k8slint.core.objects import GroupKind
from k8slint.core.results import Problem
from k8slint.core.settings import CollectSettings, JudgeSettings
from k8slint.core.wording import listed
from k8slint.engine.plugins.registry import describe
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.skimming import CRD, CRD_SCHEMAS
from k8slint.inputs.system.cache import Cache
from k8slint.inputs.system.workspace import Workspace
from k8slint.inputs.targets.inventory import Inventory, take_inventory
from k8slint.model.cluster import Cluster
from k8slint.model.reading import identity, kinds_read
from k8slint.model.workloads import Kinds


def collect(
    workspace: Workspace, settings: CollectSettings, kinds: Kinds, also: Sequence[GroupKind] = ()
) -> Inventory:
    """Find, read and render the targets. `also` names further kinds to parse whole."""
    wanted = kinds_read(kinds).union(also, [CRD_SCHEMAS] if CRD in also else [])
    run = Run(workspace, settings, wanted, cache=Cache(settings.cache))
    patterns = filter(None, (each.EVIDENCE_PATTERN for each in NODE_AUTOSCALERS.values()))
    same_object = partial(identity, kinds, settings.default_namespace)
    return take_inventory(run, same_object, evidence_pattern="|".join(patterns))


def clusters_of(
    inventory: Inventory, settings: JudgeSettings, kinds: Kinds
) -> tuple[list[Cluster], list[Problem]]:
    targets = [*inventory.targets, *inventory.unchanged]
    evidence = {target: evidence_in(target.objects) for target in targets}
    everywhere = [item for items in evidence.values() for item in items]
    clusters, errors = [], []
    for target in inventory.targets:
        # A target's own evidence comes first: a repository may describe several clusters.
        own = evidence[target]
        if own and not any(item.version for item in own):
            own = [item for item in everywhere if item.name in {each.name for each in own}]
        choice = settings.autoscaler.over(target.autoscaler.over(settings.configured_autoscaler))
        try:
            clusters.append(Cluster(target, kinds, resolve(choice, own or everywhere), settings))
        except Exception as error:  # A plugin's workload kind runs its own code here.
            message = f"its workloads could not be modelled: {describe(error)}"
            errors.append(Problem(target.name, None, message))
    return clusters, errors


def describe_autoscalers(clusters: Sequence[Cluster]) -> str:
    return ", ".join(sorted({f"{each.autoscaler} ({each.autoscaler.origin})" for each in clusters}))


def autoscaler_notices(clusters: Sequence[Cluster]) -> Iterator[str]:
    if any(each.autoscaler.is_assumed and not each.autoscaler.platform for each in clusters):
        yield (
            "Name your autoscaler with --node-autoscaler, "
            "or your managed Kubernetes with --platform gke|aks|eks."
        )
    under_karpenter = (each for each in clusters if each.autoscaler.is_karpenter)
    if pools := sorted(name for cluster in under_karpenter for name in missing_pools(cluster)):
        yield (
            f"Nodes of the NodePool {listed(pools, 'or')} were judged without it, and it may keep "
            "them. Add nodepools.karpenter.sh to the kinds of the dump."
        )

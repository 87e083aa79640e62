"""Collects what an upgrade destroys and interrupts, and says what k8slint has assumed about it."""

from collections.abc import Iterable, Iterator, Sequence

from k8slint.controllers.budgets.webhooks import VALIDATING
from k8slint.controllers.upgrades.choice import evicted_pods, is_chosen
from k8slint.controllers.upgrades.harm import Damage, losses, outages, unspread_workloads
from k8slint.controllers.upgrades.platforms import KUBECTL, platform_of, platform_of_node
from k8slint.core.grouping import grouped
from k8slint.core.selectors import NodeChoice
from k8slint.core.upgrades import Harm, Platform, UpgradeEffects
from k8slint.core.wording import listed, plural
from k8slint.engine.drain.verdicts import pod_verdict
from k8slint.inputs.syntax.locations import locate
from k8slint.model.cluster import Cluster
from k8slint.model.kinds import NODE


def upgrade_effects(
    clusters: Sequence[Cluster], choice: NodeChoice, targets: set[str]
) -> UpgradeEffects:
    lost: list[Harm] = []
    down: list[Harm] = []
    for cluster in clusters:
        lost += _harms(cluster, losses(cluster, evicted_pods(cluster, choice)))
        down += _harms(cluster, outages(cluster, evicted_pods(cluster, choice)))

    def selected(harms: Iterable[Harm]) -> tuple[Harm, ...]:
        own = (harm for harm in harms if harm.target in targets)
        return tuple(sorted(own, key=lambda harm: (harm.target, str(harm.workload))))

    return UpgradeEffects(selected(lost), selected(down), _platforms(clusters, choice))


def _harms(cluster: Cluster, damages: Iterable[Damage]) -> Iterator[Harm]:
    def key(damage: Damage) -> object:
        pod = damage.pod
        return pod_verdict(cluster, pod).workload, cluster.owner_of(pod.subject), damage.why

    for alike in grouped(damages, key).values():
        pod, reason, place, why, fix_hint = alike[0]
        yield Harm(
            pod_verdict(cluster, pod).workload,
            cluster.owner_of(pod.subject).name,
            reason,
            why,
            fix_hint,
            location=None if place.object.live else locate(place),
            nodes=tuple(sorted({damage.pod.node_name for damage in alike} - {""})),
        )


def _platforms(clusters: Sequence[Cluster], choice: NodeChoice) -> tuple[Platform, ...]:
    found: set[Platform] = set()
    for cluster in clusters:
        nodes = (one for one in cluster.catalog.all(NODE) if is_chosen(cluster, choice, one.name))
        found.update(platform_of_node(cluster, node) for node in nodes)
        found.update(platform_of(cluster, pod) for pod in evicted_pods(cluster, choice))
    return tuple(sorted(found, key=lambda platform: platform.name))


def upgrade_notices(clusters: Sequence[Cluster], choice: NodeChoice) -> Iterator[str]:
    platforms = _platforms(clusters, choice)
    dumps = [cluster for cluster in clusters if any(pod.live for pod in cluster.pods)]
    if KUBECTL in platforms:
        yield (
            "k8slint assumed that you run `kubectl drain --ignore-daemonsets "
            "--delete-emptydir-data --force`, without adding a replacement node first. "
            "For a managed node group, use --platform gke|aks|eks."
        )
    if dumps and any(platform.adds_node for platform in platforms):
        yield "k8slint assumed that the platform adds a new node before it drains an old one."
    if not all(cluster.lists(VALIDATING) for cluster in dumps):
        yield (
            "The dump has no webhook configurations, so k8slint could not check whether a webhook "
            "refuses evictions. Add validatingwebhookconfigurations,mutatingwebhookconfigurations "
            "to the `kubectl get` command that makes it."
        )
    unspread = {
        str(pod.subject)
        for cluster in clusters
        for pod in unspread_workloads(cluster, evicted_pods(cluster, choice))
    }
    if unspread:
        yield (
            f"{plural(len(unspread), 'more workload')} ({listed(sorted(unspread), most=3)}) would "
            "go down if all replicas ran on one node, because no PDB keeps one of them running."
        )
    if any(not pod.live for cluster in clusters for pod in evicted_pods(cluster, choice)):
        yield (
            "Manifests do not show whether replacement pods would find a node. "
            "To check that, use a cluster dump or --cluster."
        )

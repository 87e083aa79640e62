from collections.abc import Iterator
from fractions import Fraction
from itertools import islice

from k8slint import Cluster, Finding, Pod, Related, Severity, rule
from k8slint.controllers.scheduler.daemons import after_daemons, taken_ports
from k8slint.controllers.scheduler.fit import room_misfits
from k8slint.controllers.scheduler.pools import pool_shapes
from k8slint.controllers.scheduler.provisioning import hosting_pools, needs_a_pool
from k8slint.core.units import written_amount
from k8slint.core.wording import listed, plural
from k8slint.model.kinds import NODE_POOL
from k8slint.model.resources import containers_of, requests_of


@rule("pod-fits-no-node", Severity.WARNING)
def pod_fits_no_node(cluster: Cluster) -> Iterator[Finding]:
    """No node that could be added has room for a pod.

    ## Why it matters

    Such a pod stays Pending. Under Karpenter it is too large if its CPU or memory request, with
    those of the DaemonSets that run on all of a pool's nodes, exceeds the `instance-cpu` or
    `instance-memory` of every NodePool that it matches. Instance types and the kubelet's reserve
    are not judged, so one pool without such a ceiling keeps the rule silent.

    Under any autoscaler, a pod cannot have a host port that a DaemonSet holds on every node that it
    could use. Karpenter may then launch node after node for it.

    ## Example

    ```yaml
    apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      template:
        spec:
          requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["4", "8"]}]
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: web, resources: {requests: {cpu: 12}}}
    ```

    ## Fix

    Ask for less, or allow larger instances.

    ```diff
    -      requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: In, values: ["4", "8"]}]
    +      requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Lt, values: ["33"]}]
    ```

    ## References

    - https://karpenter.sh/docs/concepts/scheduling/
    """
    clashes = set()
    for pod in sorted(cluster.templates, key=lambda each: each.subject.name, reverse=True):
        if not pod.has_whole_spec or pod.live or cluster.size(pod).least == 0:
            continue
        yield from _too_large(cluster, pod)
        for port, daemon, held in islice(taken_ports(cluster, pod), 1):
            # Two DaemonSets that want one port are one fault.
            if (pod, daemon) not in clashes:
                clashes.add((daemon, pod))
                yield Finding(
                    port.place,
                    f"{pod} needs host port {port.number}/{port.protocol}, "
                    f"which {daemon} holds on every node that it could use",
                    consequence="One of the two stays Pending on each node, "
                    "and a new node does not help.",
                    help="use another port, or keep the two on different nodes",
                    related=[Related(held.place, f"the port of {daemon}")],
                    key=f"{pod.part} host port".lstrip(),
                )


def _too_large(cluster: Cluster, pod: Pod) -> Iterator[Finding]:
    if not any(shape.room for shape in pool_shapes(cluster)) or not needs_a_pool(cluster, pod):
        return
    requests, misses = requests_of(cluster, pod), {}
    for pool in hosting_pools(cluster, pod):
        left, daemons = after_daemons(cluster, pool)
        if (misfit := next(room_misfits(requests, left), None)) is None:
            return
        beside = f", beside {plural(len(daemons), 'DaemonSet')}" if daemons else ""
        misses[pool] = misfit.resource, misfit.why + beside
    if not misses or not cluster.has_all(NODE_POOL, pod.subject):
        return
    first, (resource, why) = next(iter(misses.items()))
    largest = max(
        containers_of(cluster, pod), key=lambda each: each.requests.get(resource) or 0, default=None
    )
    yield Finding(
        largest.place.at("resources", "requests", resource) if largest else pod.at("resources"),
        f"{pod} requests {written_amount(resource, requests[resource] or Fraction())} of "
        f"{resource}, too much for {listed(misses)}",
        label=f"{first} {why}",
        consequence="Karpenter launches no node for its pods, and they stay Pending.",
        help="request less, or let a NodePool launch larger instances",
        related=[
            Related(pool.source.at("spec", "template", "spec", "requirements"), f"it {miss[1]}")
            for pool, miss in misses.items()
            if pool.source
        ],
        key=f"{pod.part} size".lstrip(),
    )

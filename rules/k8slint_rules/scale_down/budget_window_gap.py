from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.node_autoscalers.consolidation import node_pools, open_window
from k8slint.core.wording import listed


@rule("budget-window-gap", Severity.NOTE)
def budget_window_gap(cluster: Cluster) -> Iterator[Finding]:
    """Scheduled NodePool budgets leave hours with no limit at all.

    ## Why it matters

    A budget restricts; it does not grant. Outside its window it does nothing, and writing any
    budget replaces the default of 10%. While none is active, Karpenter may disrupt every node at
    once.

    ## Example

    ```yaml
    apiVersion: karpenter.sh/v1
    kind: NodePool
    metadata: {name: general}
    spec:
      disruption:
        consolidateAfter: 2m
        budgets:
          - {nodes: "0", schedule: "0 8 * * mon-fri", duration: 10h}
    ```

    ## Fix

    Add a budget with no schedule. The smallest active one wins.

    ```diff
         budgets:
    +      - {nodes: 10%}
    ```

    ## References

    - https://karpenter.sh/docs/concepts/disruption/
    """
    for pool in node_pools(cluster):
        if window := open_window(cluster, pool):
            yield Finding(
                pool.at("spec", "disruption", "budgets"),
                f"{pool} has no budget for {window.hours_a_week:.3g} hours a week",
                label=f"none limits {listed(window.reasons, 'or')} nodes from {window.starts} UTC",
                consequence="In those hours any number of its nodes may be disrupted at once.",
                help='add a budget with no schedule, such as `nodes: "10%"`',
            )

from collections.abc import Iterator

from k8slint import Cluster, Finding, Fix, Severity, rule
from k8slint.controllers.admission.corrections import adding
from k8slint.controllers.node_autoscalers.consolidation import (
    node_pools,
    unlimited_disruption_window,
)
from k8slint.core.wording import listed


@rule("budget-window-gap", Severity.NOTE)
def budget_window_gap(cluster: Cluster) -> Iterator[Finding]:
    """The scheduled disruption budgets of a NodePool leave some hours with no limit.

    ## Why it matters

    A NodePool disruption budget with a schedule limits disruption only during its scheduled hours.
    If you define any disruption budget, the default limit of 10% no longer applies. While no
    disruption budget is active, Karpenter may therefore disrupt all the nodes at once.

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

    Add a disruption budget with no schedule. When several are active, Karpenter uses the strictest.

    ```diff
         budgets:
    +      - {nodes: 10%}
    ```

    ## References

    - https://karpenter.sh/docs/concepts/disruption/
    """
    for pool in node_pools(cluster):
        if window := unlimited_disruption_window(cluster, pool):
            yield Finding(
                pool.at("spec", "disruption", "budgets"),
                f"{pool} has no active disruption budget for {window.hours_a_week:.3g} hours a "
                "week",
                label=(
                    f"the disruption of {listed(window.reasons, 'or')} nodes is unlimited in "
                    f"those hours, for example from {window.starts} UTC"
                ),
                consequence=(
                    "During those hours, Karpenter may disrupt any number of its nodes at once."
                ),
                help='add a disruption budget with no schedule, such as `nodes: "10%"`',
                fix=Fix(
                    'add the disruption budget `nodes: "10%"`',
                    [adding(pool.at("spec", "disruption", "budgets"), {"nodes": "10%"})],
                    "this limit also applies during the scheduled hours",
                ),
            )

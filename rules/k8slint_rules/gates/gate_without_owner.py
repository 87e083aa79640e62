from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Severity, rule
from k8slint.controllers.scheduler.gates import closest_known_gate, gates_of, has_gate_controller
from k8slint.core.values import is_placeholder


@rule("gate-without-owner", Severity.NOTE)
def gate_without_owner(cluster: Cluster) -> Iterator[Finding]:
    """No known controller removes a scheduling gate.

    ## Why it matters

    A pod stays Pending until all its scheduling gates are removed, and each controller removes only
    its own gates. For example, Kueue leaves other gates in place when it admits a workload. If the
    name of a gate is misspelt, the pods stay Pending forever.

    List the gates that your controllers remove under `scheduling-gates` in the configuration. If
    you set that list, any other unknown gate is an error.

    ## Example

    ```yaml
    apiVersion: batch/v1
    kind: Job
    metadata: {name: simulate}
    spec:
      template:
        spec:
          restartPolicy: Never
          schedulingGates: [{name: example.com/data-ready}]
          containers: [{name: simulate, image: simulate}]
    ```

    ## Fix

    Correct the name of the gate, list it under `scheduling-gates`, or remove it.

    ```diff
    -      schedulingGates: [{name: example.com/data-ready}]
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/pod-scheduling-readiness/
    """
    listed_gates = cluster.settings.scheduling_gates
    for pod in cluster.templates:
        for name, place in gates_of(pod):
            if not name or is_placeholder(name) or has_gate_controller(cluster, name):
                continue
            fix = None
            if likely := closest_known_gate(cluster, name):
                fix_hint = f"write `{likely}`"
                risk = "one of your own controllers may remove the gate under its current name"
                fix = Fix(fix_hint, [Edit("set", place.at("name"), likely)], risk)
            else:
                fix_hint = (
                    "remove the gate, or list it under `scheduling-gates` in .k8slint.yaml if one "
                    "of your controllers removes it"
                )
            yield Finding(
                place,
                f"no known controller removes the scheduling gate `{name}` of {pod}",
                consequence="If no controller removes the gate, the pods stay Pending forever.",
                help=fix_hint,
                severity=None if listed_gates is None else Severity.ERROR,
                key=name,
                fix=fix,
            )

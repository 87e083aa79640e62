from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.scheduler.scheduling import gate_meant, gates_of, is_removed_by_something
from k8slint.core.values import is_placeholder


@rule("gate-without-owner", Severity.NOTE)
def gate_without_owner(cluster: Cluster) -> Iterator[Finding]:
    """Nothing known removes a scheduling gate.

    ## Why it matters

    A gate stays until some controller removes it, and each removes only its own: Kueue admits a
    workload and leaves other gates in place. A misspelt gate keeps its pods Pending for ever.

    List the gates that your controllers remove under `scheduling-gates` in the configuration. Any
    other is then an error.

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

    ```diff
    -      schedulingGates: [{name: example.com/data-ready}]
    ```

    ## References

    - https://kubernetes.io/docs/concepts/scheduling-eviction/pod-scheduling-readiness/
    """
    listed_gates = cluster.settings.scheduling_gates
    for pod in cluster.templates:
        for name, place in gates_of(pod):
            if name and not is_placeholder(name) and not is_removed_by_something(cluster, name):
                likely = gate_meant(cluster, name)
                yield Finding(
                    place,
                    f"nothing known removes the gate `{name}` of {pod}",
                    consequence="If nothing does, its pods stay Pending for ever.",
                    help=f"write `{likely}`"
                    if likely
                    else "remove it, or list it under `scheduling-gates` in .k8slint.yaml",
                    severity=None if listed_gates is None else Severity.ERROR,
                    key=name,
                )

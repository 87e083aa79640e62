from collections.abc import Iterable

from k8slint import Cluster, Finding, Severity, rule


@rule("unused-value", Severity.WARNING)
def unused_value(cluster: Cluster) -> Iterable[Finding]:
    """A Helm value for scaling, disruption or placement is set, but the chart never reads it.

    ## Why it matters

    Helm ignores a key that no template reads. If the key is misspelt, is at the wrong level, or
    was renamed in a new version of the chart, the release runs with the chart's default instead.

    The rule checks replica counts, autoscalers, PodDisruptionBudgets, node selectors, tolerations,
    affinity, topology spread, priority classes, grace periods and annotations that prevent
    eviction. They can be in a values file, a HelmRelease, an Application or a Helmfile. k8slint
    confirms each finding: it changes the value, and checks that Helm renders the same output.

    The finding is a note in these cases:

    - The chart already renders what the value asks for, such as the same number of replicas.
    - The release asks for another version of the chart than the one that k8slint rendered.
    - The values file is outside the paths that you check, so another chart may use it too.
    - The value looks like a leftover: it is in the chart's own `values.yaml`, or the chart reads
      none of the keys next to it. A key that looks misspelt is still a warning.

    k8slint does not report a value that the chart reads once its feature is enabled. It also skips
    one that is under `global`, is reused through a YAML anchor, or may be read by a missing
    dependency or by another chart that gets the same file, and the values of a chart's tests.

    ## Example

    ```yaml
    # File: Chart.yaml
    {apiVersion: v2, name: web, version: 1.0.0}
    # File: values.yaml
    replicaCount: 1
    # File: values-production.yaml
    replicas: 6
    # File: templates/deployment.yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: {{ .Values.replicaCount }}
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - {name: web, image: web, resources: {requests: {cpu: 100m, memory: 64Mi}}}
    ```

    ## Fix

    Use the key that the chart reads. This changes the release, so check that you still want the
    value. If you do not, remove it.

    `--fix --unsafe-fixes` renames or moves the key if the chart reads exactly one similar key, and
    your file does not set that key yet. It keeps the edit only if the rendered manifests change.

    There is one exception. If the rendered manifests already have your value, the fix corrects a
    misspelt key or deletes a needless one, and checks that the manifests stay the same.

    ```diff
     # File: values-production.yaml
    -replicas: 6
    +replicaCount: 6
    ```

    ## References

    - https://helm.sh/docs/chart_template_guide/values_files/
    """
    # The engine creates this rule's findings, because they depend on other renders of the chart.
    return ()

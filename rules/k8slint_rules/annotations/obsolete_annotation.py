from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Severity, rule
from k8slint.controllers.node_autoscalers.annotations import (
    autoscaler_annotations,
    reader_of,
    why_ignored,
)


@rule("obsolete-annotation", Severity.WARNING)
def obsolete_annotation(cluster: Cluster) -> Iterator[Finding]:
    """Your version of the node autoscaler does not support an annotation.

    ## Why it matters

    An autoscaler ignores an annotation that it does not support, and gives no warning. Karpenter
    1.0 removed `do-not-evict` and `do-not-consolidate`. An annotation can also be too new:

    - A duration in `do-not-disrupt` needs Karpenter 1.12.
    - `safe-to-evict: "on-completion"` needs Cluster Autoscaler 1.36.
    - `safe-to-evict-local-volumes` needs Cluster Autoscaler 1.27, or an older release with the
      backport.

    ## Example

    ```yaml
    # k8slint --node-autoscaler karpenter
    apiVersion: batch/v1
    kind: Job
    metadata: {name: encode}
    spec:
      template:
        metadata:
          annotations:
            karpenter.sh/do-not-evict: "true"
        spec:
          restartPolicy: Never
          containers: [{name: encode, image: encode}]
    ```

    ## Fix

    Use the annotation that your version supports, or upgrade the autoscaler.

    ```diff
    -        karpenter.sh/do-not-evict: "true"
    +        karpenter.sh/do-not-disrupt: "true"
    ```

    ## References

    - https://karpenter.sh/v1.0/upgrading/v1-migration/
    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    """
    for annotation in autoscaler_annotations(cluster):
        if annotation.is_misspelt or not annotation.is_in_place or annotation.value == "false":
            continue
        reader = reader_of(cluster, annotation)
        problem = why_ignored(reader, annotation)
        siblings = annotation.place.object.get(*annotation.place.path[:-1])
        if problem is None or problem.successor in siblings:
            continue
        successor = problem.successor
        fix = None
        if successor:
            fix = Fix(f"rename it to `{successor}`", [Edit("rename", annotation.place, successor)])
        yield Finding(
            annotation.place,
            f"{reader} ignores this `{annotation.key.name}` on {annotation.place.subject}",
            label=problem.why,
            consequence="The annotation has no effect.",
            help=problem.fix_hint,
            fix=fix,
        )

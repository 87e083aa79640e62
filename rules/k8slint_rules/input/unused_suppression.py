from collections.abc import Iterable

from k8slint import Cluster, Finding, Severity, rule


@rule("unused-suppression", Severity.NOTE)
def unused_suppression(cluster: Cluster) -> Iterable[Finding]:
    """A suppression or baseline entry matches nothing.

    ## Why it matters

    It will hide the next real finding that happens to match. A mistyped rule name, a comment on
    the wrong line and an expired entry show up here too.

    Only what the run could see is judged. An entry in the configuration, or a comment in a
    Kustomize base, needs a run over the whole repository.

    ## Example

    ```yaml
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      # k8slint: ignore[pdb-blocks-eviction] moved by hand
      maxUnavailable: 1
      selector: {matchLabels: {app: web}}
    ```

    ## Fix

    Remove it. For a baseline, run `--write-baseline` again.

    ```diff
    -  # k8slint: ignore[pdb-blocks-eviction] moved by hand
       maxUnavailable: 1
    ```

    ## References

    - https://docs.astral.sh/ruff/rules/unused-noqa/
    """
    # No single target shows this. The engine reports under this name once all have been checked.
    return ()

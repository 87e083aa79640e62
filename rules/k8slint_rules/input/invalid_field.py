from collections.abc import Iterator

from k8slint import Cluster, Finding, Severity, rule
from k8slint.controllers.admission.checks import UNKNOWN_FIELD_EFFECT, FieldProblem, UnknownField
from k8slint.controllers.admission.pod_schema import AFFINITIES, PLACEMENT
from k8slint.controllers.admission.validation import Rejection, rejections
from k8slint.core.values import dotted
from k8slint_rules._edits import is_in_fixed_selector


@rule("invalid-field", Severity.ERROR, silences=["misplaced-field"], explored=True)
def invalid_field(cluster: Cluster) -> Iterator[Finding]:
    """A field has a type or value that the API server rejects.

    ## Why it matters

    The object cannot be applied. Until you fix the field, k8slint also cannot check anything that
    depends on it.

    This rule is not a full schema validator. It checks only:

    - The fields that other rules read, and all of an HPA's metrics and `behavior`.
    - The taints and requirements of a NodePool.
    - Affinity terms, tolerations and topology spread constraints, both in pods and in the custom
      resources of operators. The API server may accept such a resource, and then reject its pods.

    A placeholder such as `${REPLICAS}` is treated as an unknown value, and is not reported.

    ## Example

    ```yaml
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      maxUnavailable: "1"
      selector: {matchLabels: {app: web}}
    ```

    ## Fix

    Use the type or value that the finding asks for. In this example, a string is valid only if it
    is a percentage, so remove the quotes.

    ```diff
    -  maxUnavailable: "1"
    +  maxUnavailable: 1
    ```

    ## References

    - https://kubernetes.io/docs/reference/kubernetes-api/
    """
    for rejection in rejections(cluster):
        place = rejection.place
        field = dotted(place.path)
        is_wrong_field = isinstance(rejection.problem, FieldProblem)
        yield Finding(
            place,
            f"`{field}` of {place.subject} {rejection.problem}",
            consequence=_consequence(rejection),
            help=str(rejection.hint),
            key=field,
            fix=None if is_in_fixed_selector(cluster, place) else rejection.fix,
            mistake="wrong field" if is_wrong_field else "wrong value",
        )


def _consequence(rejection: Rejection) -> str:
    if isinstance(rejection.problem, UnknownField):
        return UNKNOWN_FIELD_EFFECT
    place = rejection.place
    # A CRD checks the types of these fields, but usually not their values.
    if "." in place.object.group and any(step in PLACEMENT | AFFINITIES for step in place.path):
        return "The API server rejects either the object or the pods that its controller creates."
    return "The API server rejects the object."

from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Place, Severity, rule
from k8slint.controllers.admission.checks import UNKNOWN_FIELD_EFFECT
from k8slint.controllers.admission.corrections import fix_from, move, renaming
from k8slint.controllers.admission.strays import Stray, strays
from k8slint.core.values import as_written, dotted
from k8slint.core.wording import listed
from k8slint.model.kinds import is_count
from k8slint_rules._edits import is_in_fixed_selector

_KEDA_SETTINGS = (
    *("minReplicaCount", "maxReplicaCount", "idleReplicaCount", "fallback"),
    *("cooldownPeriod", "initialCooldownPeriod", "pollingInterval"),
)
_IGNORED = "KEDA accepts any key in a trigger's `metadata`, but ignores this one."


@rule("misplaced-field", Severity.WARNING, explored=True)
def misplaced_field(cluster: Cluster) -> Iterator[Finding]:
    """A scaling, scheduling or disruption field is misspelt, or is where it has no effect.

    ## Why it matters

    A field that is indented too much or too little is unknown to the API server. Depending on the
    client, the API server either rejects the object, or drops the field and uses the default.
    Pods then run on any node, or a NodePool removes nodes that you meant to keep.

    For example, the rule reports:

    - `affinity` on a Deployment's `spec`, or `tolerations` in a container.
    - `matchExpressions` outside an affinity term, or `operator` in a taint.
    - `disruption` in the node template of a NodePool, or `taints` outside it.
    - `minAvailable` outside the `spec` of a PodDisruptionBudget, or `behaviour` in an HPA.
    - `replicas` next to the values of a HelmRelease or an Argo CD Application, instead of in them.
    - `tolerations` directly on the `spec` of a CloudNativePG or Strimzi resource.

    The `metadata` of a KEDA trigger accepts any key. If you indent `maxReplicaCount` too far, so
    that it is inside `metadata`, KEDA ignores it and uses the default of 100.

    The finding is a note if the correct place already has the same value. In other custom
    resources, only pod templates, affinities, tolerations and spread constraints are checked.

    ## Example

    ```yaml
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: web}
    spec:
      scaleTargetRef: {name: web}
      triggers:
        - type: kafka
          metadata:
            topic: orders
            maxReplicaCount: "12"
    ```

    ## Fix

    Move the field to the correct place, or correct its spelling. If a field has only one correct
    place, `--fix --unsafe-fixes` moves it there.

    ```diff
    -        maxReplicaCount: "12"
    +  maxReplicaCount: 12
    ```

    ## References

    - https://kubernetes.io/docs/reference/using-api/api-concepts/#field-validation
    - https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/
    - https://karpenter.sh/docs/concepts/nodepools/
    - https://keda.sh/docs/latest/reference/scaledobject-spec/
    - https://kubernetes.io/docs/tasks/run-application/horizontal-pod-autoscale/
    """
    for stray in strays(cluster):
        yield _finding(cluster, stray)
    for scaler in cluster.scalers:
        for trigger in scaler.object.at("spec", "triggers").mappings() if scaler.is_keda else ():
            for place, home, fix_hint in _ignored_metadata(trigger):
                yield Finding(
                    place,
                    _has_no_effect(place),
                    consequence=_IGNORED,
                    help=fix_hint,
                    causes=[(place,)],
                    fix=_moved_out(place, home),
                )


def _finding(cluster: Cluster, stray: Stray) -> Finding:
    place = stray.place
    message = _has_no_effect(place)
    fix_hint = str(stray.fix_hint)
    severity = None
    fix = fix_from(stray.fix_hint, place)
    home = stray.exact_home
    if stray.spellings:
        message = f"`{place.path[-1]}` is not a field of {place.subject}"
        fix_hint = "write " + listed((f"`{name}`" for name in stray.spellings), "or")
        fix = None if stray.spellings[1:] else renaming(stray.spellings[0]).fix_at(place)
    elif home and home.value == place.value:
        fix_hint = f"remove it, because `{dotted(home.path)}` already has the same value"
        severity = Severity.NOTE
        fix = Fix("remove the copy that has no effect", [Edit("remove", place)])
    elif home and home.value is not None:
        fix_hint = f"merge it into `{dotted(home.path)}`, or remove it"
    elif stray.homes:
        fix_hint = "move it to " + listed((f"`{dotted(path)}`" for path in stray.homes), "or", 3)
        fix = move(place, home, place.value) if home else None
    return Finding(
        place,
        message,
        consequence=stray.effect or UNKNOWN_FIELD_EFFECT,
        help=fix_hint,
        severity=severity,
        # `invalid-field` replaces this finding only if it asks for the missing parent of the field.
        causes=[stray.missing_parent or (place,)],
        fix=None if is_in_fixed_selector(cluster, place) else fix,
        mistake="wrong field" if cluster.workload_of(place.subject) else "other",
    )


def _has_no_effect(place: Place) -> str:
    where = f"under `{dotted(place.path[:-1])}`" if place.path[1:] else "at the top level"
    return f"`{place.path[-1]}` has no effect {where} of {place.subject}"


def _ignored_metadata(trigger: Place) -> Iterator[tuple[Place, Place, str]]:
    if trigger.value.get("type") in ("external", "external-push"):
        return  # KEDA passes this metadata to an external service, which may read any key.
    fix_hints = {name: f"move it to `spec.{name}`" for name in _KEDA_SETTINGS}
    if trigger.value.get("type") in ("cpu", "memory"):
        fix_hints["metricType"] = "move it out of `metadata`, next to the trigger's `type`"
    for name, fix_hint in fix_hints.items():
        if (place := trigger.at("metadata", name)).value is not None:
            home = trigger.at(name) if name == "metricType" else trigger.object.at("spec", name)
            yield place, home, fix_hint


def _moved_out(place: Place, home: Place) -> Fix | None:
    """Return a fix that moves a setting out of `metadata`, where numbers are written as text."""
    value = as_written(place.value)
    if is_count(value):
        return move(place, home, int(value))
    return move(place, home, value) if home.path[-1] == "metricType" else None

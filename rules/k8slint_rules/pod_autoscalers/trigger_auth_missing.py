from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Object, Place, Related, Scaler, Severity, rule
from k8slint.core.values import is_placeholder, text

_NAMESPACED = "TriggerAuthentication"
_CLUSTER_WIDE = "ClusterTriggerAuthentication"


@rule("trigger-auth-missing", Severity.WARNING, explored=True)
def trigger_auth_missing(cluster: Cluster) -> Iterator[Finding]:
    """A KEDA trigger's `authenticationRef` refers to the wrong kind or namespace.

    ## Why it matters

    KEDA looks for a TriggerAuthentication in the namespace of the ScaledObject or ScaledJob, unless
    the reference has `kind: ClusterTriggerAuthentication`. If KEDA finds nothing, it writes a log
    message and continues without credentials.

    The rule reports a reference only if an object with that name exists in another namespace, or
    has the other kind. If no object has that name, it may be deployed from somewhere else.

    ## Example

    ```yaml
    apiVersion: keda.sh/v1alpha1
    kind: ClusterTriggerAuthentication
    metadata: {name: broker}
    spec: {podIdentity: {provider: aws}}
    ---
    apiVersion: keda.sh/v1alpha1
    kind: ScaledObject
    metadata: {name: web}
    spec:
      scaleTargetRef: {name: web}
      triggers:
        - type: kafka
          metadata: {topic: orders}
          authenticationRef: {name: broker}
    ```

    ## Fix

    Set the correct `kind`, or create the TriggerAuthentication in the autoscaler's namespace.

    ```diff
    -      authenticationRef: {name: broker}
    +      authenticationRef: {name: broker, kind: ClusterTriggerAuthentication}
    ```

    ## References

    - https://keda.sh/docs/latest/concepts/authentication/
    """
    for scaler in (scaler for scaler in cluster.scalers if scaler.is_keda):
        for trigger in scaler.object.at("spec", "triggers").mappings():
            reference = trigger.at("authenticationRef")
            name = text(reference.at("name").value)
            kind = reference.at("kind").value or _NAMESPACED
            if not name or is_placeholder(name) or kind not in (_NAMESPACED, _CLUSTER_WIDE):
                continue
            found = {
                _NAMESPACED: cluster.find(scaler.object, "keda.sh", _NAMESPACED, name),
                _CLUSTER_WIDE: cluster.catalog.first_named(("keda.sh", _CLUSTER_WIDE), name),
            }
            if found.pop(kind) is None and not cluster.may_lack(scaler.object):
                yield from _near_miss(cluster, scaler, reference, kind, *found.values())


def _near_miss(
    cluster: Cluster, scaler: Scaler, reference: Place, kind: str, of_other_kind: Object | None
) -> Iterator[Finding]:
    name = reference.value["name"]
    elsewhere = cluster.catalog.named(("keda.sh", _NAMESPACED), name)
    if (match := of_other_kind or min(elsewhere, key=str, default=None)) is None:
        return
    fix = None
    if of_other_kind:
        label = f"the object with this name is a {match.kind}"
        fix_hint = f"write `kind: {match.kind}`"
        fix = Fix(
            "correct the kind",
            [Edit("set", reference.at("kind"), match.kind)],
            "the trigger starts to use those credentials",
        )
    elif kind == _CLUSTER_WIDE:
        label = f"the object with this name is a {_NAMESPACED} in the namespace `{match.namespace}`"
        fix_hint = f"change that object to a {_CLUSTER_WIDE}"
    else:
        label = f"the object with this name is in the namespace `{match.namespace}`"
        fix_hint = (
            f"create a {_NAMESPACED} in the namespace `{scaler.object.namespace}`, "
            f"or use a {_CLUSTER_WIDE}"
        )
    yield Finding(
        reference.at("name"),
        f"{scaler} cannot find the {kind} `{name}`",
        label=label,
        consequence="KEDA continues without credentials, so the trigger fails if it needs them.",
        help=fix_hint,
        related=[Related(match.at("metadata", "name"), f"{match.kind} {name}")],
        key=name,
        fix=fix,
        mistake="unknown name",
    )

from collections.abc import Iterator

from k8slint import Cluster, Edit, Finding, Fix, Place, Severity, rule
from k8slint.controllers.admission.corrections import QUOTING, writing
from k8slint.controllers.node_autoscalers.annotations import (
    AutoscalerAnnotation,
    autoscaler_annotations,
)
from k8slint.core.values import as_written, is_placeholder
from k8slint.core.wording import closest, listed
from k8slint.model import keys
from k8slint.model.kinds import is_count
from k8slint_rules._edits import moving

_SYNONYMS = {
    **dict.fromkeys(("yes", "y", "on", "1", "enabled"), "true"),
    **dict.fromkeys(("no", "n", "off", "0", "disabled"), "false"),
}
_KEDA_SWITCHES = tuple(
    f"autoscaling.keda.sh/{name}"
    for name in ("paused", "paused-scale-in", "paused-scale-out", "force-activation")
)


@rule("invalid-annotation", Severity.WARNING, silences=["invalid-field"])
def invalid_annotation(cluster: Cluster) -> Iterator[Finding]:
    """An autoscaler annotation has a misspelt key or an invalid value.

    ## Why it matters

    Autoscalers compare keys and values exactly, so a small mistake changes what an annotation does:

    - `"True"` and `"yes"` do not count as `"true"`.
    - Spaces in a list of volumes are part of the names, so `"a, b"` refers to a volume named
      `" b"`.
    - KEDA treats `paused: "no"` as true.

    Without quotes, `true` is a boolean. Annotations must be strings, so the API server rejects the
    object, and the finding is an error.

    ## Example

    ```yaml
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web}
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: true
        spec: {containers: [{name: web, image: web}]}
    ```

    ## Fix

    Use the exact key and value, and put the value in quotes.

    ```diff
    -        cluster-autoscaler.kubernetes.io/safe-to-evict: true
    +        cluster-autoscaler.kubernetes.io/safe-to-evict: "true"
    ```

    ## References

    - https://github.com/kubernetes/autoscaler/blob/master/cluster-autoscaler/FAQ.md
    - https://karpenter.sh/docs/concepts/disruption/
    """
    for annotation in autoscaler_annotations(cluster):
        is_string = type(annotation.place.value) is str
        if not is_string:
            yield _unquoted(annotation.place)
        if not annotation.key.matters_to(cluster.autoscaler):
            continue
        if annotation.is_misspelt:
            if not annotation.is_also_set_correctly:
                yield _misspelt(annotation)
        elif not annotation.is_in_place:
            continue
        elif annotation.key.name == keys.SAFE_VOLUMES:
            yield from _check_volume_list(annotation)
        elif is_string and not annotation.key.accepts(annotation.value, annotation.holder):
            yield _invalid_value(annotation)
    for autoscaler in cluster.scalers:
        if not autoscaler.is_keda:
            continue
        for key, value in autoscaler.object.annotations.items():
            if key.startswith("autoscaling.keda.sh/") and not is_placeholder(value):
                yield from _check_keda(
                    autoscaler.object.at("metadata", "annotations", key), key, value
                )


def _check_keda(place: Place, key: str, value: str) -> Iterator[Finding]:
    word = value.strip().lower()
    means_false = word in ("", "false") or _SYNONYMS.get(word) == "false"
    if type(place.value) is not str:
        yield _unquoted(place)
    elif key in _KEDA_SWITCHES and means_false and value not in ("false", "False", "FALSE", "0"):
        yield Finding(
            place,
            f'KEDA reads `{key}: "{value}"` on {place.subject} as true',
            consequence="KEDA treats every value that is not a valid boolean as true.",
            help='write "false", or remove the annotation',
            fix=Fix('write "false"', [Edit("set", place, "false")]) if word else None,
        )
    elif key == "autoscaling.keda.sh/paused-replicas" and not is_count(value):
        yield Finding(
            place,
            f'`{key}: "{value}"` on {place.subject} is not a number of replicas',
            consequence=(
                "KEDA pauses scaling while this annotation is present, even if its value is "
                "invalid."
            ),
            help='write a number such as "0", or remove the annotation',
        )


def _unquoted(place: Place) -> Finding:
    # A parsed number can differ from what the user typed. For example, YAML reads `010` as 8.
    hint = QUOTING
    if type(place.value) is bool or place.value in range(8):
        meant = as_written(place.value)
        hint = writing(meant, f'write "{meant}", with the quotes')
    return Finding(
        place,
        f"`{place.path[-1]}` on {place.subject} is not a string",
        consequence="The API server rejects the object.",
        help=hint.text,
        severity=Severity.ERROR,
        fix=hint.fix_at(place) if as_written(place.value) else None,
    )


def _misspelt(annotation: AutoscalerAnnotation) -> Finding:
    fix_hint = f"write `{annotation.key.name}`"
    fix = None
    if annotation.is_in_place:
        fix = Fix("correct the key", [Edit("rename", annotation.place, annotation.key.name)])
    elif annotation.holder in annotation.key.read_on:
        fix_hint += f" under {annotation.proper_field}"
        # A selector may depend on a label, so a label is never moved.
        if "labels" not in annotation.place.path:
            fix = moving(annotation.place, annotation.proper_places)
    return Finding(
        annotation.place,
        f"`{annotation.written_key}` on {annotation.place.subject} is misspelt",
        consequence="The autoscaler ignores a key that does not match exactly.",
        help=fix_hint,
        key=f"spelling of {annotation.key.name}",
        fix=fix,
    )


def _invalid_value(annotation: AutoscalerAnnotation) -> Finding:
    values = annotation.key.values or ()
    word = annotation.value.strip().strip("\"'").lower()
    meant = _SYNONYMS.get(word) or closest(word, values, cutoff=0.75)
    choices = [f'"{value}"' for value in values]
    if annotation.key.takes_duration and annotation.holder == "pod":
        choices.append('a duration such as "30m"')
    is_clear = meant in values
    written = f'{annotation.key.name}: "{annotation.value}"'
    return Finding(
        annotation.place,
        f"`{written}` on {annotation.place.subject} has an invalid value",
        consequence="The autoscaler ignores the annotation.",
        help=f'write "{meant}"' if is_clear else f"write {listed(choices, 'or')}",
        fix=Fix(f'write "{meant}"', [Edit("set", annotation.place, meant)]) if is_clear else None,
    )


def _check_volume_list(annotation: AutoscalerAnnotation) -> Iterator[Finding]:
    if annotation.pod is None or is_placeholder(annotation.value):
        return
    names = [name for name in annotation.value.split(",") if name.strip()]
    trimmed = [name.strip() for name in names]
    subject = f"`safe-to-evict-local-volumes` on {annotation.place.subject}"
    if spaced := [name for name in names if name != name.strip()]:
        yield Finding(
            annotation.place,
            f'{subject} names "{spaced[0]}", with a space',
            consequence=(
                "Cluster Autoscaler treats the space as part of the name, so the name matches no "
                "volume."
            ),
            help=f'write "{",".join(trimmed)}"',
            fix=Fix(
                "remove the spaces from the list",
                [Edit("set", annotation.place, ",".join(trimmed))],
            ),
        )
    elif unknown := [name for name in names if not annotation.pod.may_have_volume(name)]:
        local = [
            volume.name for volume in annotation.pod.local_volumes() if volume.name not in names
        ]
        absent = listed(f"`{name}`" for name in unknown)
        kept = [name for name in names if name not in unknown]
        if likely := closest(unknown[0], local):
            fix_hint = f"write `{likely}`"
            corrected = [likely if name == unknown[0] else name for name in names]
            risk = f"the data in `{likely}` is lost when a pod is evicted"
        elif local:
            corrected = [*kept, *local]
            fix_hint = f'write "{",".join(corrected)}"'
            risk = "the data in these volumes is lost when a pod is evicted"
        else:
            corrected = kept
            fix_hint = f"remove {absent} from the list"
            risk = "if a webhook adds a volume with that name, the volume then blocks scale-down"
        edit = Edit("set" if corrected else "remove", annotation.place, ",".join(corrected))
        yield Finding(
            annotation.place,
            f"{subject} names {absent}, which the pods do not have",
            consequence="A volume counts as safe to evict only if the list has its exact name.",
            help=fix_hint,
            fix=Fix(fix_hint, [edit], risk),
        )

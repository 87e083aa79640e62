from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from k8slint import Cluster, Edit, Finding, Fix, Object, Place, Related, Severity, rule
from k8slint.core.values import KeyPath, dotted
from k8slint.model.reading import is_read


@rule("duplicate-key", Severity.WARNING, explored=True)
def duplicate_key(cluster: Cluster) -> Iterator[Finding]:
    """A key is written twice, or two objects have no `---` between them.

    ## Why it matters

    If a key is repeated, kubectl uses the last value without a warning, and does not merge repeated
    mappings. Kustomize rejects the file. The rule reports repeated keys only in the kinds that
    k8slint's other rules check, such as workloads and autoscalers. If the values are the same, the
    finding is a note, unless Flux deploys the object. Flux passes it through Kustomize.

    Two objects with no `---` between them are read as one object with repeated keys, so only one of
    them is applied. That finding is an error.

    ## Example

    ```yaml
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: web}
    spec:
      maxUnavailable: 1
      selector: {matchLabels: {app: web}}
      maxUnavailable: 25%
    ```

    ## Fix

    Remove the repeated key, or put a `---` line between the objects. In a plain manifest, `--fix`
    removes a repeated key if its values are the same, and `--fix --unsafe-fixes` adds the `---`.
    In a chart, `--fix --unsafe-fixes` removes an entry from your values if the template already
    writes the same key and value, as often happens with labels.

    ```diff
    -  maxUnavailable: 1
    ```

    ## References

    - https://yaml.org/spec/1.2.2/#nodes
    """
    for obj in cluster.catalog.parsed:
        # A renderer's output does not show which of its inputs repeats a key.
        is_plain = obj.document.file.origin is None
        risk = "the object that was ignored is then applied too"
        edits = [Edit("separate", obj.at())]
        separate = Fix("add `---`", edits, risk, changes="any field") if is_plain else None
        if obj.dropped_at is not None:
            yield Finding(
                obj.at(),
                f"the content after {obj} is never applied: there is no `---` between them",
                consequence=(
                    "kubectl reads only one document between two `---` lines, and ignores the "
                    "rest without a warning."
                ),
                help="put a `---` line after this object",
                severity=Severity.ERROR,
                fix=separate,
            )
        if ("kind",) in obj.repeated_keys and ("metadata",) in obj.repeated_keys:
            yield Finding(
                obj.at("kind"),
                f"{obj} overwrites the object before it: there is no `---` between them",
                consequence="kubectl applies only the last object, and gives no warning.",
                help="put a `---` line before this object",
                related=[Related(replace(obj.at("kind"), written=0), "this object is not applied")],
                severity=Severity.ERROR,
                key="separator",
                fix=separate,
                mistake="repeated key",
            )
        elif obj.repeated_keys and is_read(cluster, obj):
            for path, repeats in Counter(obj.repeated_keys).items():
                place = obj.at(*path)
                times = "twice" if repeats == 1 else f"{repeats + 1} times"
                severity, consequence = _effect(cluster, obj, path)
                yield Finding(
                    place,
                    f"{obj} sets `{dotted(path)}` {times}",
                    label="this value is used",
                    consequence=consequence,
                    severity=severity,
                    help="keep only one of the values",
                    related=[Related(replace(place, written=0), "this value is ignored")],
                    key=dotted(path),
                    fix=None if path in obj.conflicting_keys else _removal(place, repeats),
                    mistake="repeated key",
                )


def _removal(place: Place, repeats: int) -> Fix | None:
    """Return the fix for a key that has the same value each time."""
    edits = [Edit("deduplicate", place)] * repeats
    origin = place.object.document.file.origin
    if origin is None:
        return Fix("remove the repeated key", edits)
    risk = "a later version of the chart may set the field differently"
    title = "remove the Helm value, as the chart already sets the field"
    return Fix(title, edits, risk) if origin.release_name else None


def _effect(cluster: Cluster, obj: Object, path: KeyPath) -> tuple[Severity, str]:
    """Return the severity and the consequence of a repeated key."""
    if path in obj.conflicting_keys:
        return Severity.WARNING, (
            "kubectl ignores the earlier value without a warning, and Kustomize rejects the file."
        )
    deployer = cluster.owner_of(obj).deployer
    if deployer and deployer.group.endswith(".toolkit.fluxcd.io"):
        return Severity.WARNING, (
            "The values are the same, but Flux passes the object through Kustomize, "
            "which rejects a repeated key."
        )
    return Severity.NOTE, (
        "This is a note, because the values are the same, so nothing is lost. "
        "Kustomize would still reject the file."
    )

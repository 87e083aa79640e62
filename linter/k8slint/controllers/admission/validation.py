"""Finds what the API server rejects: invalid fields, and fields that contradict each other."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.controllers.admission.checks import Check
from k8slint.controllers.admission.corrections import Hint, fix_from, writing
from k8slint.controllers.admission.custom_resources import placement_fields
from k8slint.controllers.admission.misnamed import misnamed
from k8slint.controllers.admission.schemas import checks_of
from k8slint.core.findings import Fix
from k8slint.core.objects import Object, Place
from k8slint.core.selectors import Requirement
from k8slint.model.caching import cached
from k8slint.model.cluster import Cluster
from k8slint.model.scalers import HPA, Scaler, written_metrics
from k8slint.model.selection import unmet_requirements
from k8slint.model.workloads import Workload


class Rejection(NamedTuple):
    place: Place
    # Continues a sentence that starts with the field's name.
    problem: str
    hint: Hint

    @property
    def fix(self) -> Fix | None:
        return fix_from(self.hint, self.place)


def rejections(cluster: Cluster) -> Iterator[Rejection]:
    """Yield every rejection. Objects from a cluster have none, because they were accepted."""
    for place, check in placement_fields(cluster):
        yield from rejections_at(place, check)
    for obj in cluster.catalog.parsed:
        if obj.live:
            continue
        if indented := next((key for key in obj.data if key[:1] == "\xa0"), None):
            problem = "is indented with no-break spaces"
            yield Rejection(obj.at(indented), problem, "use ordinary spaces")
        for place, check in checks_of(cluster, obj):
            yield from rejections_at(place, check)
    for obj, field, correct in misnamed(cluster):
        problem = f"is wrong: `{obj.get('apiVersion')}` has no kind `{obj.kind}`"
        yield Rejection(obj.at(field), problem, writing(correct, f"write `{correct}`"))
    for workload in cluster.workloads:
        if missed := missed_requirements(cluster, workload):
            problem = f"requires `{missed[0]}`, which the pod template's labels do not match"
            fix_hint = "change the pod template's labels to match the selector"
            yield Rejection(workload.selector_at, problem, fix_hint)
    for scaler in cluster.scalers:
        yield from bound_rejections(scaler)


def rejections_at(place: Place, check: Check) -> list[Rejection]:
    faults = check(place.value) or ()
    return [Rejection(place.at(*path), problem, hint) for path, problem, hint in faults]


@cached
def missed_requirements(cluster: Cluster, workload: Workload) -> list[Requirement]:
    """Return the requirements of a workload's selector that its pod template does not meet."""
    if not workload.selector or workload.object.live:
        return []
    template = workload.templates[0]
    written = template.metadata_at("labels").value
    if not template.set.whole_metadata or type(written) not in (dict, type(None)):
        return []
    # The API server uses the labels as written, without those that controllers add later.
    labels = {key: template.labels[key] for key in written or () if key in template.labels}
    return unmet_requirements(workload.selector, labels)


def bound_rejections(scaler: Scaler) -> Iterator[Rejection]:
    """Yield the API server's rejections of an HPA's `minReplicas` and `maxReplicas`."""
    obj = scaler.object
    minimum = scaler.minimum
    maximum = scaler.maximum
    if obj.group_kind != HPA or obj.live or type(obj.get("spec")) is not dict:
        return
    if obj.spec.get("maxReplicas") is None:
        yield Rejection(scaler.maximum_at, "is required", "add `maxReplicas`")
    elif maximum is not None and maximum < 1:
        yield Rejection(
            scaler.maximum_at, f"is {maximum}, but must be at least 1", "write 1 or more"
        )
    elif minimum is not None and maximum is not None and minimum > maximum:
        problem = f"is {minimum}, above `maxReplicas` of {maximum}"
        yield Rejection(scaler.minimum_at, problem, "lower it, or raise `maxReplicas`")
    if minimum is not None and minimum < 1 and not (minimum == 0 and _can_scale_from_zero(obj)):
        fix_hint = (
            "write 1 or more; scaling to zero needs an Object or External metric, "
            "and the `HPAScaleToZero` feature gate"
        )
        yield Rejection(scaler.minimum_at, f"is {minimum}, but must be at least 1", fix_hint)


def _can_scale_from_zero(hpa: Object) -> bool:
    """Return whether an HPA has a metric that can be read while no pod runs."""
    types = [metric.get("type") for _, metric in written_metrics(hpa)]
    return "External" in types or "Object" in types

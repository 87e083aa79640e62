"""Decides whether a Job tries again after one of its pods is evicted."""

from k8slint.core.objects import Object, Place
from k8slint.core.values import integer, is_placeholder
from k8slint.model.kinds import CRON_JOB

_DEFAULT_BACKOFF_LIMIT = 6


def job_template(obj: Object) -> Place:
    """Return a CronJob's template for its Jobs, or any other object itself."""
    return obj.at("spec", "jobTemplate") if obj.group_kind == CRON_JOB else obj.at()


def job_spec(obj: Object) -> Place:
    """Return the spec of a Job, or of the Jobs that a CronJob creates."""
    return job_template(obj).at("spec")


def _disruption_rule(spec: Place) -> Place | None:
    """Return the first rule of a `podFailurePolicy` that matches an evicted pod's condition."""
    matching = (
        rule
        for rule in spec.at("podFailurePolicy", "rules").mappings()
        for condition in rule.at("onPodConditions").mappings()
        if condition.value.get("type") == "DisruptionTarget"
        and condition.value.get("status") in (None, "True")
    )
    return next(matching, None)


def ignores_disruption(spec: Place) -> bool:
    """Return whether an eviction does not count, or may not count, as a failure of the Job."""
    rule = _disruption_rule(spec)
    is_ignored = rule is not None and rule.value.get("action") == "Ignore"
    return is_ignored or is_placeholder(spec.at("podFailurePolicy").value)


def why_not_retried(obj: Object) -> tuple[Place, str] | None:
    """Return the field that makes one eviction fail a Job or one of its indexes, and why."""
    spec = job_spec(obj)
    if ignores_disruption(spec):
        return None
    if (rule := _disruption_rule(spec)) and (action := rule.value.get("action")) in (
        "FailJob",
        "FailIndex",
    ):
        return rule.at("action"), f"its `podFailurePolicy` says `{action}`"
    limit, per_index = spec.at("backoffLimit"), spec.at("backoffLimitPerIndex")
    for place in (limit, per_index):
        if integer(place.value) == 0:
            return place, f"`{place.path[-1]}` is 0"
    retries = integer(limit.value, _DEFAULT_BACKOFF_LIMIT if per_index.value is None else None)
    if retries and (integer(obj.get("status", "failed")) or 0) >= retries:
        return limit, "it has used all the retries that `backoffLimit` allows"
    return None

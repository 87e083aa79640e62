"""Finds the reasons why LimitRanges and ResourceQuotas reject the pods of a template."""

from collections.abc import Iterator
from fractions import Fraction
from functools import partial
from typing import NamedTuple

from k8slint.controllers.admission.amounts import describe_amount
from k8slint.core.objects import Object, Place
from k8slint.core.units import Requests, quantity, written_amount
from k8slint.core.values import Fields, entries, is_placeholder, mapping, sequence, text
from k8slint.core.wording import listed, plural
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod
from k8slint.model.resources import (
    Container,
    containers_of,
    limit_ranges_of,
    limits_of,
    range_defaults,
    requests_of,
)

_QUOTA = ("", "ResourceQuota")
_COMPUTE = ("cpu", "memory")
_STANDARD = (*_COMPUTE, "ephemeral-storage")


class QuotaRefusal(NamedTuple):
    """A reason why the API server rejects the pods of a template."""

    place: Place
    # A clause that follows "the API server rejects pods of WORKLOAD:".
    why: str
    fix_hint: str
    # The field of the LimitRange or the quota.
    bound: Place
    # Identifies the finding in baselines, so it must never be reworded.
    key: str
    # False if only some pods are rejected, or if an object outside the input may fix the problem.
    is_total: bool = True


def quota_refusals(cluster: Cluster, pod: Pod) -> Iterator[QuotaRefusal]:
    ranges = limit_ranges_of(cluster, pod.subject)
    quotas = cluster.catalog.by_home(_QUOTA).together(cluster.catalog.home(pod.subject))
    if not (ranges or quotas):
        return
    if not all(cluster.together(pod.subject, limit_range) for limit_range in ranges):
        return
    if cluster.has_active_vpa(pod.subject):
        return
    for entry in (
        entry for limit_range in ranges for entry in limit_range.at("spec", "limits").mappings()
    ):
        if entry.value.get("type") == "Container":
            for container in containers_of(cluster, pod):
                yield from _container_refusals(entry, container)
        elif entry.value.get("type") == "Pod" and not pod.sidecar:
            amounts = requests_of(cluster, pod), limits_of(cluster, pod)
            yield from _out_of_bounds(entry, "its pod", pod.at("containers"), *amounts)
    for quota in quotas:
        if _applies_to(cluster, quota, pod):
            yield from _missing_amounts(cluster, quota, pod)
            yield from _over_quota(cluster, quota, pod)


def _container_refusals(entry: Place, container: Container) -> Iterator[QuotaRefusal]:
    subject = f"container `{container.name}`"
    resources = container.place.at("resources")
    for resource, default in range_defaults(entry.value)[1].items():
        request = container.requests.get(resource)
        limit = container.limits.get(resource)
        is_defaulted = limit == default and resources.at("limits", resource).value is None
        if request and limit and request > limit and is_defaulted:
            field = "default" if entry.at("default", resource).value is not None else "max"
            yield QuotaRefusal(
                resources.at("requests", resource),
                f"{subject} requests {describe_amount(resource, request)}, "
                f"above the default limit of {written_amount(resource, limit)}",
                f"request less, or set `resources.limits.{resource}` on this container",
                entry.at(field, resource),
                key=f"{subject} {resource}",
            )
            return
    yield from _out_of_bounds(entry, subject, resources, container.requests, container.limits)


def _out_of_bounds(
    entry: Place, subject: str, place: Place, requests: Requests, limits: Requests
) -> Iterator[QuotaRefusal]:
    for field in ("min", "max", "maxLimitRequestRatio"):
        for resource, written in mapping(entry.value.get(field)).items():
            bound = quantity(written)
            request = requests.get(resource, Fraction())
            limit = limits.get(resource, Fraction())
            if bound is None or request is None or limit is None:
                continue
            if violation := _violation(field, resource, bound, request, limit):
                section, why = violation
                fix_hint = f"change its `resources.{section}`, or the LimitRange's `{field}`"
                bound_at = entry.at(field, resource)
                key = f"{subject} {resource} {field}"
                at = place.at(section, resource)
                yield QuotaRefusal(at, f"{subject} {why}", fix_hint, bound_at, key)


def _violation(
    field: str, resource: str, bound: Fraction, request: Fraction, limit: Fraction
) -> tuple[str, str] | None:
    """Return the section of `resources` that violates a LimitRange field, and a description.

    An amount of 0 means that the request or limit is not set.
    """
    shown = partial(written_amount, resource)
    if field == "min":
        why = f"requests {describe_amount(resource, request)}, below the minimum of {shown(bound)}"
        return ("requests", why) if request < bound else None
    if not limit:
        return "limits", f"has no {resource} limit, which the LimitRange's `{field}` requires"
    if field == "max":
        section, amount = ("limits", limit) if limit >= request else ("requests", request)
        why = f"has {resource} {section} of {shown(amount)}, above the maximum of {shown(bound)}"
        return (section, why) if amount > bound else None
    why = (
        f"has a {resource} limit of {shown(limit)}, "
        f"more than {float(bound):g} times its request of {shown(request)}"
    )
    return ("limits", why) if limit > request * bound else None


def _applies_to(cluster: Cluster, quota: Object, pod: Pod) -> bool:
    """Return whether a pod certainly matches all the scopes of a quota."""
    scopes = quota.spec.get("scopes")
    selector = quota.spec.get("scopeSelector")
    expressions = [
        *({"scopeName": name, "operator": "Exists"} for name in sequence(scopes)),
        *(expression for _, expression in entries(mapping(selector).get("matchExpressions"))),
    ]
    is_known = not is_placeholder(scopes) and not is_placeholder(selector)
    return is_known and all(_is_in_scope(cluster, pod, expression) for expression in expressions)


def _is_in_scope(cluster: Cluster, pod: Pod, expression: Fields) -> bool:
    scope = text(expression.get("scopeName"))
    operator = expression.get("operator")
    if scope in ("Terminating", "NotTerminating"):
        return (pod.spec.get("activeDeadlineSeconds") is not None) == (scope == "Terminating")
    if scope in ("BestEffort", "NotBestEffort"):
        sections = (requests_of(cluster, pod), limits_of(cluster, pod))
        has_any = pod.sidecar is not None or any(
            amounts.get(name, 0) != 0 for amounts in sections for name in _COMPUTE
        )
        return has_any == (scope == "NotBestEffort")
    # A pod without a `priorityClassName` may get the default PriorityClass.
    name = text(pod.spec.get("priorityClassName"))
    if scope != "PriorityClass" or not name or is_placeholder(name):
        return False
    is_listed = name in sequence(expression.get("values"))
    return operator in ("Exists", "In" if is_listed else "NotIn")


def _quota_entries(quota: Object) -> Iterator[tuple[Place, str, str]]:
    """Yield each entry of a quota, with the section of `resources` and the resource it counts.

    An extended resource, such as a GPU, is counted only if its entry starts with `requests.`.
    """
    for key in mapping(quota.spec.get("hard")):
        place = quota.at("spec", "hard", key)
        section, _, resource = key.partition(".")
        if key in ("pods", "count/pods"):
            yield place, "requests", "pods"
        elif key in _STANDARD or key.startswith("hugepages-"):
            yield place, "requests", key
        elif section == "requests" or (section == "limits" and resource in _STANDARD):
            yield place, section, resource


def _missing_amounts(cluster: Cluster, quota: Object, pod: Pod) -> Iterator[QuotaRefusal]:
    if pod.spec.get("resources") or cluster.may_lack(pod.subject):
        return
    for container in containers_of(cluster, pod):
        missing = {
            f"`{section}.{resource}`": place
            for place, section, resource in _quota_entries(quota)
            if resource in _COMPUTE
            and resource not in (container.requests if section == "requests" else container.limits)
        }
        if missing:
            yield QuotaRefusal(
                container.place.at("resources"),
                f"container `{container.name}` does not set {listed(missing, 'or')}, "
                f"which {quota} requires",
                f"set {listed(missing)} under its `resources`, or add a LimitRange with defaults",
                next(iter(missing.values())),
                key=f"{container.name} under {quota.name}",
                is_total=False,
            )


def _over_quota(cluster: Cluster, quota: Object, pod: Pod) -> Iterator[QuotaRefusal]:
    amounts = {
        "requests": {**requests_of(cluster, pod), "pods": Fraction(1)},
        "limits": limits_of(cluster, pod),
    }
    replicas_at = cluster.highest_at(pod)
    # A quota only slows a Job down, and nobody expects to reach KEDA's default maximum.
    counts_replicas = pod.is_long_running and replicas_at.value is not None
    replicas = cluster.size(pod).highest if counts_replicas else 1
    exceeded = []
    for place, section, resource in _quota_entries(quota):
        hard = quantity(place.value)
        amount = amounts[section].get(resource)
        if hard is not None and amount and amount * max(replicas, 1) > hard:
            exceeded.append((int(hard // amount), place, resource, amount, hard))
    if not exceeded:
        return
    admitted, place, resource, amount, hard = min(exceeded, key=lambda entry: entry[0])
    name = place.path[-1]
    shown = partial(written_amount, resource)
    limit = f"{quota} limits `{name}` to {shown(hard)}"
    if admitted == 0:
        why = f"{limit}, but a single pod needs {shown(amount)}"
        fix_hint = "reduce the pod's resources, or raise the quota"
        yield QuotaRefusal(pod.at("containers"), why, fix_hint, place, quota.name)
    else:
        why = f"{limit}, which is enough for {admitted} of the {replicas} pods"
        fix_hint = (
            f"raise the quota to {shown(amount * replicas)}, "
            f"or run at most {plural(admitted, 'pod')}"
        )
        yield QuotaRefusal(replicas_at, why, fix_hint, place, quota.name, is_total=False)

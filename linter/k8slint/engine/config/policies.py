"""Turns the configuration's policies, which are written as JSON Schema, into rules."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any

from k8slint.core.findings import SEVERITIES, Finding, Rule
from k8slint.core.objects import Object, Place
from k8slint.core.values import REDACTED, dotted, is_placeholder, mapping, merged
from k8slint.core.wording import listed
from k8slint.core.yaml_text import block
from k8slint.engine.config.extending import in_its_file
from k8slint.engine.config.keywords import schema_mistakes
from k8slint.engine.config.kinds import names_kind
from k8slint.engine.config.patterns import bounded_keywords
from k8slint.engine.config.schemas import Violation, refuse, validator_of, violations
from k8slint.engine.plugins.hooks import RULE_NAME
from k8slint.engine.plugins.registry import BUILT_IN, Registry
from k8slint.inputs.syntax.secrets import scalars_of
from k8slint.model.cluster import Cluster
from k8slint.model.pods import Pod
from k8slint.model.scales import CRD

_SECRET = ("", "Secret")


def with_policies(registry: Registry, configuration: Place) -> Registry:
    """Add the configuration's policies. A policy replaces a built-in rule of its name."""
    taken = {name for name, plugin in registry.plugin_of.items() if plugin != BUILT_IN}
    rules = {rule.name: rule for rule in _policies(configuration, taken)}
    return registry._replace(
        rules={**registry.rules, **rules},
        plugin_of={**registry.plugin_of, **dict.fromkeys(rules, "policies")},
        notices=[
            f"The policy {name} replaces the built-in rule of that name. "
            "Rename the policy to run both."
            for name in rules
            if name in registry.rules
        ],
    )


def _policies(configuration: Place, taken: set[str]) -> Iterator[Rule]:
    for entry in map(in_its_file, configuration.at("policies").mappings()):
        fields = entry.value
        name = fields["name"]
        name_at = entry.at("name")
        if not RULE_NAME.fullmatch(name):
            refuse([Violation(name_at, "must be lower-case words joined by hyphens")])
        if name in taken:
            refuse([Violation(name_at, "is the name of another policy or of a plugin's rule")])
        taken.add(name)
        refuse(schema_mistakes(entry.at("schema")))
        yield Rule(
            name=name,
            severity=SEVERITIES[fields.get("severity", "warning")],
            documentation=_documentation(entry),
            check=partial(_check, fields, _validators(fields["schema"])),
            reads=[CRD] if any(names_kind(kind, CRD) for kind in fields.get("kinds", ())) else [],
        )


def _documentation(entry: Place) -> str:
    fields = entry.value
    summary = " ".join(fields.get("message", "a custom policy").split())
    subject = ", ".join(fields.get("kinds", ())) or "workload"
    part = "The pod template of every" if fields.get("applies-to") == "pod-template" else "Every"
    schema = "\n".join(block({"schema": fields["schema"]}))
    fix_hint = f"\n\n## Fix\n\n{fields['help']}" if "help" in fields else ""
    return (
        f"{summary}\n\nThis policy is defined in the configuration. "
        f"{part} {subject} must match this schema."
        f"\n\n```yaml\n{schema}\n```{fix_hint}"
    )


def _validators(schema: Any) -> list[Any]:
    """Return two validators. The first accepts every unknown value, and the second rejects it."""
    from jsonschema import ValidationError, validators

    dialect = type(validator_of(schema))
    keywords = bounded_keywords(dialect.VALIDATORS, schema)
    if type(schema) is dict:
        # `$schema` would make jsonschema switch back to the draft's own checks.
        schema = {key: value for key, value in schema.items() if key != "$schema"}

    def check_known(check: Any, accepts_unknown: bool, *arguments: Any) -> Any:
        _validator, _argument, value, _subschema = arguments
        if is_placeholder(value):
            return () if accepts_unknown else [ValidationError("its value is not known")]
        return check(*arguments)

    def validator(accepts_unknown: bool) -> Any:
        checks = {name: partial(check_known, keywords[name], accepts_unknown) for name in keywords}
        return validator_of(schema, validators.extend(dialect, checks))  # type: ignore[no-untyped-call]

    return [validator(accepts_unknown=True), validator(accepts_unknown=False)]


def _certain_violations(validators: list[Any], place: Place, *readings: Any) -> list[Violation]:
    """Return the violations that all `readings` of an object have, whatever its unknown values."""
    found = violations(validators[0], place, readings[0])
    if not found:
        return []
    for validator, value in list(product(validators, readings))[1:]:
        paths = {violation.place.path for violation in violations(validator, place, value)}
        found = [
            violation
            for violation in found
            if any(violation.place.path[: len(path)] == path for path in paths)
        ]
    return found


def _check(fields: Any, validators: list[Any], cluster: Cluster) -> Iterator[Finding]:
    for obj in _objects_to_check(fields.get("kinds"), cluster):
        if fields.get("applies-to") != "pod-template":
            found = _certain_violations(validators, obj.at(), obj.data)
        else:
            workload = cluster.workload_of(obj)
            pods = workload.templates if workload else ()
            found = [
                violation for pod in pods for violation in _template_violations(validators, pod)
            ]
        problems: dict[Place, dict[str, None]] = {}
        for violation in found:
            problems.setdefault(violation.place, {})[violation.problem] = None
        for place, messages in problems.items():
            violation = Violation(place, listed(messages))
            yield Finding(
                place,
                f"{obj}: {fields.get('message', violation)}",
                label=str(violation) if "message" in fields else "",
                help=fields.get("help", ""),
                key=dotted(place.path),
            )


def unchecked_secrets(configuration: Place, clusters: Sequence[Cluster]) -> Iterator[str]:
    """Yield a notice for each policy whose result depends on the values of a rendered Secret."""
    for fields in (entry.value for entry in configuration.at("policies").mappings()):
        if not any(names_kind(name, _SECRET) for name in fields.get("kinds", ())):
            continue
        validators = _validators(fields["schema"])
        secrets = (obj for cluster in clusters for obj in cluster.objects(*_SECRET))
        unchecked = {str(obj) for obj in secrets if _depends_on_masked_values(validators, obj)}
        if unchecked:
            yield (
                f"Policy {fields['name']} could not check the values of {listed(sorted(unchecked))}"
                ", because k8slint discards the values of rendered Secrets."
            )


def _depends_on_masked_values(validators: list[Any], secret: Object) -> bool:
    if REDACTED not in scalars_of(secret.data):
        return False
    lenient, strict = (set(violations(one, secret.at(), secret.data)) for one in validators)
    return lenient != strict


def _objects_to_check(names: list[str] | None, cluster: Cluster) -> Iterator[Object]:
    if not names:
        yield from (workload.object for workload in cluster.workloads)
        return
    for group, kind in cluster.catalog.kinds:
        if any(names_kind(name, (group, kind)) for name in names):
            yield from cluster.objects(group, kind)


def _template_violations(validators: list[Any], pod: Pod) -> Iterator[Violation]:
    """Yield the violations in a pod template.

    Operators may keep a pod's metadata and spec in separate fields, so the template is assembled
    first, and each violation is then mapped back to its field.
    """
    spec = pod.set.spec
    metadata_places = pod.set.metadata
    metadata = reduce(merged, (mapping(place.value) for place in metadata_places), dict[str, Any]())
    if len(metadata_places) == 1 and is_placeholder(metadata_places[0].value):
        metadata = metadata_places[0].value
    written = {"metadata": metadata, "spec": (spec and spec.value) or {}}
    # Labels and annotations that a controller adds can satisfy a policy. They are never reported,
    # because the user cannot edit them.
    added = {"labels": dict(pod.labels), "annotations": dict(pod.annotations)}
    at_runtime = merged(
        written, {"metadata": {key: value for key, value in added.items() if value}}
    )
    for violation in _certain_violations(validators, pod.subject.at(), at_runtime, written):
        part, *rest = violation.place.path or ("",)
        is_absent = violation.problem == "is required"
        if part == "metadata" and metadata_places and (pod.set.whole_metadata or not is_absent):
            with_field = [
                place for place in metadata_places if place.at(*rest).value is not None
            ] or metadata_places
            yield Violation(with_field[-1].at(*rest), violation.problem)
        elif part != "metadata" and spec and (pod.set.whole_spec or not is_absent):
            yield Violation(spec.at(*rest), violation.problem)

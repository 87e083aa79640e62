"""Finds the objects that contain or install other objects, which k8slint does not check."""

from collections.abc import Iterable, Iterator
from typing import Any

from k8slint.core.objects import Object, group_of
from k8slint.core.values import mapping, sequence
from k8slint.inputs.syntax.locations import path_of
from k8slint.inputs.syntax.manifests import Manifest
from k8slint.inputs.targets.signs import SHORT_LIVED, CheckedKinds, Sign

# An object of these kinds installs a chart or a package that k8slint does not follow.
_INSTALLERS = frozenset(
    {
        ("addons.cluster.x-k8s.io", "HelmChartProxy"),
        ("fleet.cattle.io", "HelmOp"),
        ("helm.cattle.io", "HelmChart"),
        ("helm.crossplane.io", "Release"),
        ("helm.fluxcd.io", "HelmRelease"),
        ("helm.m.crossplane.io", "Release"),
        ("kappctrl.k14s.io", "App"),
        ("packaging.carvel.dev", "PackageInstall"),
    }
)
# An object of these API groups applies the objects that it contains. Others may only describe them.
_WRAPPER_GROUPS = ("crossplane.io", "hive.openshift.io", "open-cluster-management.io")


def nested_objects(
    manifests: Iterable[Manifest], kinds: CheckedKinds
) -> Iterator[tuple[str, Sign]]:
    """Yield the file and the sign of each object that contains or installs other objects."""
    for obj in _possible_wrappers(manifests, kinds):
        if obj.group_kind in _INSTALLERS:
            reason = (
                f"{obj} installs a chart or package, and k8slint cannot render those of this kind"
            )
            sign = Sign(reason, True, "unsupported")
        elif obj.group == "skaffold" and "remoteChart" in obj.document.text:
            sign = Sign("it installs a remote chart with Skaffold", False, "unsupported")
        elif kind := _nested_kind(obj.data, kinds, is_top=True):
            reason = f"{obj} contains a nested {kind}, which k8slint does not check"
            sign = Sign(reason, obj.group.endswith(_WRAPPER_GROUPS), "unsupported")
        else:
            continue
        yield path_of(obj.at()), sign


def _possible_wrappers(manifests: Iterable[Manifest], kinds: CheckedKinds) -> Iterator[Object]:
    for manifest in manifests:
        for obj in manifest.objects:
            if obj.group_kind not in kinds.all and not obj.live:
                yield obj
        for unread in manifest.unread:
            has_kind = kinds.defined_in(unread.span.text)
            if unread.group_kind in (*_INSTALLERS, ("skaffold", "Config")) or (
                has_kind and unread.group_kind not in kinds.all
            ):
                yield from (obj for obj in unread.read() if not obj.live)


def _nested_kind(value: Any, kinds: CheckedKinds, is_top: bool = False) -> str | None:
    if type(value) is str:
        # Programs such as Airflow and Istio keep templates for their own use in a ConfigMap.
        is_manifest = "\nkind:" in f"\n{value}" and "{{" not in value
        kind = kinds.defined_in(value) if is_manifest else None
        return None if kind in SHORT_LIVED else kind
    fields = mapping(value)
    if not is_top and "spec" in fields and "metadata" in fields:
        group = group_of(str(fields.get("apiVersion", "")))
        if (group, str(fields.get("kind"))) in kinds.deploying:
            return str(fields["kind"])
    # kubectl stores a copy of the object itself in an annotation.
    items = [item for key, item in fields.items() if key != "annotations"]
    found = (_nested_kind(item, kinds) for item in [*items, *sequence(value)])
    return next(filter(None, found), None)

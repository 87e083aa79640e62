"""Argo CD's Application."""

import os
import re

from k8slint.core.objects import Object, Place
from k8slint.core.values import Fields, as_written, dig, entries, mapping, sequence, text
from k8slint.inputs.sources.gitops import Deployed, Surroundings, values_files
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.releases import Install, Release, RemoteChart
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.trees import Overlay, overlaid_tree
from k8slint.inputs.sources.renderers import Files, GapFound, Recipe
from k8slint.inputs.system.paths import real, relative_to
from k8slint.inputs.targets.discovery import CHART_FILE, kustomization_in, manifests_under

_COPIED = ("namePrefix", "nameSuffix", "namespace", "commonAnnotations", "patches", "components")


def application(obj: Object, around: Surroundings) -> Deployed:
    result = Deployed(text(obj.get("spec", "destination", "namespace")) or None)
    sources = [obj.at("spec", "sources", index) for index, _ in entries(obj.spec.get("sources"))]
    for source in sources or [obj.at("spec", "source")]:
        fields = mapping(source.value)
        if fields.get("ref") and not (fields.get("path") or fields.get("chart")):
            continue  # It only lends its files to another source.
        try:
            result.recipes.append(_recipe(source, sources, result.namespace, around))
        except GapFound as gap:
            result.gaps.append(str(gap))
    return result


def _recipe(
    source: Place, others: list[Place], namespace: str | None, around: Surroundings
) -> Recipe:
    fields, context = mapping(source.value), around.context
    url = text(fields.get("repoURL"))
    if "plugin" in fields:
        raise GapFound("it is made by a plugin, which is never run")
    if chart := text(fields.get("chart")):
        repository = url if "://" in url else f"oci://{url}"
        version = as_written(fields.get("targetRevision"))
        remote = RemoteChart(repository, chart, version, source.at("chart"))
        if not context.settings.fetch:
            return Release(remote, Install(), context)
        return Release(remote, _install(source, others, None, namespace, around), context)
    root, folder = around.local(text(fields.get("path")), url)
    is_chart = os.path.isfile(os.path.join(folder, CHART_FILE))
    if is_chart and "kustomize" not in fields and "directory" not in fields:
        return Release(folder, _install(source, others, (root, folder), namespace, around), context)
    if kustomization_in(folder) and "directory" not in fields:
        overlay = Overlay(source.at("kustomize"), _overlay(mapping(fields.get("kustomize"))))
        return Build(overlaid_tree(folder, overlay, context), context)
    options = mapping(fields.get("directory"))
    files = [
        path
        for path in manifests_under(folder, recursive=options.get("recurse") is True)[0]
        if _matches(relative_to(path, folder), text(options.get("include")) or "*")
        and not _matches(relative_to(path, folder), text(options.get("exclude")))
    ]
    if not files:
        raise GapFound(f"{folder} holds no YAML or JSON manifest")
    return Files(files, [folder], context)


def _install(
    source: Place,
    others: list[Place],
    home: tuple[str, str] | None,
    namespace: str | None,
    around: Surroundings,
) -> Install:
    helm = source.at("helm")
    fields, layers = mapping(helm.value), list[values.Layer]()
    may_lack = fields.get("ignoreMissingValueFiles") is True
    for name in map(text, sequence(fields.get("valueFiles"))):
        referenced, _, rest = name.partition("/")
        urls = [
            text(s.value.get("repoURL")) for s in others if f"${s.value.get('ref')}" == referenced
        ]
        if urls:
            try:
                root, path = around.local(rest, urls[0])
            except GapFound:
                if may_lack:
                    continue
                raise
        elif home is None or "://" in name:
            raise GapFound("one of its values files is remote")
        else:
            root, path = (
                home[0],
                real(home[0] if name.startswith("/") else home[1], name.lstrip("/")),
            )
        layers += values_files([path], root, may_lack)
    if inline := mapping(fields.get("valuesObject")):
        layers.append(values.from_data(inline, helm.at("valuesObject")))
    elif written := text(fields.get("values")):
        layers.append(values.from_text(written, helm.at("values")))
    for index, parameter in entries(fields.get("parameters")):
        value = as_written(parameter.get("value"))
        value = value if value.startswith("{") else re.sub(r"(?<!\\),", r"\\,", value)
        option = "--set-string" if parameter.get("forceString") is True else "--set"
        place = helm.at("parameters", index, "value")
        layers.append(values.from_option(option, f"{text(parameter.get('name'))}={value}", place))
    return Install(
        text(fields.get("releaseName")) or source.object.name[:53].rstrip("-."),
        text(fields.get("namespace")) or namespace,
        tuple(layers),
        as_written(fields.get("kubeVersion")) or None,
        tuple(map(as_written, sequence(fields.get("apiVersions")))),
    )


def _overlay(kustomize: Fields) -> Fields:
    fields = {key: kustomize[key] for key in _COPIED if kustomize.get(key)}
    if labels := mapping(kustomize.get("commonLabels")):
        selects = kustomize.get("labelWithoutSelector") is not True
        templates = kustomize.get("labelIncludeTemplates") is True
        fields["labels"] = [
            {"pairs": labels, "includeSelectors": selects, "includeTemplates": templates}
        ]
    counts = [
        (dig(r, "name"), as_written(dig(r, "count"))) for r in sequence(kustomize.get("replicas"))
    ]
    if replicas := [
        {"name": name, "count": int(n)} for name, n in counts if re.fullmatch("[0-9]{1,9}", n)
    ]:
        fields["replicas"] = replicas
    # As `kustomize edit set image` takes them: [OLD=]NAME[:TAG|@DIGEST].
    images = []
    for image in map(text, sequence(kustomize.get("images"))):
        if match := re.fullmatch(r"(?:([^=]+)=)?([^@=]+?)(?::([\w.-]+))?(?:@(.+))?", image):
            parts = zip(("newName", "newTag", "digest"), match.groups()[1:], strict=True)
            images.append({"name": match[1] or match[2], **{k: v for k, v in parts if v}})
    return fields | ({"images": images} if images else {})


def _matches(path: str, globs: str) -> bool:
    from wcmatch import fnmatch

    # Argo CD reads `{a}` as `a`, where a shell leaves the braces in.
    globs = re.sub(r"\{([^{},]*)\}", r"\1", globs)
    return fnmatch.fnmatch(path, globs, flags=fnmatch.BRACE | fnmatch.DOTMATCH | fnmatch.CASE)

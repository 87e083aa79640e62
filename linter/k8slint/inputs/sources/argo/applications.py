"""Argo CD's Application."""

import re
from dataclasses import replace

from k8slint.core.objects import Object, Place
from k8slint.core.values import Fields, as_written, dig, entries, mapping, sequence, text
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.gitops import local_path, values_files
from k8slint.inputs.sources.helm import values
from k8slint.inputs.sources.helm.layout import CHART_FILE
from k8slint.inputs.sources.helm.renderer import ReleaseRenderer, RemoteChart
from k8slint.inputs.sources.helm.values import Layer
from k8slint.inputs.sources.interface import Surroundings
from k8slint.inputs.sources.kustomize.builds import Build
from k8slint.inputs.sources.kustomize.layout import kustomization_in
from k8slint.inputs.sources.kustomize.trees import Overlay, overlaid_tree
from k8slint.inputs.sources.renderers import Files, GapFound, Renderer
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.manifests import manifests_under

_COPIED = ("namePrefix", "nameSuffix", "namespace", "commonAnnotations", "patches", "components")


def application(obj: Object, around: Surroundings, asked: Deployment) -> Deployment:
    if obj.kind == "ApplicationSet":
        raise GapFound("an ApplicationSet is not expanded into its Applications", "unsupported")
    namespace = text(obj.get("spec", "destination", "namespace")) or None
    sources = [obj.at("spec", "sources", index) for index, _ in entries(obj.spec.get("sources"))]
    renderers, gaps = [], []
    for source in sources or [obj.at("spec", "source")]:
        fields = mapping(source.value)
        if fields.get("ref") and not (fields.get("path") or fields.get("chart")):
            continue  # It only offers its files to another source.
        try:
            renderers.append(_renderer(source, sources, namespace, around))
        except GapFound as reason:
            gaps.append(asked.gap(reason))
    return replace(asked, renderers=tuple(renderers), namespace=namespace, gaps=tuple(gaps))


def _renderer(
    source: Place, others: list[Place], namespace: str | None, around: Surroundings
) -> Renderer:
    fields, run, workspace = mapping(source.value), around.run, around.run.workspace
    url = text(fields.get("repoURL"))
    if "plugin" in fields:
        raise GapFound("it is made by a plugin, which is never run", "plugin")
    if chart := text(fields.get("chart")):
        repository = url if "://" in url else f"oci://{url}"
        version = as_written(fields.get("targetRevision"))
        remote = RemoteChart(repository, chart, version, asked_at=source.at("chart"))
        layers = _layers(source.at("helm"), others, None, around) if run.settings.fetch else []
        return _release(remote, source.at("helm"), layers, namespace, run)
    root, folder = local_path(around, text(fields.get("path")), url)
    if workspace.is_file(folder, CHART_FILE) and not {"kustomize", "directory"} & fields.keys():
        layers = _layers(source.at("helm"), others, (root, folder), around)
        return _release(folder, source.at("helm"), layers, namespace, run)
    if kustomization_in(workspace, folder) and "directory" not in fields:
        overlay = Overlay(source.at("kustomize"), _overlay(mapping(fields.get("kustomize"))))
        return Build(overlaid_tree(folder, overlay, run), run)
    options = mapping(fields.get("directory"))
    files = [
        path
        for path in manifests_under(workspace, folder, lambda _: options.get("recurse") is True)
        if _matches(workspace.relative(path, folder), text(options.get("include")) or "*")
        and not _matches(workspace.relative(path, folder), text(options.get("exclude")))
    ]
    if not files:
        raise GapFound(f"{folder} holds no YAML or JSON manifest", "missing-source")
    return Files(files, [folder], run)


def _release(
    chart: str | RemoteChart, helm: Place, layers: list[Layer], namespace: str | None, run: Run
) -> ReleaseRenderer:
    fields = mapping(helm.value)
    return ReleaseRenderer(
        chart,
        run,
        name=text(fields.get("releaseName")) or helm.object.name[:53].rstrip("-."),
        namespace=text(fields.get("namespace")) or namespace,
        layers=layers,
        kube_version=as_written(fields.get("kubeVersion")) or None,
        api_versions=map(as_written, sequence(fields.get("apiVersions"))),
    )


def _layers(
    helm: Place, others: list[Place], home: tuple[str, str] | None, around: Surroundings
) -> list[Layer]:
    """`home` is the root of a local chart's repository, and the chart's folder."""
    fields, layers, workspace = mapping(helm.value), list[Layer](), around.run.workspace
    may_lack = fields.get("ignoreMissingValueFiles") is True
    for name in map(text, sequence(fields.get("valueFiles"))):
        ref, _, rest = name.partition("/")
        urls = [text(s.value.get("repoURL")) for s in others if f"${s.value.get('ref')}" == ref]
        if urls:
            try:
                root, path = local_path(around, rest, urls[0])
            except GapFound:
                if may_lack:
                    around.asked.values_files += around.asked.sources[-1:]
                    continue
                raise
        elif home is None or "://" in name:
            raise GapFound("one of its values files is remote", "remote-source")
        else:
            root, folder = home
            path = workspace.real(root if name.startswith("/") else folder, name.lstrip("/"))
        layers += values_files(around, [path], root, may_lack)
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
    return layers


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

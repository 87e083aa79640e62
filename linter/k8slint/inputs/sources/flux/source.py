"""Flux as a source: each HelmRelease and Kustomization is a deployment."""

from collections.abc import Iterator

from k8slint.core.objects import Object
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import Source, Surroundings


class Flux(Source):
    kinds = (
        ("helm.toolkit.fluxcd.io", "HelmRelease"),
        ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    )
    kinds_pattern = r"toolkit\.fluxcd\.io"

    def follow(self, obj: Object, around: Surroundings) -> Iterator[Deployment]:
        from k8slint.inputs.sources.flux.deployers import helm_release, kustomization
        from k8slint.inputs.sources.gitops import deployment_of

        yield deployment_of(
            obj, around, helm_release if obj.kind == "HelmRelease" else kustomization
        )

    def text_needed_by(self, obj: Object) -> str:
        takes_values = obj.spec.get("valuesFrom") or obj.get("spec", "postBuild", "substituteFrom")
        return "[cC]onfigMap" if takes_values else ""

"""The Flux source, in which each HelmRelease, Kustomization and ResourceSet is a deployment."""

from collections.abc import Iterator

from k8slint.core.objects import Object
from k8slint.core.values import dig, text
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import DeployerContext, Source


class Flux(Source):
    kinds = (
        ("helm.toolkit.fluxcd.io", "HelmRelease"),
        ("kustomize.toolkit.fluxcd.io", "Kustomization"),
        ("fluxcd.controlplane.io", "ResourceSet"),
    )
    parents_pattern = r"kustomize\.toolkit\.fluxcd\.io/v"

    def follow(self, obj: Object, context: DeployerContext) -> Iterator[Deployment]:
        from k8slint.inputs.sources.gitops import deployment_of

        if obj.kind == "ResourceSet":
            from k8slint.inputs.sources.flux.resource_sets import resource_set

            yield deployment_of(obj, context, resource_set, None, None)
            return
        namespace = text(obj.spec.get("targetNamespace"))
        if obj.kind == "HelmRelease":
            from k8slint.inputs.sources.flux.releases import helm_release as load

            namespace = namespace or obj.namespace or context.parent.namespace or ""
        else:
            from k8slint.inputs.sources.flux.kustomizations import kustomization as load
        # An object with a `kubeConfig` deploys to another cluster.
        config = obj.spec.get("kubeConfig")
        destination = text(dig(config, "secretRef", "name") or dig(config, "configMapRef", "name"))
        yield deployment_of(obj, context, load, namespace or None, destination or None)

"""Argo CD as a source: each Application is a deployment."""

from collections.abc import Iterator

from k8slint.core.objects import Object
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.interface import Source, Surroundings


class ArgoCd(Source):
    kinds = (("argoproj.io", "Application"), ("argoproj.io", "ApplicationSet"))
    kinds_pattern = r"kind\W+Application"

    def follow(self, obj: Object, around: Surroundings) -> Iterator[Deployment]:
        from k8slint.inputs.sources.argo.applications import application
        from k8slint.inputs.sources.gitops import deployment_of

        yield deployment_of(obj, around, application)

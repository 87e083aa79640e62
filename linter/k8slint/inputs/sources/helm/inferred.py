"""Releases that k8slint infers from a script or a values file, and that no manifest declares."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from k8slint.inputs.sources.deployments import Deployment, in_environment


@dataclass(slots=True)
class InferredReleases:
    deployments: list[Deployment] = field(default_factory=list)
    # The environments that a naming convention found, and that these describe more exactly.
    replaced: set[Deployment] = field(default_factory=set)
    # If one of these deployments fails to render, its files are only listed as unused.
    guesses: dict[Deployment, Sequence[str]] = field(default_factory=dict)
    # The reason to show for each values file, if nothing uses it in the end.
    reasons: dict[str, str] = field(default_factory=dict)
    # The values files that are passed to Helm in tests.
    for_tests: set[str] = field(default_factory=set)


def inferred(chart: Deployment, environment: str, file: str) -> Deployment:
    """Return a deployment of a chart in an environment that no naming convention marks."""
    return replace(for_environment(chart, environment, file), is_inferred=True)


def for_environment(chart: Deployment, environment: str, file: str) -> Deployment:
    name = in_environment(chart.name, environment)
    return replace(chart, name=name, is_bare=False, environment=environment, environment_file=file)

"""Finds the renders that fail only because k8slint guessed their values or their cluster.

These failures are reported neither as errors nor as gaps.
"""

from collections.abc import Mapping, Sequence

from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.renderers import Output

_MISSING_INPUT_CAUSES = {"needs-values", "missing-source", "generates-nothing"}


def expected_failures(
    deployments: Sequence[Deployment], outputs: Mapping[Deployment, Output]
) -> set[Deployment]:
    variants = [deployment for deployment in deployments if deployment.top.environment_file]
    # A top-level deployment with a deployer is a release that a script installs with `--set`.
    with_values = {deployment.top.path for deployment in variants} | {
        deployment.path for deployment in deployments if deployment.deployer
    }
    with_environments = {
        deployment.top.path for deployment in variants if not deployment.top.is_test
    }
    in_environments = {deployment.identity for deployment in variants}
    generators = {
        deployment.generator for deployment in deployments if not _lacks_source(deployment)
    }

    def is_expected(deployment: Deployment, output: Output) -> bool:
        if output.manifests or not (output.gaps or output.errors):
            return False
        is_wrong_guess = deployment.is_doubtful and _lacks_source(deployment)
        if is_wrong_guess and deployment.generator in generators:
            return True
        if not deployment.top.is_bare:
            return False
        if deployment.parent is None:
            return deployment.path in with_values and output.failure == "needs-values"
        causes = {gap.cause for gap in output.gaps}
        if "needs-values" in causes and not with_environments.isdisjoint(deployment.watched):
            return True  # The chart that it deploys is checked in each of its environments.
        is_repeated = deployment.identity in in_environments
        lacks_input = not causes.isdisjoint(_MISSING_INPUT_CAUSES)
        return deployment.top.path in with_environments and (is_repeated or lacks_input)

    return {
        deployment for deployment in deployments if is_expected(deployment, outputs[deployment])
    }


def _lacks_source(deployment: Deployment) -> bool:
    causes = {gap.cause for gap in deployment.gaps}
    return not causes.isdisjoint(_MISSING_INPUT_CAUSES)

"""Recognises the findings in examples and test manifests that nothing deploys."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache

from k8slint.core.objects import Object, Place
from k8slint.core.results import InputError
from k8slint.engine.check.matches import Match
from k8slint.engine.config.selection import EnabledRule
from k8slint.inputs.sources.deployments import Deployment
from k8slint.inputs.sources.helm.file_names import COMMON_ENVIRONMENT
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate
from k8slint.inputs.system.workspace import Listing, paths_above
from k8slint.model.cluster import Cluster

# These are the names of folders, and then those of files. `demo` is often an environment.
_EXAMPLE = re.compile(
    r"""(?ix) [._]?(?:example|sample) | (?:.*[-_.])?(?:examples|samples|tutorials) | demos
      | tests | (?:e2e|integration|unit)[-_]tests?
      | (?: (?:.*[-_.])?(?:example|sample)s? | example[-_](?!com|org|net).* ) \.(?:ya?ml|json)"""
)
# Deeper in a repository, or next to a folder such as `prod`, these may be environments.
_TOP_LEVEL_TESTS = ("test", "e2e")
# The manifests next to these files are the inputs and the expected results of a test.
_TEST_DEFINITION = re.compile(r"(?:chainsaw|kyverno)-test\.ya?ml")
_PAGE = re.compile(r"(?i)(?!readme).*\.(?:mdx?|rst|adoc)")


class Examples:
    def __init__(self, run: Run) -> None:
        self._run = run
        settings = run.settings
        named = (*settings.paths, *settings.default_paths, ".")
        self._named = {run.workspace.absolute(path) for path in named}
        self.example_of = cache(self._find_example)
        self._is_example = cache(self._looks_like_example)

    def is_named(self, file: str) -> bool:
        """Return whether the user named a file, or the folder that it is in."""
        path = self._run.workspace.absolute(file)
        return not self._named.isdisjoint((path, os.path.dirname(path)))

    def as_note(
        self, match: Match, deployment: Deployment | None, cluster: Cluster, enabled: EnabledRule
    ) -> Match | None:
        """Return the match as a note, if an example that nothing deploys causes it."""
        if match.target.loose:
            example = self._among_plain_files(match, cluster, enabled)
        else:
            example = self._in_rendered(match, deployment.top) if deployment else None
        if example is None:
            return None
        return match.as_note(
            f"This is only a note, because {self._run.workspace.relative(example)} looks like "
            "an example or a test, and k8slint found nothing that deploys it. "
            "To check it as usual, pass its path."
        )

    def _among_plain_files(
        self, match: Match, cluster: Cluster, enabled: EnabledRule
    ) -> str | None:
        def example_of(obj: Object) -> str | None:
            return self.example_of(obj.document.file.path)

        subjects = [place.subject for place in match.places]
        example = next(filter(None, map(example_of, subjects)), None)
        if example and not all(map(example_of, subjects)):
            # The other files may have the same problem without the examples.
            target = match.target
            real = replace(target, objects=[obj for obj in target.objects if not example_of(obj)])
            members = [real if member is target else member for member in cluster.targets]
            again = Cluster(
                members, cluster.kinds, cluster.autoscaler, cluster.settings, cluster.unseen
            )
            [setting] = enabled.by_setting([target])
            findings = match.rule.check(again, *setting.arguments)
            if any(finding.place.subject in subjects for finding in findings):
                return None
        return example

    def _in_rendered(self, match: Match, top: Deployment) -> str | None:
        """Return the example that a target comes from, if it has a field of the finding.

        An example may use a real chart or base, which is then checked only through the example.
        """
        example = self.example_of(top.path) if top.path and not top.deployer else None
        if example is None:
            return None

        def is_written_there(place: Place) -> bool:
            location = match.target.shown_at(locate(place))
            key = location.values_key
            value = key.location if key and not key.is_condition else None
            paths = (written.path for written in (location, value) if written)
            return any(self._run.workspace.is_within(path, example) for path in paths)

        return example if any(map(is_written_there, match.places)) else None

    def _find_example(self, path: str) -> str | None:
        """Return the example that a path is in. Only the part below a named path counts."""
        workspace = self._run.workspace
        if not any(workspace.is_within(path, named) for named in self._named):
            return None
        # To name a template is to name its chart.
        if any(workspace.is_within(named, path) for named in self._named):
            return None
        found = None
        for part in paths_above(workspace.absolute(path)):
            if part in self._named:
                break
            if self._is_example(part):
                found = part
        return found

    def _looks_like_example(self, path: str) -> bool:
        parent, name = os.path.split(path)
        if name in ("doc", "docs"):  # Without pages, it may be an application of that name.
            return any(map(_PAGE.fullmatch, self._listing(path).files))
        if name in _TOP_LEVEL_TESTS and self._run.stored_path(path) == name:
            siblings = (other for other in self._listing(parent).folders if "test" not in other)
            return not any(map(COMMON_ENVIRONMENT.fullmatch, siblings))
        if _EXAMPLE.fullmatch(name):
            return True
        is_folder = not self._run.workspace.is_file(path)
        return is_folder and any(map(_TEST_DEFINITION.fullmatch, self._listing(path).files))

    def _listing(self, folder: str) -> Listing:
        workspace = self._run.workspace
        with suppress(InputError):  # The search of the repository reports the error.
            return workspace.listing(workspace.relative(folder))
        return Listing(folder)

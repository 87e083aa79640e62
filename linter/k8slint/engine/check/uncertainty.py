"""Rechecks the findings that may depend on values that k8slint invented or could not read."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from k8slint.core.findings import Severity
from k8slint.core.grouping import grouped, paired
from k8slint.core.objects import File, Guess, Place
from k8slint.core.targets import Target
from k8slint.core.values import UNKNOWN
from k8slint.engine.check.matches import Match, field_of
from k8slint.inputs.sources.output import read_rendered, source_of
from k8slint.inputs.sources.run import Run
from k8slint.inputs.syntax.locations import locate, path_of
from k8slint.inputs.syntax.template_files import is_left_out
from k8slint.model.cluster import Cluster

Find = Callable[[Cluster], list[Match]]

_MAY_BE_OVERRIDDEN = (
    "This finding may be wrong, because k8slint could not read values or patches "
    "that may change the object."
)
_MAY_NOT_BE_DEPLOYED = (
    "This is only a note, because an unknown condition decides whether it is deployed like this."
)
# The files that have warnings are varied in at most this many separate groups.
_MOST_GROUPS = 8


def prepare_guesses(matches: Iterable[Match], run: Run) -> None:
    """Run, in parallel, the renders that `recheck_uncertain` will need."""
    guesses = list(dict.fromkeys(guess for match in matches for guess in _guesses_behind(match)))
    run.in_parallel(lambda guess: guess.others(), guesses, "Trying other values")


def recheck_uncertain(matches: list[Match], cluster: Cluster, find: Find, run: Run) -> list[Match]:
    """Return the matches after checking them again with other placeholders and release names.

    A finding that depends on a placeholder is dropped. A finding that depends on the release name,
    or on values or patches that could not be read, becomes a note.
    """
    for target, own in grouped(matches, lambda match: match.target).items():
        for replacements, own_name in _variants_of(target, own):
            again = _matches_with_renders(replacements, target, cluster, find, run)
            matches = list(_confirmed_matches(matches, again, target, replacements, own_name))
    return [_lowered_if_uncertain(match, cluster) for match in matches]


def _lowered_if_uncertain(match: Match, cluster: Cluster) -> Match:
    if match.severity == Severity.NOTE:
        return match
    owners = (cluster.catalog.owners.get(place.subject, match.target) for place in match.places)
    if any(owner.conditions for owner in owners):
        return match.as_note(_MAY_NOT_BE_DEPLOYED)
    return match if _is_certain(match, cluster) else match.as_note(_MAY_BE_OVERRIDDEN)


def _guesses_behind(match: Match) -> list[Guess]:
    """Return the guesses to vary. Another release name cannot lower a note, so it is not tried."""
    guesses = match.origin.guesses if match.origin else ()
    return [guess for guess in guesses if not guess.own_name or match.severity > Severity.NOTE]


def _variants_of(
    target: Target, matches: Sequence[Match]
) -> Iterator[tuple[dict[File, File], str | None]]:
    """Yield the files to replace for each further check, and the release name that it tries.

    The files that have warnings are varied separately, because one change may hide another. All
    other files are varied at the same time, so many templates need few checks.
    """
    others = {
        file: [
            other for guess in file.origin.guesses if not guess.own_name for other in guess.others()
        ]
        for file in dict.fromkeys(obj.document.file for obj in target.objects)
        if file.origin
    }
    warnings = (match for match in matches if match.severity > Severity.NOTE)
    involved = {place.object.document.file for match in warnings for place in match.places}
    separate = [file for file in others if file in involved]
    groups = [separate[start::_MOST_GROUPS] for start in range(_MOST_GROUPS)]
    for files in (*groups, [file for file in others if file not in involved]):
        for index in range(max((len(others[file]) for file in files), default=0)):
            yield {file: others[file][index] for file in files if index < len(others[file])}, None
    named = {
        (guess, match.finding.place.object.document.file): None
        for match in matches
        for guess in _guesses_behind(match)
        if guess.own_name
    }
    for guess, file in named:
        yield from (({file: other}, guess.own_name) for other in guess.others())


def _matches_with_renders(
    replacements: Mapping[File, File], target: Target, cluster: Cluster, find: Find, run: Run
) -> list[Match]:
    """Return the target's matches when other renders replace some of its files."""
    objects = [obj for obj in target.objects if obj.document.file not in replacements]
    unread = [item for item in target.unread if item.span.file not in replacements]
    for other in replacements.values():
        manifest = read_rendered(other, run)
        objects += manifest.objects
        unread += manifest.unread
    variant = replace(target, objects=objects, unread=unread)
    members = [variant if member is target else member for member in cluster.targets]
    again = Cluster(members, cluster.kinds, cluster.autoscaler, cluster.settings, cluster.unseen)
    return [replace(match, target=target) for match in find(again) if match.target is variant]


def _confirmed_matches(
    matches: Sequence[Match],
    again: Sequence[Match],
    target: Target,
    replacements: Mapping[File, File],
    own_name: str | None,
) -> Iterator[Match]:
    own = [match for match in matches if match.target is target]
    stable_names = {_name(match) for match in own} & {_name(match) for match in again}

    def field(match: Match) -> Hashable:
        """Return the finding's template and field, since most names differ between the renders."""
        place = match.finding.place
        name = _name(match) if _name(match) in stable_names else None
        document = place.object.document
        template = document.file.path, source_of(document)
        return match.rule, place.subject.kind, name, template, field_of(match.finding)

    def is_absent(place: Place) -> bool:
        other = replacements.get(place.object.document.file)
        return other is not None and is_left_out(place.object, other)

    def exact_field(match: Match) -> Hashable:
        return field(match), match.finding.place.path

    # A key tells apart the findings on one field, but it may contain a name that has changed.
    # The index of a list item changes if an item before it is in a conditional block.
    keys: list[Callable[[Match], Hashable]] = [
        lambda match: (exact_field(match), match.finding.key),
        lambda match: (field(match), match.finding.key),
        exact_field,
    ]
    pairs = paired(own, again, keys)
    gone = {before for before, after in pairs if not after}
    for match in matches:
        if match not in gone:
            yield match
        elif is_absent(match.finding.place):
            is_note = match.severity == Severity.NOTE
            yield match if is_note else match.as_note(_MAY_NOT_BE_DEPLOYED)
        elif own_name:
            yield match.as_note(
                f"This finding does not appear if the release is named `{own_name}`, like its "
                "chart. Pass the real release name with --release."
            )
    if own_name and gone:
        yield from (after for before, after in pairs if after and not before)


def _name(match: Match) -> str:
    return match.finding.place.subject.name


def _is_certain(match: Match, cluster: Cluster) -> bool:
    """Return whether nothing that k8slint could not read can change the finding's fields.

    Such a field is constant in its template, or is set by values that override the unread ones.
    """
    places = match.places
    namespaces = {place.subject.namespace or "" for place in places} - {""}
    if len(namespaces) > 1 and any(map(UNKNOWN.search, namespaces)):
        return False
    for place in places:
        target = cluster.catalog.owners.get(place.subject, match.target)
        origin = place.object.document.file.origin
        if target.has_unseen_patches or (origin and origin.may_be_changed(place)):
            return False
        if not (target.has_unseen_values or (origin and origin.lacks_values)):
            continue
        deployer_path = path_of(target.deployer.at()) if target.deployer else None
        location = locate(place)
        if key := location.values_key:
            if not (
                key.location and key.location.path in (deployer_path, *target.overriding_files)
            ):
                return False
        elif location.rendered:
            return False
    return True

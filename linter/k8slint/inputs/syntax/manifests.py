"""Reads the Kubernetes objects in a file, or explains why it has none."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from k8slint.core.objects import File, GroupKind, Object, Unread
from k8slint.core.results import Gap, InputError, Problem
from k8slint.core.wording import listed
from k8slint.inputs.syntax import skimming
from k8slint.inputs.syntax.document_objects import NotAnObject, items_in, objects_of
from k8slint.inputs.syntax.documents import documents_in, parse
from k8slint.inputs.syntax.large_files import LargeJson, file_at
from k8slint.inputs.syntax.locations import line_at
from k8slint.inputs.syntax.template_files import (
    TemplateFile,
    has_template_ending,
    openshift_template,
)
from k8slint.inputs.system.limits import MAX_FILE_BYTES, PastLimit, Unreadable
from k8slint.inputs.system.workspace import Workspace

MANIFEST_ENDINGS = (".yaml", ".yml", ".json")
NEVER_ENTERED = frozenset(
    {".git", ".hg", ".svn", ".terraform", ".terragrunt-cache", "node_modules"}
)
# YAML reads these markers as comments, so a file that has them parses, but lacks their values.
_MARKER_AS_COMMENT = re.compile(r"#\{(?<=: #\{)[\w.]+\}")
# These markers are valid YAML too, but no number is written in that way.
_MARKERS_AS_NUMBERS = [
    re.compile(rf"{key}: (?:[A-Z]\w{{4}}|\(\()") for key in ("plicas", "vailable")
]
_YTT_CODE = re.compile(r"(?m)^\s*#@ ?(?:load\(|if\b|for\b|def\b|overlay/)|: +#@ ")


class Manifest(NamedTuple):
    """The objects and errors in one file."""

    path: str
    objects: tuple[Object, ...] = ()
    unread: tuple[Unread, ...] = ()
    errors: tuple[Problem, ...] = ()
    # Why the file is not checked, if it may have been meant as a manifest.
    gap: Gap | None = None
    file: File | None = None
    # Whether the file cannot be parsed, and does not look like a Kubernetes manifest.
    is_foreign: bool = False

    @property
    def has_objects(self) -> bool:
        return bool(self.objects or self.unread)

    @property
    def is_manifest(self) -> bool:
        return self.has_objects or bool(self.errors)

    @property
    def template(self) -> TemplateFile | None:
        """The template that the objects were read from, if the file is one."""
        origin = self.file and self.file.origin
        return origin if isinstance(origin, TemplateFile) else None

    def has_any(self, kinds: Collection[GroupKind]) -> bool:
        return any(
            item.group_kind in kinds for part in (self.objects, self.unread) for item in part
        )

    def of_kinds(self, kinds: Collection[GroupKind]) -> list[Object]:
        later = [obj for item in self.unread if item.group_kind in kinds for obj in item.read()]
        return [obj for obj in self.objects if obj.group_kind in kinds] + later


def unknown_values_gap(path: str, names: Sequence[str]) -> Gap:
    """Return the gap of a target that is checked without the values that a pipeline fills in."""
    quoted = listed((f"`{name}`" for name in dict.fromkeys(names)), most=3)
    reason = f"a pipeline decides {quoted}, so k8slint checked only what does not depend on that"
    return Gap(path, reason, "unknown-value")


def gaps_in(manifests: Iterable[Manifest]) -> tuple[Gap, ...]:
    return tuple(manifest.gap for manifest in manifests if manifest.gap)


def manifests_under(
    workspace: Workspace,
    folder: str,
    enters: Callable[[str], bool] = lambda _: True,
    endings: tuple[str, ...] = MANIFEST_ENDINGS,
) -> Iterator[str]:
    """Yield the paths of the manifests in a folder and its subfolders.

    As in a GitOps controller, ignore files have no effect, and links to folders are not followed.
    """
    try:
        listing = workspace.listing(folder)
    except InputError:
        return
    yield from (listing.path_of(name) for name in sorted(listing.files) if name.endswith(endings))
    for name in sorted(set(listing.folders) - NEVER_ENTERED):
        if name not in listing.links and enters(listing.path_of(name)):
            yield from manifests_under(workspace, listing.path_of(name), enters, endings)


def read_file(
    workspace: Workspace,
    path: str,
    wanted: Collection[GroupKind],
    named: bool = False,
    fills_template: bool = True,
) -> Manifest:
    """Read a file. Pass `fills_template=False` if another program will read it as it is."""
    try:
        file = file_at(workspace, path)
    except InputError as error:
        return Manifest(path, errors=(error.problem,))
    return (_read_template if fills_template else read_text)(file, wanted, named)


def _read_template(file: File, wanted: Collection[GroupKind], named: bool) -> Manifest:
    """Read a file that may be a template, with its unknown values."""
    path = file.path
    if isinstance(file, LargeJson):
        return _read_large_json(file, wanted, named, _read_template)
    if file.matches("#@") and _YTT_CODE.search(file.text) and _has_object_keys(file, all):
        reason = "it is a ytt template, and k8slint does not run ytt"
        return Manifest(path, gap=Gap(path, reason, "template"))
    manifest = read_text(file, wanted, named)
    if any(map(_is_from_openshift, manifest.objects)):
        return _with_unknowns_listed(read_text(openshift_template(file), wanted, named), wanted)
    is_suspect = (
        has_template_ending(path)
        or _MARKER_AS_COMMENT.search(file.text)
        or (manifest.objects and any(marker.search(file.text) for marker in _MARKERS_AS_NUMBERS))
    )
    if not (manifest.errors or manifest.gap or is_suspect):
        return manifest
    from k8slint.inputs.syntax.text_templates import text_template

    if template := text_template(file):
        filled = read_text(template, wanted, named=True)
        if filled.is_manifest and not filled.errors:
            return _with_unknowns_listed(filled, wanted)
        if is_suspect and _has_object_keys(file, all):
            return Manifest(path, gap=_template_gap(file))
    return manifest


def _with_unknowns_listed(manifest: Manifest, wanted: Collection[GroupKind]) -> Manifest:
    """Return a template's manifest, with a gap if its unknown values may matter to a rule."""
    template = manifest.template
    may_matter = manifest.has_any(wanted) or (manifest.file and "containers" in manifest.file.text)
    if not (template and template.names and may_matter):
        return manifest
    return manifest._replace(gap=unknown_values_gap(manifest.path, template.names))


def read_text(file: File, wanted: Collection[GroupKind], named: bool = False) -> Manifest:
    """Read the objects in a file's text.

    Objects of the `wanted` kinds are parsed now. Most others are parsed only when they are needed.
    """
    if isinstance(file, LargeJson):
        return _read_large_json(file, wanted, named, read_text)
    return _manifest_of(file, items_in(file, wanted), named)


def _read_large_json(
    file: LargeJson,
    wanted: Collection[GroupKind],
    named: bool,
    read_whole: Callable[[File, Collection[GroupKind], bool], Manifest],
) -> Manifest:
    """Read a large dump. Use `read_whole` if the file may be something else, such as a template."""
    from k8slint.inputs.syntax.large_json import MayBeYaml, parse_large_json

    try:
        items = [item for pair in parse_large_json(file) for item in objects_of(*pair)]
    except Unreadable as error:
        if file.size > MAX_FILE_BYTES or (named and not isinstance(error, MayBeYaml)):
            problem = Problem(file.path, file.line_of(error.offset), error.message)
            return Manifest(file.path, errors=(problem,))
    else:
        if not any(isinstance(item, Object) and _is_from_openshift(item) for item in items):
            return _manifest_of(file, items, named)
    return read_whole(File(file.path, file.text), wanted, named)


def _manifest_of(
    file: File, items: Iterable[Object | Unread | Unreadable], named: bool
) -> Manifest:
    objects: list[Object] = []
    unread: list[Unread] = []
    broken: list[Unreadable] = []
    others: list[NotAnObject] = []
    for item in items:
        if isinstance(item, Object):
            objects.append(item)
        elif isinstance(item, Unread):
            unread.append(item)
        elif isinstance(item, NotAnObject):
            others.append(item)
        else:
            broken.append(item)

    if broken and not (named or _has_object_keys(file, any)):
        return Manifest(file.path)
    if broken and not named and (gap := _reason_to_skip(file)):
        return Manifest(file.path, gap=gap, is_foreign=gap.cause == "not-a-manifest")
    if not (objects or unread or broken or any(other.holds_objects for other in others)):
        near_miss = next((other.message for other in others if other.is_near_miss), "")
        if not (named and near_miss):
            gap = Gap(file.path, near_miss, "not-a-manifest") if near_miss else None
            return Manifest(file.path, gap=gap)
    failures = sorted([*broken, *others], key=lambda failure: failure.offset)
    errors = tuple(_problems(file, failures))
    return Manifest(file.path, tuple(objects), tuple(unread), errors=errors, file=file)


def _is_from_openshift(obj: Object) -> bool:
    """Return whether an object is in an OpenShift Template, which may have parameters."""
    return obj.prefix[:1] == ("objects",)


def _reason_to_skip(file: File) -> Gap | None:
    """Return why a file that cannot be parsed is skipped, or None if it is an error."""
    from k8slint.inputs.syntax.templating import is_template

    if is_template(file.text):
        return _template_gap(file)
    if _has_object_keys(file, all):
        return None
    reason = "cannot be parsed, and does not look like a Kubernetes manifest"
    return Gap(file.path, reason, "not-a-manifest")


def _template_gap(file: File) -> Gap:
    reason = "it is a template, and is not valid YAML until its values are filled in"
    return Gap(file.path, reason, "template")


def _has_object_keys(file: File, how_many: Callable[[Iterable[object]], bool]) -> bool:
    """Return whether a text has `all` or `any` of the keys `apiVersion` and `kind`."""
    # UTF-16 without a byte order mark is decoded as letters with NULs between them.
    source = file.text.replace("\0", "")
    return how_many(re.search(rf"\b{key}[\"']?[ \t]*:", source) for key in ("apiVersion", "kind"))


def _problems(file: File, failures: list[Unreadable]) -> Iterator[Problem]:
    if failures and "\0" in file.text[:2]:
        message = "the file looks like UTF-16 without a byte order mark; save it as UTF-8"
        yield Problem(file.path, 1, message)
        return
    for failure in failures:
        yield Problem(file.path, line_at(file, failure.offset)[0], failure.message)


def raise_if_over_limits(file: File) -> None:
    """Raise InputError if a file that another program will read exceeds the parser's limits.

    Any other error is left for that program to report.
    """
    for span in documents_in(file):
        try:
            if skimming.needs_full_parse(span.text):
                parse(span)
        except PastLimit as error:
            raise InputError(error.message, file.path, line_at(file, error.offset)[0]) from None
        except Unreadable:
            continue

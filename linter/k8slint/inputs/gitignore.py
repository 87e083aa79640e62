"""`.gitignore` files, read without running git: a repository's own settings can start programs."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

_TOKEN = re.compile(r"\\.|\*+|\?|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Pattern:
    # The absolute folder that it applies under, ending in a separator.
    folder: str
    # One expression for each path segment; None stands for `**`.
    segments: tuple[re.Pattern[str] | None, ...]
    negated: bool
    folders_only: bool


def read_patterns(folder: str) -> list[Pattern]:
    try:
        with open(
            os.path.join(folder, ".gitignore"), encoding="utf-8-sig", errors="replace"
        ) as file:
            return parse_patterns(folder, file.read().split("\n"))
    except OSError:
        return []


def parse_patterns(folder: str, lines: Iterable[str]) -> list[Pattern]:
    base = os.path.join(os.path.abspath(folder), "")
    return [pattern for line in lines if (pattern := _parse(base, line))]


def configured_patterns(folder: str, globs: Iterable[str]) -> list[Pattern]:
    """In the configuration, people also write `./a` for git's `/a`."""
    return parse_patterns(folder, (glob[1:] if glob[:2] == "./" else glob for glob in globs))


def inherited_patterns(folder: str) -> list[Pattern]:
    """Those of the folder's parents, up to the root of its repository."""
    chain = [os.path.abspath(folder)]
    while not os.path.exists(os.path.join(chain[-1], ".git")):
        if (parent := os.path.dirname(chain[-1])) == chain[-1]:
            return []
        chain.append(parent)
    patterns: list[Pattern] = []
    for parent, child in zip(chain[:0:-1], chain[-2::-1], strict=True):
        patterns += read_patterns(parent)
        if is_ignored(patterns, child, is_folder=True):
            return []  # Whoever names an ignored folder wants what is in it.
    return patterns


def is_ignored(patterns: list[Pattern], absolute_path: str, is_folder: bool) -> bool:
    for pattern in reversed(patterns):
        if (is_folder or not pattern.folders_only) and absolute_path.startswith(pattern.folder):
            names = absolute_path[len(pattern.folder) :].split(os.sep)
            if _matches(pattern.segments, names):
                return not pattern.negated
    return False


def _matches(segments: tuple[re.Pattern[str] | None, ...], names: list[str]) -> bool:
    if (last := segments[-1]) and not last.fullmatch(names[-1]):
        return False
    reached = {0}
    for segment in segments:
        if segment is None:
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(names) and segment.fullmatch(names[i])}
        if not reached:
            return False
    return len(names) in reached


def _parse(folder: str, line: str) -> Pattern | None:
    line = re.sub(r"(?<!\\) +$", "", line)
    negated = line.startswith("!")
    glob = line[negated:].removesuffix("/")
    if not glob or line.startswith("#"):
        return None
    parts = glob.removeprefix("/").split("/") if "/" in glob else ["**", glob]
    if parts[-1] == "**":
        parts.append("*")
    try:
        segments = tuple(None if part == "**" else _segment(part) for part in parts)
    except re.error:
        return None
    return Pattern(folder, segments, negated, line.endswith("/"))


def _segment(glob: str) -> re.Pattern[str]:
    runs = [""]
    for token in _TOKEN.findall(glob):
        if token[0] == "*":
            runs.append("")
        elif token[0] == "[" and len(token) > 1:
            negated = token[1] in "!^"
            body = re.sub(r"[\[\]&~|^]", r"\\\g<0>", token[1 + negated : -1])
            runs[-1] += f"[{'^' * negated}{body}]"
        else:
            runs[-1] += "." if token == "?" else re.escape(token[-1])
    # Each middle run takes its first match and keeps it, so many stars cannot backtrack for ever.
    middle = "".join(f"(?=(?P<r{i}>.*?{run}))(?P=r{i})" for i, run in enumerate(runs[1:-1]))
    return re.compile(runs[0] + (f"{middle}.*{runs[-1]}" if len(runs) > 1 else ""), re.DOTALL)

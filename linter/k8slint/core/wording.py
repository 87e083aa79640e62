"""Small helpers for messages."""

from collections.abc import Iterable


def plural(count: int, noun: str) -> str:
    many = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{count:,} {noun if count == 1 else many}"


def listed(items: Iterable[object], last: str = "and", most: int = 5) -> str:
    """Return text such as `a, b and c`, shortened if there are more than `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} {last} {words[-1]}" if len(words) > 1 else "".join(words)


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """Return the known word that is most similar to `word`, or None if none is similar."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def edit_distance(one: str, other: str) -> int:
    """Return the number of letters to add, remove or replace to turn one word into the other."""
    from difflib import SequenceMatcher

    changes = SequenceMatcher(None, one, other).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in changes if tag != "equal")


def unknown_name(what: str, word: str, known: Iterable[str]) -> str:
    """Return the error message for a mistyped name, with a suggestion."""
    names = list(known)
    if suggestion := closest(word, names):
        return f"unknown {what} '{word}'; did you mean '{suggestion}'?"
    choices = f"; choose from {', '.join(names)}" if 0 < len(names) <= 12 else ""
    return f"unknown {what} '{word}'{choices}"

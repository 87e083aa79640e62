"""Gets the event stream of ruamel.yaml, from its C parser if that is installed.

`load` and `compose` are never called. They are many times slower, reject files that kubectl
accepts, and can recurse in C until the process crashes.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, TypeVar

from k8slint.core.wording import plural
from k8slint.inputs.system.limits import Unreadable

T = TypeVar("T")

# The pure parser takes seconds for each megabyte, so above this size it does not retry text that is
# certainly invalid.
SLOW_TO_PARSE_AGAIN = 256 * 1024
_AT_THE_END = ("found unexpected end of stream", "could not find expected", "did not find expected")


@cache
def _c_parser() -> Any:
    try:
        from _ruamel_yaml import CParser
    except ImportError:
        return None
    return CParser


def import_parsers() -> None:
    """Import the parsers before threads start, since importing ruamel.yaml in two can deadlock."""
    import ruamel.yaml  # noqa: F401

    _c_parser()


def consume(source: str, consumer: Callable[[Iterator[Any]], T], is_strict: bool = False) -> T:
    """Pass the parser events of `source` to `consumer`, and return its result.

    The C parser is an old libyaml that rejects valid text such as `{image: nginx:1.2}`, so the pure
    parser retries after an error. This also makes the messages the same with and without the C
    parser. With `is_strict`, valid YAML that kubectl rejects is an error too.
    """
    from ruamel.yaml.error import YAMLError

    if parser := _c_parser():
        try:
            return consumer(iter(parser(source).get_event, None))
        except (YAMLError, UnicodeError) as error:
            if len(source) > SLOW_TO_PARSE_AGAIN and _is_truncated(error, source):
                raise _explain(error, source) from None
    from k8slint.inputs.syntax.pure_parser import pure_events

    try:
        return consumer(pure_events(source, is_strict))
    except YAMLError as error:
        raise _explain(error, source) from None
    except (ValueError, OverflowError, AssertionError, NotImplementedError):
        # The pure parser raises these for an escape outside Unicode, or an unusual directive.
        raise Unreadable("not valid YAML") from None


def passes_syntax_check(source: str) -> bool:
    """Check the syntax quickly, without building values. False means that a full parse is needed.

    This check has no limits, and takes quadratic time on deeply nested brackets. The caller must
    rule those out first.
    """
    parser = _c_parser()
    if not parser:
        return False
    from ruamel.yaml.error import YAMLError

    try:
        parser(source).raw_parse()
    except (YAMLError, UnicodeError):
        return False
    return True


def _is_truncated(error: Any, source: str) -> bool:
    mark = getattr(error, "problem_mark", None)
    return bool(mark and mark.line >= source.count("\n") and error.problem.startswith(_AT_THE_END))


def _explain(error: Any, source: str) -> Unreadable:
    if hasattr(error, "position"):
        message = "the text contains a control character, which YAML does not allow; delete it"
        return Unreadable(message, error.position)
    offset = error.problem_mark.index if error.problem_mark else 0
    if source[offset : offset + 1] == "\t":
        return Unreadable("the line is indented with a tab; YAML allows only spaces", offset)
    line_before = source.rfind("\n", 0, max(source.rfind("\n", 0, offset), 0))
    if (space := source.find("\xa0", line_before + 1, offset + 1)) >= 0:
        return Unreadable(
            "not valid YAML: the line has a no-break space; replace it with a normal space", space
        )
    # The parser's message quotes the input, which may be part of a Secret.
    problem = re.sub(
        r"(?:, but (?:found|got))? ['\"](?![^\w\s]['\"]|<[a-z ]+>').*", "", error.problem or ""
    )
    context = f" {error.context}" if error.context else ""
    if error.context_mark and error.problem_mark:
        lines_back = error.problem_mark.line - error.context_mark.line
        if lines_back:
            context += f" that starts {plural(lines_back, 'line')} earlier"
    return Unreadable(f"not valid YAML: {problem}{context}", offset)

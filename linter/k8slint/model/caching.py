"""Caches the results of a function for the lifetime of a cluster, or of one of its indexes."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def cached(function: F) -> F:
    """Cache a function's results in its first argument, which must have `answers`."""

    @wraps(function)
    def wrapper(owner: Any, *arguments: Any) -> Any:
        answers = owner.answers[function]
        if (answer := answers.get(arguments, answers)) is answers:
            answer = answers[arguments] = function(owner, *arguments)
        return answer

    return cast(F, wrapper)

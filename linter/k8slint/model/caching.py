"""Remembers answers for as long as the cluster or catalog that they are about lives."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def cached(function: F) -> F:
    """Asks a function of a cluster, or of a catalog, once for each set of further arguments."""

    @wraps(function)
    def ask(holder: Any, *arguments: Any) -> Any:
        answers = holder.answers[function]
        if (answer := answers.get(arguments, answers)) is answers:
            answer = answers[arguments] = function(holder, *arguments)
        return answer

    return cast(F, ask)

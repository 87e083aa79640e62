"""Lets many readers of templates share each call of Helm.

A reader is a generator. It yields the jobs that it needs next, and is sent their outcomes.
"""

from collections.abc import Callable, Generator, Iterable
from itertools import islice
from typing import Any, TypeVar, cast

from k8slint.core.values import strings_in, with_strings
from k8slint.inputs.sources.go_templates.evaluation import Job, Outcome, evaluate
from k8slint.inputs.sources.run import Run

T = TypeVar("T")

Reader = Generator[list[Job], list[Outcome], T]


def result_of(reader: Reader[T], run: Run) -> T:
    try:
        jobs = next(reader)
        while True:
            jobs = reader.send(evaluate(jobs, run))
    except StopIteration as end:
        return cast(T, end.value)


def together(readers: Iterable[Reader[T]]) -> Reader[list[T]]:
    """Their results, in order. The first exception ends them all."""
    results: dict[Reader[T], T] = {}
    replies: dict[Reader[T], Any] = dict.fromkeys(every := list(readers))
    while True:
        asked = {}
        for reader, reply in replies.items():
            try:
                asked[reader] = reader.send(reply)
            except StopIteration as end:
                results[reader] = end.value
        if not asked:
            return [results[reader] for reader in every]
        outcomes = iter((yield [job for jobs in asked.values() for job in jobs]))
        replies = {reader: list(islice(outcomes, len(jobs))) for reader, jobs in asked.items()}


def with_strings_rendered(value: Any, render: Callable[[str], Reader[str]]) -> Reader[Any]:
    """Each string is a template by itself, and so is each key."""
    templates = list(dict.fromkeys(each for each in strings_in(value) if "{{" in each))
    if not templates:
        return value
    outputs = yield from together(map(render, templates))
    return with_strings(value, dict(zip(templates, outputs, strict=True)))

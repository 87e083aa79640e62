"""Runs renders side by side, with a progress bar for a terminal."""

import os
import sys
from collections.abc import Callable, Sequence
from typing import TypeVar

from k8slint.core.settings import Settings
from k8slint.inputs.yaml_events import import_parsers

T = TypeVar("T")
R = TypeVar("R")

_BAR = 24


def jobs_of(settings: Settings) -> int:
    if settings.jobs:
        return settings.jobs
    usable = getattr(os, "sched_getaffinity", None)
    return len(usable(0)) if usable else os.cpu_count() or 1


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], settings: Settings, doing: str
) -> list[R]:
    """Results in the order of the items. Threads suffice, as the time goes to other programs."""
    if len(items) < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor, as_completed

    import_parsers()
    pool = ThreadPoolExecutor(jobs_of(settings))
    try:
        futures = [pool.submit(work, item) for item in items]
        for done, _ in enumerate(as_completed(futures), 1):
            if settings.progress:
                bar = ("#" * (_BAR * done // len(items))).ljust(_BAR, "-")
                print(f"\r{doing} [{bar}] {done}/{len(items)}", end="", file=sys.stderr, flush=True)
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)
        if settings.progress:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

"""Runs renders side by side, with a progress bar for a terminal."""

import os
import shutil
from collections.abc import Callable, Sequence
from typing import TypeVar

from k8slint.core.settings import CollectSettings
from k8slint.inputs.system.programs import programs_stopped

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(
    work: Callable[[T], R], items: Sequence[T], settings: CollectSettings, doing: str
) -> list[R]:
    """Results in the order of the items. Threads suffice, as the time goes to other programs."""
    if len(items) < 2:
        return [work(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    pool = ThreadPoolExecutor(settings.jobs or cores)
    try:
        results = pool.map(work, items)
        if not settings.progress:
            return list(results)
        from tqdm import tqdm

        # Left to measure it, tqdm shows nothing on a terminal that states no size.
        columns, rows = shutil.get_terminal_size()
        return list(tqdm(results, doing, len(items), leave=False, ncols=columns - 1, nrows=rows))
    except (KeyboardInterrupt, SystemExit):
        with programs_stopped():
            pool.shutdown(cancel_futures=True)
        raise
    finally:
        pool.shutdown(cancel_futures=True)

"""Uses a second core on a large target, without sending anything between processes.

Most rules find nothing. A forked scout tries them from the last one backwards, and ticks off those
that are quiet, while the run itself goes forwards and skips what is ticked. Every finding is still
made by the run, so the output cannot depend on the scout, and nothing ever waits for it.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from k8slint.engine.selection import Enabled
from k8slint.inputs.parallel import jobs_of
from k8slint.model.cluster import Cluster

_FEWEST_WORKLOADS = 500


@contextmanager
def scout(cluster: Cluster, rules: Sequence[Enabled]) -> Iterator[Callable[[Enabled], bool]]:
    """Gives a test for whether one of these rules is known by now to find nothing."""
    if not _is_worth_it(cluster):
        yield lambda _: False
        return
    import mmap
    import signal

    positions = {each.rule: position for position, each in enumerate(rules)}
    with mmap.mmap(-1, len(rules) + 1) as quiet:
        try:
            process = os.fork()
        except OSError:
            process = -1
        if process == 0:
            try:
                for each in reversed(rules):
                    with suppress(Exception):
                        found = iter(each.rule.check(cluster, *each.arguments))
                        quiet[positions[each.rule]] = next(found, None) is None
            finally:
                os._exit(0)
        try:
            yield lambda each: each.rule in positions and bool(quiet[positions[each.rule]])
        finally:
            if process > 0:
                with suppress(OSError):
                    os.kill(process, signal.SIGKILL)
                    os.waitpid(process, 0)


def _is_worth_it(cluster: Cluster) -> bool:
    threading = sys.modules.get("threading")
    return (
        len(cluster.workloads) >= _FEWEST_WORKLOADS
        and jobs_of(cluster.settings) > 1
        # Forking is safe only there, and with one thread.
        and sys.platform == "linux"
        and (threading is None or threading.active_count() == 1)
        # A dump is large enough for a second copy to matter.
        and not any(workload.object.live for workload in cluster.workloads)
    )

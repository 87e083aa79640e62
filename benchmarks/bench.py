"""Times k8slint beside a yardstick, in turns and in one run, and prints the ratios.

python benchmarks/bench.py [NAME...]
"""

import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from dump import write_dump
from trees import MAKE_FLEET, SHARED, write_charts, write_fleet, write_twins

CORPUS = SHARED / "corpus/rendered"
K8SLINT = [str(Path(sys.executable).with_name("k8slint"))]
CHECK = [*K8SLINT, "--no-config", "--no-cache"]
IMPORTS = [sys.executable, "-c", "import ruamel.yaml, pluggy, argparse, importlib.metadata"]
POLICY = """\
package main

deny contains "a Pod needs an owner" if {
    input.kind == "Pod"
    not input.metadata.ownerReferences
}
"""


@dataclass(frozen=True, slots=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3f} s, {self.megabytes:,.0f} MB"


def cost_of(command: Sequence[object]) -> Cost:
    with tempfile.TemporaryFile() as said:
        start = time.perf_counter()
        process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=said)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        said.seek(0)
        # A run that fails is quick, and must not pass for a result.
        if (complaint := said.read().decode()) or process.returncode not in (0, 1):
            raise SystemExit(f"{command} ended with status {process.returncode}:\n{complaint}")
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def in_turns(rounds: int, *commands: Sequence[object]) -> list[Cost]:
    """The median of each, so that a busy moment hits all alike and counts for none."""
    costs = [[cost_of(command) for command in commands] for _ in range(rounds)]
    return [sorted(each, key=lambda c: c.seconds)[rounds // 2] for each in zip(*costs, strict=True)]


def against_conftest(path: Path, scratch: Path, aim: int) -> str:
    (scratch / "policy.rego").write_text(POLICY)
    conftest = ["conftest", "test", "--policy", scratch / "policy.rego", path]
    ours, theirs = in_turns(5, [*CHECK, path], conftest)
    ratio = theirs.seconds / ours.seconds
    return f"{ratio:.1f} times as fast as conftest (aim: {aim}) | {ours} | {theirs}"


def charts(scratch: Path) -> Iterator[str]:
    yield against_conftest(CORPUS, scratch, 6)


def fleet(scratch: Path) -> Iterator[str]:
    write_fleet(scratch / "fleet", 2000)
    yield against_conftest(scratch / "fleet", scratch, 4)


def one_chart(_: Path) -> Iterator[str]:
    by_size = sorted(CORPUS.rglob("*.yaml"), key=lambda path: path.stat().st_size)
    ours, bare = in_turns(41, [*CHECK, by_size[len(by_size) // 2]], IMPORTS)
    yield f"{ours.seconds / bare.seconds:.2f} times the bare imports (aim: 1.5) | {ours} | {bare}"


def growth(scratch: Path) -> Iterator[str]:
    for count in (2000, 20000):
        write_fleet(scratch / str(count), count)
    large, small = in_turns(3, [*CHECK, scratch / "20000"], [*CHECK, scratch / "2000"])
    ratio = large.seconds / small.seconds
    yield f"{ratio:.1f} times as long for 10 times the fleet (aim: 11) | {large} | {small}"
    write_twins(scratch / "twins", 2000)
    command = [*CHECK, str(scratch / "twins"), "--format", "json"]
    findings = len(json.loads(subprocess.run(command, capture_output=True).stdout)["findings"])
    yield f"{findings} findings for 2,000 services with one selector | {cost_of(command)} |"


def dump(scratch: Path) -> Iterator[str]:
    write_dump(scratch / "dump.json", 50_000)
    cost = cost_of([*K8SLINT, "drain", "--no-config", scratch / "dump.json"])
    yield f"50,000 pods (aim: 15 s, 2,000 MB) | {cost} |"


def again(scratch: Path) -> Iterator[str]:
    os.environ["K8SLINT_CACHE_DIR"] = str(scratch / "cache")
    if not (tree := os.environ.get("CHARTS")):
        write_charts(scratch / "charts", 60)
    command = [*K8SLINT, "--no-config", "--platform", "eks", tree or scratch / "charts"]
    first, [later] = cost_of(command), in_turns(5, command)
    ratio = first.seconds / later.seconds
    yield f"{ratio:.1f} times as fast as at first (aim: 10) | {later} | {first}"


WORK: dict[Callable[[Path], Iterator[str]], tuple[str | Path, ...]] = {
    charts: ("conftest", CORPUS),
    fleet: ("conftest", MAKE_FLEET),
    one_chart: (CORPUS,),
    growth: (MAKE_FLEET,),
    dump: (),
    again: ("helm",),
}


def main(names: Sequence[str]) -> None:
    known = {work.__name__: work for work in WORK}
    if unknown := [name for name in names if name not in known]:
        raise SystemExit(f"unknown benchmark '{unknown[0]}'; choose from {', '.join(known)}")
    # As installing from a wheel does. An editable install may never get to write its bytecode.
    for package in ("linter", "rules"):
        compileall.compile_dir(Path(__file__).parents[1] / package, quiet=1)
    print("| Work | Result | k8slint | Yardstick |\n|---|---|---|---|")
    for name in names or known:
        needs = WORK[known[name]]
        if absent := [
            n for n in needs if not (n.exists() if isinstance(n, Path) else shutil.which(n))
        ]:
            print(f"| {name} | skipped, as {absent[0]} is absent | | |")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            for row in known[name](Path(scratch)):
                print(f"| {name} | {row} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

"""`python -m benchmarks.mining`: seqmine against itself, for output kinds, cliffs, start-up and the flow."""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import cyclopts

from benchmarks.peers.inputs import INPUTS, STANDARD, files_of
from benchmarks.peers.miners import Job, Run, run_seqmine
from benchmarks.public import ROOT, complete_journey

_MINE_SAMPLE = ["-m", "seqmine", "mine", str(ROOT / "data" / "synthetic_shop.csv")]
_ADDED_STAGES = ("analysis", "report")


def _best(name: str, min_count: int, patterns: str = "all") -> Run:
    job = Job(files_of(name, 0), min_count, patterns)
    runs = [run_seqmine(job, None, 120) for _ in range(3)]
    assert all(run.digest for run in runs), f"Mining {name} failed or was cut off."
    return min(runs, key=lambda run: run.seconds)


def _process_seconds(arguments: list[str], **environment: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True
    )
    return time.perf_counter() - began


def kinds() -> None:
    for name in STANDARD:
        every, closed, maximal = (
            _best(name, INPUTS[name].min_count, kind).seconds for kind in ("all", "closed", "maximal")
        )
        print(
            f"{name}: all {every:.3f} s; closed {closed / every:.2f} times that, maximal {maximal / every:.2f}"
        )


def cliff() -> None:
    high, low = _best("online-retail", 44), _best("online-retail", 31)
    growth = low.seconds / high.seconds
    print(f"Online Retail at 31: {low.seconds:.2f} s, {growth:.1f} times that at 44; {low.megabytes:.0f} MB")


def start() -> None:
    pairs = [
        (_process_seconds(_MINE_SAMPLE), _process_seconds(["-c", "import duckdb, pyarrow, pandas, numba"]))
        for _ in range(5)
    ]
    ours, imports = map(median, zip(*pairs, strict=True))
    with TemporaryDirectory() as empty:
        first = _process_seconds(_MINE_SAMPLE, NUMBA_CACHE_DIR=empty)
    print(
        f"seqmine mine: {ours:.2f} s, {ours / imports:.2f} times the imports; {first:.1f} s when it compiles"
    )


def flow() -> None:
    """The stages of a run against `seqmine.mine`, each at the best of three in one process."""
    import seqmine

    inputs = {
        "Complete Journey by product": (complete_journey("transactions"), {"min_count": 173}),
        "c10-t2.5": (files_of("c10-t2.5", 0).spmf, {"min_count": 625}),
    }
    for title, (source, options) in inputs.items():
        runs, mined = [], []
        for _ in range(3):
            with TemporaryDirectory() as folder:
                runs.append(seqmine.run(source, workspace=folder, **options).manifest["stages"])
            began = time.perf_counter()
            seqmine.mine(source, **options)
            mined.append(time.perf_counter() - began)
        stages, alone = min(runs, key=lambda run: sum(stage["seconds"] for stage in run)), min(mined)
        added = sum(stage["seconds"] for stage in stages if stage["name"] in _ADDED_STAGES)
        shared = sum(stage["seconds"] for stage in stages) - added
        print(
            f"{title}: seqmine.mine {alone:.2f} s; the same stages in the flow {shared / alone:.1f} times that, "
            f"and {(shared + added) / alone:.1f} with analysis and report"
        )


def first_run() -> None:
    """A whole `seqmine run` on Complete Journey with no threshold, against an empty flow on Prefect's own server."""
    from benchmarks.flow_overhead import EMPTY_FLOW
    from seqmine.flows.server.connection import NO_TELEMETRY

    with TemporaryDirectory() as folder:
        environment = NO_TELEMETRY | {"PREFECT_HOME": str(Path(folder, "home"))}
        empty = min(_process_seconds(["-c", EMPTY_FLOW], **environment) for _ in range(2))
        ours = _process_seconds(
            ["-m", "seqmine", "run", str(complete_journey("transactions")), "--workspace", folder]
        )
    print(f"seqmine run on Complete Journey: {ours:.1f} s, {ours / empty:.2f} times an empty flow")


def measure(*parts: str) -> None:
    """Parts: kinds, cliff, start, flow, first_run. Default: all."""
    known = {part.__name__: part for part in (kinds, cliff, start, flow, first_run)}
    for part in parts or known:
        known[part]()


if __name__ == "__main__":
    cyclopts.run(measure)

"""`python -m benchmarks.measures`: the CPU time to count and to measure patterns, beside the time to mine them."""

import sys
import time
from collections.abc import Callable
from typing import TypeVar

from benchmarks.peers.inputs import INPUTS, files_of
from seqmine.analysis.measures.columns import measure_patterns
from seqmine.api import mine_source
from seqmine.execution.workers import Workers
from seqmine.matching import count_patterns
from seqmine.sequences.model import GapTicks
from seqmine.settings import Settings

Result = TypeVar("Result")

_NAMES = ("online-retail", "cj-product", "fifa", "sign", "c10-t2.5")
_ROW = "{:<15}{:>11}{:>8}{:>8}{:>10}{:>13}{:>15}"


def _timed(work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.process_time()
    return work(), time.process_time() - start


def _row(name: str) -> str:
    path, settings = files_of(name, 0).spmf, Settings(min_count=INPUTS[name].min_count, patterns="all")
    workers = Workers.on_threads(settings)
    found, mining = _timed(lambda: mine_source(path, settings))
    counts, counting = _timed(lambda: count_patterns(found.sequences, found.coded, GapTicks(), workers))
    mined = found.to_arrow()["count"]
    if counts.tolist() != mined.to_pylist():
        sys.exit(f"Matching and mining disagree on {name}.")
    _, default = _timed(lambda: measure_patterns(found.sequences, found.coded, settings, workers, mined))
    _, every = _timed(
        lambda: measure_patterns(
            found.sequences, found.coded, Settings(measure_limit=len(found)), workers, mined
        )
    )
    seconds = (f"{figure:.2f}" for figure in (mining, counting, default, every))
    return _ROW.format(name, f"{len(found):,}", *seconds, f"{default / mining:.1f}")


if __name__ == "__main__":
    _row("bms1")  # Loads the compiled code.
    print(_ROW.format("input", "patterns", "mine", "count", "measure", "measure all", "measure/mine"))
    for name in _NAMES:
        print(_row(name), flush=True)

"""Time every feature through Python, the command line and the flow, at three sizes.

    python -m benchmarks.wide [FEATURE...] [--through python command flow] [--full] [--rows N] [--seed N]

docs/timing.md explains the columns.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from typing import Any

from benchmarks.wide.features import SMALL_ROWS, Case, features
from benchmarks.wide.timing import make_inputs, time_feature
from seqmine.flows.server import NO_TELEMETRY, workspace_server
from seqmine.flows.session import await_server
from seqmine.store.layout import Store

INTERFACES = ("python", "command", "flow")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", default=["*"], help="names or globs: " + " ".join(features(0)))
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the largest input")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="give CPU seconds, for a busy machine")
    parser.add_argument("--full", action="store_true", help="time the command and the flow at every size too")
    arguments = parser.parse_args()
    table = features(arguments.rows)
    chosen = {name for name in table if any(fnmatch(name, glob) for glob in arguments.features)}
    if not chosen:
        parser.error(f"no such feature. Choose from: {' '.join(table)}")
    names = [name for name in table if name in chosen | {table[name].plain for name in chosen}]
    if arguments.rows < 10 * SMALL_ROWS:
        parser.error(f"--rows must be at least {10 * SMALL_ROWS}")
    rows = {100: SMALL_ROWS, 10: arguments.rows // 10, 1: arguments.rows}
    cases = [Case(size, 1000 * arguments.seed + stream) for stream, size in rows.items()]

    with workspace_server(Store.create(cases[0].folder.parent / "server")) as server:
        os.environ.update(NO_TELEMETRY | server.environment)
        multiprocessing.set_forkserver_preload(["benchmarks.wide.preload"])
        _in_process(make_inputs, names, cases)
        await_server(server)  # Its start would slow the first features.
        sizes = "".join(f"{case.rows:>11,}" for case in cases)
        print(f"{'feature':<16}{'through':<8}{sizes}{'growth':>8}{'peak MB':>9}{'growth':>8}{'to plain':>10}")
        failures = sum(
            _time_all(names, interface, cases, arguments.full or interface == "python", arguments.cpu)
            for interface in arguments.through
        )
    sys.exit(1 if failures else 0)


def _time_all(names: list[str], interface: str, cases: list[Case], every_size: bool, cpu: bool) -> int:
    """Print a row for each feature, and give the number that failed."""
    table, seconds, failures = features(0), dict[str | None, list[float]](), 0
    for name in names:
        if getattr(table[name], interface) is None:
            continue
        warm_up = cases[:1] if interface == "python" or not seconds else []
        timed = cases if every_size else cases[1:2]
        try:
            timings = _in_process(time_feature, name, interface, warm_up + timed)[len(warm_up) :]
        except Exception as error:
            print(f"{name:<16}{interface:<8} failed: {error!r}", flush=True)
            failures += 1
            continue
        own = seconds[name] = [run.cpu_seconds if cpu else run.seconds for run in timings]
        plain, peak = seconds.get(table[name].plain), timings[-1].megabytes
        if every_size:
            figures = "".join(f"{figure:>11.2f}" for figure in own)
            figures += f"{own[2] / own[1]:>8.1f}{peak:>9,.0f}{peak / timings[1].megabytes:>8.1f}"
        else:
            figures = f"{own[0]:>22.2f}{peak:>28,.0f}{'':>8}"
        ratio = f"{own[-1] / plain[-1]:>10.1f}" if plain else ""
        print(f"{name:<16}{interface:<8}{figures}{ratio}", flush=True)
    return failures


def _in_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    main()

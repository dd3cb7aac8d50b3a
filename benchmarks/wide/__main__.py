"""Time every feature through Python, the command line and the flow, at three sizes.

    python -m benchmarks.wide [FEATURE...] [--through python command flow] [--rows N] [--seed N] [--cpu]

docs/timing.md explains the columns.
"""

import argparse
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from typing import Any

from benchmarks.wide.features import SMALL_ROWS, Case, features
from benchmarks.wide.timing import Timing, make_inputs, time_feature
from seqmine.flows.server.connection import NO_TELEMETRY, workspace_server
from seqmine.flows.session import await_server
from seqmine.store.layout import Store

INTERFACES = ("python", "command", "flow")

Timings = dict[str, list[Timing]]
"""One feature's, by interface and then by size."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("features", nargs="*", default=["*"], help="names or globs: " + " ".join(features(0)))
    parser.add_argument("--through", nargs="+", choices=INTERFACES, default=INTERFACES)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of the largest input")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="give CPU seconds, for a busy machine")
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

    # An installed package has its bytecode cached.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with workspace_server(Store.create(cases[0].folder.parent / "server")) as server:
        os.environ.update(NO_TELEMETRY | server.environment)
        multiprocessing.set_forkserver_preload(["benchmarks.wide.preload"])
        _in_process(make_inputs, names, cases)
        await_server(server)  # Its start would slow the first features.
        failures = _time_all(names, arguments.through, cases, arguments.cpu)
    sys.exit(1 if failures else 0)


def _time_all(names: list[str], interfaces: list[str], cases: list[Case], cpu: bool) -> int:
    """Print a table in Markdown, a row at a time, and give the number of features that failed."""
    print(f"Seconds at {' / '.join(f'{case.rows:,}' for case in cases)} rows.\n")
    headers = ["Feature", *map(str.title, interfaces), "Growth", "To plain", "Peak MB", "Its growth"]
    _print_row(headers)
    _print_row(["---"] * len(headers))
    table, timed = features(0), dict[str | None, Timings]()
    for name in names:
        try:
            timed[name] = own = {
                interface: _in_process(time_feature, name, interface, cases, cpu)
                for interface in interfaces
                if getattr(table[name], interface)
            }
        except Exception as error:
            _print_row([f"`{name}`", f"failed: {error!r}"])
            continue
        if own:
            seconds = (" / ".join(map(_seconds, own.get(interface, ()))) for interface in interfaces)
            _print_row([f"`{name}`", *seconds, *_worst(own, timed.get(table[name].plain, {}))])
    return len(names) - len(timed)


def _worst(own: Timings, plain: Timings) -> list[str]:
    """Each figure is that of the interface where it is highest."""
    growth = max(runs[2].seconds / runs[1].seconds for runs in own.values())
    to_plain = [runs[2].seconds / plain[way][2].seconds for way, runs in own.items() if way in plain]
    peak = max(runs[2].megabytes for runs in own.values())
    peak_growth = max(runs[2].megabytes / runs[1].megabytes for runs in own.values())
    return [f"{growth:.1f}", f"{max(to_plain):.1f}" if to_plain else "", f"{peak:,.0f}", f"{peak_growth:.1f}"]


def _seconds(timing: Timing) -> str:
    return f"{timing.seconds:.{2 if timing.seconds < 0.995 else 1}f}"


def _print_row(cells: Iterable[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _in_process(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


if __name__ == "__main__":
    main()

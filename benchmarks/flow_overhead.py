"""`seqmine run` on the sample against an empty Prefect flow, as whole processes.

    python -m benchmarks.flow_overhead install|own|running [--repeats 3]

`own` sets the workspace's server against Prefect's ephemeral one, and `running` puts both on one server
that is already up. `install` is the first run of all, with nothing compiled and no database.
A run computes all its stages, unless it is marked as cached.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from seqmine.flows.server.connection import NO_TELEMETRY, workspace_server
from seqmine.store.layout import Store

SAMPLE = Path(__file__).parent.parent / "data" / "synthetic_shop.csv"
EMPTY_FLOW = "from prefect import flow\n\n@flow\ndef empty():\n    pass\n\nempty()\n"


def seconds(arguments: list[object], folder: Path, environment: dict[str, str]) -> float:
    began = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def first_run(folder: Path, environment: dict[str, str], repeats: int) -> str:
    pairs = []
    for repeat in range(repeats):
        new = folder / str(repeat)
        new.mkdir()
        fresh = environment | {"PREFECT_HOME": str(new / "home"), "NUMBA_CACHE_DIR": str(new / "compiled")}
        empty = seconds([folder / "empty.py"], new, fresh)
        pairs.append((seconds(["-m", "seqmine", "run", SAMPLE], new, fresh), empty))
    ours, empty = map(median, zip(*pairs, strict=True))
    return f"first run: seqmine run {ours:.2f} s, empty flow {empty:.2f} s, ratio {ours / empty:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", choices=["install", "own", "running"])
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "empty.py").write_text(EMPTY_FLOW)
        environment |= NO_TELEMETRY | {"PREFECT_HOME": str(folder / "home")}
        if arguments.server == "running":
            environment |= stack.enter_context(workspace_server(Store.create(folder / "server"))).environment
        if arguments.server == "install":
            print(first_run(folder, environment, arguments.repeats))
            return
        pairs, cached = [], []
        for _ in range(arguments.repeats + 1):
            empty = seconds(["empty.py"], folder, environment)
            pairs.append((seconds(["-m", "seqmine", "run", SAMPLE], folder, environment), empty))
            if arguments.server == "running":
                cached.append((seconds(["-m", "seqmine", "run", SAMPLE], folder, environment), empty))
            shutil.rmtree(Store.open(folder).stages)
            shutil.rmtree(Store.open(folder).reports)
    rows = {"median": tuple(map(median, zip(*pairs[1:], strict=True)))} if arguments.repeats else {}
    if arguments.server == "own":
        rows["first, with a new database"] = pairs[0]
    else:
        rows["median, cached"] = tuple(map(median, zip(*cached, strict=True)))
    for title, (ours, empty) in rows.items():
        print(f"{title}: seqmine run {ours:.2f} s, empty flow {empty:.2f} s, ratio {ours / empty:.2f}")


if __name__ == "__main__":
    main()

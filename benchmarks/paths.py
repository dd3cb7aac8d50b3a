"""`python -m benchmarks.paths [PYTHON]`: direct steps and the steps around one item, on 5 million events in Parquet.

PYTHON is an interpreter that has Retentioneering. Each side runs in a process of its own, and is timed from the
file to both tables, after its imports and a small first call.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_PAGES, _MEAN_LENGTH = 50, 10
_TIMED = """
import json, re, sys, time
{job}
job(sys.argv[1])
start, began = time.perf_counter(), time.process_time()
steps = job(sys.argv[2])
seconds, cpu = time.perf_counter() - start, time.process_time() - began
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())
print(json.dumps([seconds, cpu, int(peak[1]) / 2**20, steps]))
"""
_SEQMINE = """
import seqmine
def job(path):
    direct = seqmine.paths(path)
    {around}before="page_7", after="page_7", steps=5)
    return sum(direct.table["times"].to_pylist())
"""
_RETENTIONEERING = """
import pandas, retentioneering
def job(path):
    stream = retentioneering.Eventstream(pandas.read_parquet(path))
    direct = stream.transition_graph_data(edge_weight="count")
    stream.step_matrix_data(max_steps=5, anchor="page_7")
    return int(direct.filter(like="page_", axis=0).filter(like="page_", axis=1).sum().sum())
"""


def write_events(path: Path, events: int, seed: int = 0) -> None:
    """Sessions that walk a random site, in the order of time, as a log has them."""
    random = np.random.default_rng(seed)
    firsts = np.append(0, np.flatnonzero(random.random(events - 1) < 1 / _MEAN_LENGTH) + 1)
    lengths = np.diff(firsts, append=events)
    owners = np.repeat(np.arange(len(firsts)), lengths)
    pages = np.cumsum(random.geometric(0.15, events)) % _PAGES
    elapsed = np.cumsum(random.geometric(1 / 40, events))
    seconds = (
        elapsed + (random.integers(0, 365 * 86400, len(firsts)) - elapsed[firsts])[owners] + 1_704_067_200
    )
    columns = {
        "user_id": pa.array(owners),
        "event": pa.array([f"page_{page}" for page in range(_PAGES)]).take(pages),
        "timestamp": pa.array(seconds * 10**6, pa.timestamp("us")),
    }
    pq.write_table(pa.table(columns).take(np.argsort(seconds, kind="stable")), path)


def main(peer: str | None = None) -> None:
    sides = {
        "seqmine": (sys.executable, _SEQMINE.format(around="direct.paths(")),
        "seqmine, reading twice": (sys.executable, _SEQMINE.format(around="seqmine.paths(path, ")),
    }
    if peer:
        sides["Retentioneering"] = peer, _RETENTIONEERING
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in ("small.parquet", "large.parquet")]
        for file, events in zip(files, (2_000, 5_000_000), strict=True):
            write_events(file, events)
        for name, (python, job) in sides.items():
            done = subprocess.run(
                [python, "-c", _TIMED.format(job=job), *files],
                env=os.environ | {"RETENTIONEERING_NO_TRACK": "1"},
                stdout=subprocess.PIPE,
                check=True,
            )
            seconds, cpu, memory, steps = json.loads(done.stdout.splitlines()[-1])
            print(
                f"{name:<24}{seconds:>7.2f} s{cpu:>7.2f} CPU s{memory:>7.2f} GB{steps:>12,} steps", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

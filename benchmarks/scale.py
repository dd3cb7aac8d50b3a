"""`python -m benchmarks.scale [growth|growth_spmf|memory|stages|workers|spark]...`: many customers, and Dask.

The data is Agrawal and Srikant's C10-T2.5-S4-I1.25, as Parquet rows or SPMF in benchmarks/work/. Every time is that of
a whole command, from those rows to the table of patterns, unless its line says otherwise. With `prepare` first,
the data is only generated.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow.parquet as pq

from benchmarks.peers import digest
from seqmine.generate import generate_file

_WORK = Path(__file__).parent / "work"
_DATA = {
    "growth": [{"customers": 250_000}, {"customers": 2_500_000}],
    "growth_spmf": [{"ending": "spmf", "customers": 250_000}, {"ending": "spmf", "customers": 2_500_000}],
    "memory": [{"customers": 10_000_000}],
    "stages": [{"customers": 1_000_000}],
    "workers": [{"customers": 250_000, "baskets": 20, "products": 100}],
    "spark": [{"customers": 250_000}],
}
"""The workers' data is dense, since the usual data takes a minute only at a size where reading it takes longer."""
_SUPPORT, _DENSE_SUPPORT = 0.0025, 0.005
_IN_PYTHON = """
import sys, time, seqmine
seqmine.mine(seqmine.generate_table(model="quest", customers=2000), min_support=0.01)
began = time.perf_counter()
seqmine.mine(sys.argv[1], min_support=sys.argv[2], patterns="all")
print(time.perf_counter() - began)
"""


class Timed(NamedTuple):
    seconds: float
    peak: float
    """GB that the process and its children held together, sampled 20 times a second."""
    out: str


def _rows(ending: str = "parquet", **options: int) -> Path:
    path = _WORK / f"quest-{'-'.join(map(str, options.values()))}.{ending}"
    if not path.exists():
        generate_file(path, model="quest", **options)
    return path


def _timed(*arguments: object) -> Timed:
    began, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=out, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        out.seek(0)
        errors.seek(0)
        if process.returncode:
            raise subprocess.SubprocessError(errors.read())
        return Timed(time.perf_counter() - began, peak / 1e9, out.read())


def _mine(rows: Path, support: float, output: Path, *options: object) -> Timed:
    command = ["mine", rows, "--min-support", support, "--patterns", "all", "--output", output]
    return _timed("-m", "seqmine", *command, *options)


def growth(folder: Path, *files: Path) -> None:
    times = []
    for rows in files:
        command = _mine(rows, _SUPPORT, folder / "patterns.parquet")
        call = min(float(_timed("-c", _IN_PYTHON, rows, _SUPPORT).out) for _ in range(3))
        times.append((command.seconds, call))
        print(
            f"{rows.name}: command {command.seconds:.2f} s, {command.peak:.2f} GB; seqmine.mine {call:.2f} s"
        )
    print("Ratios: command {:.1f}, seqmine.mine {:.1f}".format(*(b / a for a, b in zip(*times, strict=True))))


def memory(folder: Path, rows: Path) -> None:
    run = _mine(rows, _SUPPORT, folder / "patterns.parquet", "--memory-limit", "4GB")
    read, found = (pq.read_metadata(path).num_rows for path in (rows, folder / "patterns.parquet"))
    print(f"{read:,} rows, {found:,} patterns: {run.seconds:.0f} s, peak {run.peak:.2f} GB of 4")


def stages(folder: Path, rows: Path) -> None:
    """The whole flow, with analysis and prediction."""
    options = ["--min-support", _SUPPORT, "--memory-limit", "2GB", "--predict", "--backtest", "--json"]
    run = _timed("-m", "seqmine", "run", rows, "--workspace", folder, *options)
    manifest = json.loads(run.out)
    print(f"{manifest['result']} {run.seconds:.0f} s, peak {run.peak:.2f} GB of 2")
    print(", ".join(f"{stage['name']} {stage['seconds']:.1f}" for stage in manifest["stages"]))


def workers(folder: Path, rows: Path) -> None:
    """A local cluster has a one-thread worker for each of `--threads`."""
    times = []
    for count in (1, 2):
        run = _mine(rows, _DENSE_SUPPORT, folder / f"{count}.parquet", "--dask", "local", "--threads", count)
        times.append(run.seconds)
        print(f"Workers: {count}, {run.seconds:.1f} s, {run.peak:.2f} GB")
    one, two = (pq.read_table(folder / f"{count}.parquet") for count in (1, 2))
    print(f"Ratio {times[0] / times[1]:.2f}; {len(two):,} patterns; the same table: {one.equals(two)}")


def spark(folder: Path, rows: Path) -> None:
    ours = _mine(rows, _SUPPORT, folder / "ours.parquet", "--dask", "local", "--threads", 2)
    theirs = _timed("-m", "benchmarks.spark", rows, _SUPPORT, folder / "spark")
    print(
        f"On Dask {ours.seconds:.1f} s, Spark {theirs.seconds:.1f} s: ratio {theirs.seconds / ours.seconds:.1f}"
    )
    digests = {digest.of_table(pq.read_table(folder / name)) for name in ("ours.parquet", "spark")}
    print(f"The same patterns and counts: {len(digests) == 1}")


def main(*names: str) -> None:
    _WORK.mkdir(exist_ok=True)
    jobs = {job.__name__: job for job in (growth, memory, stages, workers, spark)} | {"growth_spmf": growth}
    for name in [name for name in names if name != "prepare"] or jobs:
        files = [_rows(**options) for options in _DATA[name]]
        if "prepare" not in names:
            with tempfile.TemporaryDirectory(dir=_WORK) as folder:
                jobs[name](Path(folder), *files)


if __name__ == "__main__":
    main(*sys.argv[1:])

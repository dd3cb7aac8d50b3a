"""`python -m benchmarks.scale [NAME...] [--customers N]`: many customers, and Dask.

The names are growth, growth_spmf, memory, stages, stages_on_dask, small_limit, workers and spark. The data is Agrawal
and Srikant's C10-T2.5-S4-I1.25, as Parquet rows or SPMF in benchmarks/work/. Every time is that of a whole command,
from those rows on, unless its line says otherwise. With `prepare` first, the data is only generated.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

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
    "stages_on_dask": [{"customers": 1_000_000}],
    "small_limit": [{"customers": 120_000}],
    "workers": [{"customers": 250_000, "baskets": 20, "products": 100}],
    "spark": [{"customers": 250_000}],
}
"""The workers' data is dense, since the usual data takes a minute only at a size where reading it takes longer."""
_SUPPORT, _DENSE_SUPPORT = 0.0025, 0.005
_STAGE_LINE = re.compile(rb"^([a-z]+)\S* +[\d.]+ s\b.*\n", re.MULTILINE)
_AFTER_MINING = ("analysis", "drivers", "model", "predict", "backtest", "report")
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
    main_peak: float
    """The same, of the process alone."""
    out: str
    cpu: dict[str, Counter[str]]
    """Seconds of the `main` process, the `workers` and `other` processes, until each stage's line was printed."""


def _rows(ending: str = "parquet", **options: int) -> Path:
    path = _WORK / f"quest-{'-'.join(map(str, options.values()))}.{ending}"
    if not path.exists():
        generate_file(path, model="quest", **options)
    return path


def _timed(*arguments: object) -> Timed:
    began, peak, main_peak, family = time.perf_counter(), 0, 0, {}
    used, cpu, listed = Counter(), {}, 0.0
    with tempfile.TemporaryFile("w+") as out, tempfile.NamedTemporaryFile() as errors:
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=out, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                if (
                    time.perf_counter() > listed + 0.5
                ):  # Listing them takes far longer than reading their figures.
                    members, listed = [process, *process.children(recursive=True)], time.perf_counter()
                    family = {member: _role(member, process) for member in members}
                peak = max(peak, sum(member.memory_info().rss for member in family))
                main_peak = max(main_peak, process.memory_info().rss)
                stages = _STAGE_LINE.findall(Path(errors.name).read_bytes())
                for member, role in family.items():
                    seconds = sum(member.cpu_times()[:2])
                    cpu.setdefault(len(stages), Counter())[role] += seconds - used[member]
                    used[member] = seconds
            time.sleep(0.05)
        printed = Path(errors.name).read_bytes()
        if process.returncode:
            raise subprocess.SubprocessError(printed.decode())
        names, by_stage = [*map(bytes.decode, _STAGE_LINE.findall(printed)), "publishing"], {}
        for number, seconds in cpu.items():
            by_stage.setdefault(_phase(names[number]), Counter()).update(seconds)
        out.seek(0)
        return Timed(time.perf_counter() - began, peak / 1e9, main_peak / 1e9, out.read(), by_stage)


def _role(member: psutil.Process, main: psutil.Process) -> str:
    return "main" if member == main else "workers" if "spawn_main" in " ".join(member.cmdline()) else "other"


def _phase(stage: str) -> str:
    """`ingest` has the start-up too."""
    return stage if stage in ("ingest", "sequences", *_AFTER_MINING, "publishing") else "mining"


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


def _whole_flow(rows: Path, workspace: Path, *options: object) -> tuple[Timed, dict[str, Any]]:
    """Prints each stage's wall time, and the CPU time of the main process, the workers and Prefect's server."""
    command = ["run", rows, "--workspace", workspace, "--min-support", _SUPPORT, "--predict", "--backtest"]
    run = _timed("-m", "seqmine", *command, "--json", *options)
    manifest, walls = json.loads(run.out), Counter()
    for stage in manifest["stages"]:
        walls[_phase(stage["name"])] += stage["seconds"]
    print(f"{manifest['result']} {' '.join(map(str, options))}: {run.seconds:.1f} s")
    print(f"Peak: {run.main_peak:.2f} GB in the main process, {run.peak:.2f} GB with the others")
    print(f"{'':12}{'wall':>7}{'main':>7}{'workers':>8}{'other':>7}  on the workers")
    for name, cpu in [*run.cpu.items(), ("all", sum(run.cpu.values(), Counter()))]:
        wall, share = run.seconds if name == "all" else walls[name], cpu["workers"] / (cpu.total() or 1)
        print(f"{name:12}{wall:7.1f}{cpu['main']:7.1f}{cpu['workers']:8.1f}{cpu['other']:7.1f}  {share:.0%}")
    first = walls["ingest"] + walls["sequences"] + walls["mining"]
    print(f"Reading and mining took {first:.1f} s, and the run {run.seconds / first:.1f} times as long.")
    return run, manifest


def _used_workspace(folder: Path) -> Path:
    """A small run has made Prefect's database there, and has compiled the kernels."""
    rows = _rows(customers=1000)
    _timed("-m", "seqmine", "run", rows, "--workspace", folder, "--name", "small", "--predict", "--shards", 2)
    return folder


def stages(folder: Path, rows: Path) -> None:
    """The whole flow, with analysis and prediction, on threads."""
    _whole_flow(rows, _used_workspace(folder), "--memory-limit", "2GB")


def small_limit(folder: Path, rows: Path) -> None:
    _whole_flow(rows, _used_workspace(folder), "--memory-limit", "1GB")


def stages_on_dask(folder: Path, rows: Path) -> None:
    """The whole flow on one one-thread worker, and on two."""
    (one, first), (two, second) = (
        _whole_flow(rows, _used_workspace(folder / str(count)), "--dask", "local", "--threads", count)
        for count in (1, 2)
    )
    tables = [pq.read_table(folder / f"{count}/data/store/predictions/patterns.parquet") for count in (1, 2)]
    for manifest in (first, second):
        del manifest["results"]["predictions.parquet"]  # Its row groups follow the shards.
    assert first["results"] == second["results"], "The tables differ."
    assert tables[0].equals(tables[1]), "The predictions differ."
    print(f"Two workers are {one.seconds / two.seconds:.2f} times as fast, for the same tables.")


def workers(folder: Path, rows: Path) -> None:
    """A local cluster has a one-thread worker for each of `--threads`."""
    times = []
    for count in (1, 2):
        run = _mine(rows, _DENSE_SUPPORT, folder / f"{count}.parquet", "--dask", "local", "--threads", count)
        times.append(run.seconds)
        print(f"Workers: {count}, {run.seconds:.1f} s, {run.peak:.2f} GB")
    one, two = (pq.read_table(folder / f"{count}.parquet") for count in (1, 2))
    assert one.equals(two), "The tables differ."
    print(f"Ratio {times[0] / times[1]:.2f}, for the same {len(two):,} patterns.")


def spark(folder: Path, rows: Path) -> None:
    ours = _mine(rows, _SUPPORT, folder / "ours.parquet", "--dask", "local", "--threads", 2)
    theirs = _timed("-m", "benchmarks.spark", rows, _SUPPORT, folder / "spark")
    print(
        f"On Dask {ours.seconds:.1f} s, Spark {theirs.seconds:.1f} s: ratio {theirs.seconds / ours.seconds:.1f}"
    )
    digests = {digest.of_table(pq.read_table(folder / name)) for name in ("ours.parquet", "spark")}
    assert len(digests) == 1, "The patterns or their counts differ."


def main(names: list[str], customers: int | None) -> None:
    _WORK.mkdir(exist_ok=True)
    jobs = {
        job.__name__: job for job in (growth, memory, stages, stages_on_dask, small_limit, workers, spark)
    }
    jobs["growth_spmf"] = growth
    for name in [name for name in names if name != "prepare"] or jobs:
        files = [
            _rows(**options | {"customers": customers or options["customers"]}) for options in _DATA[name]
        ]
        if "prepare" not in names:
            with tempfile.TemporaryDirectory(dir=_WORK) as folder:
                jobs[name](Path(folder), *files)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--customers", type=int, help="in place of each job's own number")
    main(**vars(parser.parse_args()))

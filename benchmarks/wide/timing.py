"""Timing one feature through one interface. Each function here is called in a process of its own.

Memory comes from /proc, so this needs Linux.
"""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil

from benchmarks.wide.features import Case, Feature, features
from benchmarks.wide.inputs import make

_POLL_SECONDS = 0.005


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The process's peak resident memory."""


def make_inputs(names: list[str], cases: list[Case]) -> None:
    for case in cases:
        for name in names:
            for source in features(case.rows)[name].inputs:
                make(case, source)


def time_feature(name: str, interface: str, cases: list[Case]) -> list[Timing]:
    timings = []
    for case in cases:
        feature = features(case.rows)[name]
        job = getattr(feature, interface)
        with _among_inputs(feature, case):
            timings.append(_time_command(job) if interface == "command" else _time_call(job))
    return timings


@contextmanager
def _among_inputs(feature: Feature, case: Case) -> Iterator[None]:
    with TemporaryDirectory(dir=case.folder.parent) as folder, chdir(folder):
        for name in feature.inputs:
            source = case.folder / name
            # A job may write to a workspace, and the next must not find its stages there.
            if source.is_dir():
                shutil.copytree(source, name, symlinks=True)
            else:
                Path(name).hardlink_to(source)
        yield


def _time_call(job: Callable[[], object]) -> Timing:
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    began, cpu = time.perf_counter(), time.process_time()
    job()
    return Timing(time.perf_counter() - began, time.process_time() - cpu, _peak("self"))


def _time_command(arguments: list[str]) -> Timing:
    began, cpu, peak = time.perf_counter(), _children_cpu(), 0.0
    with Path("notes.txt").open("w+") as notes:
        command = [sys.executable, "-m", "seqmine", *arguments]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=notes)
        while process.poll() is None:
            # The system's own figure for a child starts from its parent's memory.
            with suppress(OSError):
                peak = max(peak, _peak(process.pid))
            time.sleep(_POLL_SECONDS)
        if process.returncode:
            notes.seek(0)
            raise RuntimeError(f"seqmine {' '.join(arguments)} failed: {notes.read()}")
    return Timing(time.perf_counter() - began, _children_cpu() - cpu, peak)


def _children_cpu() -> float:
    times = psutil.Process().cpu_times()
    return times.children_user + times.children_system


def _peak(process: int | str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0

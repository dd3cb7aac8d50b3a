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
_TRIES = 3
_BRIEF_SECONDS = 0.5


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    """The process's peak resident memory."""


def make_inputs(names: list[str], cases: list[Case]) -> None:
    for case in cases:
        for name in names:
            for source in features(case.rows)[name].inputs:
                make(case, source)


def time_feature(name: str, interface: str, cases: list[Case], cpu: bool) -> list[Timing]:
    """A call is warmed up first. A command needn't be: Python's turn comes before, and has compiled its code."""
    clock = _cpu_seconds if cpu else time.perf_counter
    timer = _time_command if interface == "command" else _time_call

    def once(case: Case) -> Timing:
        feature = features(case.rows)[name]
        with _among_inputs(feature, case):
            if feature.before:
                feature.before()
            return timer(getattr(feature, interface), clock)

    def best(case: Case) -> Timing:
        tries = [once(case)]
        while len(tries) < _TRIES and tries[-1].seconds < _BRIEF_SECONDS:
            tries.append(once(case))
        return Timing(min(tries).seconds, tries[0].megabytes)

    if interface != "command" or not features(0)[name].python:
        once(cases[0])
    return [best(case) for case in cases]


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


def _time_call(job: Callable[[], object], clock: Callable[[], float]) -> Timing:
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak so far.
    began = clock()
    job()
    return Timing(clock() - began, _peak("self"))


def _time_command(arguments: list[str], clock: Callable[[], float]) -> Timing:
    began, peak = clock(), 0.0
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
    return Timing(clock() - began, peak)


def _cpu_seconds() -> float:
    times = psutil.Process().cpu_times()
    return time.process_time() + times.children_user + times.children_system


def _peak(process: int | str) -> float:
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0

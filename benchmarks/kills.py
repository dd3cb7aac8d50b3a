"""SIGKILL `seqmine run` at seeded moments, and check the next run against a clean one.

    python -m benchmarks.kills [--first 0] [--count 50] [--own-server-every 10]

Starting a server takes most of a trial's time, so only every nth trial has one of its own.
"""

import argparse
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO
from unittest.mock import patch

import psutil

import seqmine
from seqmine.cli import app
from seqmine.flows.session import prefect_session
from seqmine.generate import generate_file
from seqmine.store.history import read_history
from seqmine.store.published import PublishedRun, open_run

TABLES = ("patterns.parquet", "patterns.csv", "findings.parquet", "repeats.parquet")


def start(*arguments: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "seqmine", *map(str, arguments)]
    # A job that a script starts in the background ignores Ctrl-C, and so would its children.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c
    )


@contextmanager
def forked(*arguments: object) -> Iterator[tuple[BaseProcess, IO[str]]]:
    """A command and its standard error. Forking it with its imports done saves most of a trial's time."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["seqmine.flows.mining", "pandas", "numba.np.arraymath"])
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_command, args=(list(map(str, arguments)), dict(os.environ), writer))
    with writer:
        process.start()
    with reader, open(reader.fileno(), closefd=False) as progress:
        yield process, progress
    process.join()


def _command(arguments: list[str], environment: dict[str, str], output: Connection) -> None:
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(output.fileno(), 1)
    os.dup2(output.fileno(), 2)
    # The inherited streams remember that they were files that can seek.
    with open(1, "w", buffering=1, closefd=False) as stream, redirect_stdout(stream), redirect_stderr(stream):
        app.main(arguments)


def servers_in(workspace: Path) -> list[psutil.Process]:
    servers = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if Path(process.cwd()) == workspace.resolve() / "data" / "store" / "prefect":
                servers.append(process)
    return servers


def wait_until(condition, seconds: float = 120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.01)
    return result


def kill_and_recover(source: Path, clean: PublishedRun, workspace: Path, seed: int) -> str:
    """Seeds take turns at the stages. Gives the one that the kill interrupted."""
    stages = clean.manifest["stages"]
    publishing = clean.manifest["seconds"] - sum(stage["seconds"] for stage in stages)
    spans = [*((stage["name"], stage["seconds"]) for stage in stages), ("publishing", publishing)]
    names, aim = [name for name, _ in spans], seed % len(spans)
    with forked("run", source, "--workspace", workspace) as (victim, progress):
        wait_until(lambda: any(workspace.glob("data/store/scratch/*")))
        finished = []
        while len(finished) < aim and (line := progress.readline()):
            finished += [name for name in line.split()[:1] if name in names]
        time.sleep(random.Random(seed).uniform(0, spans[aim][1]))
        victim.kill()
        finished += [name for line in progress for name in line.split()[:1] if name in names]
    wait_until(lambda: not servers_in(workspace), 10)
    if (workspace / "reports" / "patterns" / "latest").is_symlink():
        left = open_run(workspace=workspace)
        assert all(map(left.is_intact, left.manifest["outputs"]))

    recovered = seqmine.run(source, workspace=workspace)
    for table in TABLES:
        assert (recovered.folder / table).read_bytes() == (clean.folder / table).read_bytes(), table
    reused = {stage["name"] for stage in recovered.manifest["stages"] if stage["cached"]}
    assert reused >= set(finished), (reused, finished)
    assert "running" not in {record.status for record in read_history(recovered.store)}
    assert not [*recovered.store.scratch.iterdir(), *recovered.folder.parent.glob(".*")]
    assert not servers_in(workspace)
    return names[len(finished)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--own-server-every", type=int, default=10)
    arguments = parser.parse_args()
    hit: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder, prefect_session(folder):
        source = Path(folder, "shop.csv")
        generate_file(source, customers=3000, seed=1)
        seqmine.run(source, workspace=Path(folder, "warm-up"))
        clean = seqmine.run(source, workspace=Path(folder, "clean"))
        for seed in range(arguments.first, arguments.first + arguments.count):
            has_own_server = seed % arguments.own_server_every == 0
            with patch.dict(os.environ, {"PREFECT_API_URL": ""} if has_own_server else {}):
                stage = kill_and_recover(source, clean, Path(folder, str(seed)), seed)
            hit[stage] += 1
            print(f"{seed:3}  killed in {stage}{', own server' * has_own_server}: recovered", flush=True)
    print(f"{hit.total()} kills, all recovered: {dict(hit)}")


if __name__ == "__main__":
    main()

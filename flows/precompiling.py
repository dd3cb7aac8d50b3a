"""A first run's kernels, compiled in two more processes while the server starts and the early stages run.

Each process does its part of a run on a small generated shop. The run loads what they have compiled, waits for what
they are compiling, and compiles the rest itself, so nothing depends on their success.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from seqmine.execution.resources import Resources
from seqmine.settings import Settings
from seqmine.source_code import source_hash

_PARTS = ("patterns", "findings")
_MEMORY_NEEDED = 2_000_000_000
"""Each process takes about 500 MB, and the run itself must keep room."""


@contextmanager
def precompiling(settings: Settings) -> Iterator[None]:
    """Start the processes, if no run of this install has succeeded yet, and there are cores and memory to spare."""
    from seqmine.kernels.compiling import announce_compiling, cache_folder

    resources, folder = Resources.of(settings), cache_folder()
    has_run = folder and folder / f"has-run.{source_hash()[:12]}.{sys.implementation.cache_tag}"
    if not has_run or has_run.exists():
        yield
        return
    with ExitStack() as processes:
        if resources.threads > 1 and resources.free_memory() > _MEMORY_NEEDED:
            announce_compiling()
            for part in _PARTS:
                processes.enter_context(_start(part))
        yield
    has_run.touch()


def _start(part: str) -> subprocess.Popen[bytes]:
    """The process ends when its input is closed, which the system also does if the run is killed."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, part],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )


def compile_part(part: str) -> None:
    """The two parts take about as long as each other."""
    from seqmine.api import mine_source
    from seqmine.execution.workers import Workers
    from seqmine.findings import find_all
    from seqmine.findings.drivers.pipeline import find_drivers
    from seqmine.generate import generate_table
    from seqmine.ingest import load_sequences
    from seqmine.report.views import ViewSettings, make_views
    from seqmine.settings.drivers import DriverSettings
    from seqmine.settings.findings import FindingSettings

    settings = Settings.parse({"threads": 1, "min_support": "5%", "patterns": "maximal"})
    shop, workers = generate_table(customers=1000), Workers.on_threads(settings)
    if part == "patterns":
        mine_source(shop, settings).measured()
        return
    sequences = load_sequences(shop, settings)
    find_all(sequences, FindingSettings.select(settings), workers)
    find_drivers(sequences, DriverSettings.select(settings), workers)
    found = mine_source(shop, settings)
    found.to_arrow()
    make_views(sequences, found.mined, ViewSettings.select(settings), workers)


def _end_with_the_run() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    compile_part(sys.argv[1])

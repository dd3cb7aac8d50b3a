"""`python -m benchmarks.namespaces`: a run on Dask workers that are other hosts, against the same run in one process.

Needs root and iproute2. It makes three network namespaces, joined by a bridge and cut off from all else: one for the
scheduler and the run, and one for each worker. They share only the disk, and each worker compiles into an empty cache.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow.parquet as pq

_ROWS = Path(__file__).parent.parent / "data" / "synthetic_shop.csv"
_OPTIONS = ["--price", "price", "--segment", "segment", "--predict", "--backtest", "--json"]
_ADDRESSES = ["10.77.0.1", "10.77.0.2", "10.77.0.3"]
_SCHEDULER = f"tcp://{_ADDRESSES[0]}:8786"
_WAIT = (
    f"import distributed; distributed.Client({_SCHEDULER!r}, timeout=120).wait_for_workers(2, timeout=120)"
)


def _ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def _hosts() -> Iterator[list[str]]:
    """The namespaces' names. Removing one removes its links too."""
    first, *others = names = [f"seqmine-{os.getpid()}-{number}" for number in range(len(_ADDRESSES))]
    with ExitStack() as stack:
        for name in names:
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
            _ip(f"-n {name} link set lo up")
        _ip(f"-n {first} link add lan type bridge")
        for number, name in enumerate(others):
            _ip(f"-n {first} link add port{number} type veth peer name lan netns {name}")
            _ip(f"-n {first} link set port{number} master lan up")
        for name, address in zip(names, _ADDRESSES, strict=True):
            _ip(f"-n {name} address add {address}/24 dev lan")
            _ip(f"-n {name} link set lan up")
        yield names


def _python(host: str, *arguments: object) -> list[str]:
    return ["ip", "netns", "exec", host, sys.executable, *map(str, arguments)]


@contextmanager
def _dask(host: str, address: str, folder: Path, program: str, *arguments: object) -> Iterator[None]:
    options = ["--host", address, "--no-dashboard", "--dashboard-address", f"{address}:0"]
    own = {"NUMBA_CACHE_DIR": str(folder / "cache"), "TMPDIR": str(folder)}
    folder.mkdir()
    command = _python(host, "-m", f"distributed.cli.dask_{program}", *arguments, *options)
    with subprocess.Popen(command, env=os.environ | own, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def _tables(host: str, workspace: Path, *options: object) -> dict[str, object]:
    """The hashes of a run's result files. The predictions' row groups follow the shards, so their rows are read."""
    command = _python(host, "-m", "seqmine", "run", _ROWS, "--workspace", workspace, *_OPTIONS, *options)
    results = json.loads(subprocess.check_output(command))["results"]
    return results | {
        "predictions.parquet": pq.read_table(workspace / "data/store/predictions/patterns.parquet")
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary, _hosts() as (first, *others), ExitStack() as cluster:
        folder = Path(temporary)
        cluster.enter_context(_dask(first, _ADDRESSES[0], folder / first, "scheduler", "--port", 8786))
        for host, address in zip(others, _ADDRESSES[1:], strict=True):
            options = "--nthreads", 1, "--no-nanny"
            cluster.enter_context(_dask(host, address, folder / host, "worker", _SCHEDULER, *options))
        subprocess.run(_python(first, "-c", _WAIT), check=True)
        shared = _tables(first, folder / "shared", "--dask", _SCHEDULER)
        compiled = [len(list((folder / host / "cache").rglob("*.nbc"))) for host in others]
        cluster.close()
        alone = _tables(first, folder / "alone")
    differing = [name for name in {*alone, *shared} if alone.get(name) != shared.get(name)]
    print(f"Kernels compiled by each worker: {compiled}. Of {len(alone)} results, these differ: {differing}")
    sys.exit(bool(differing) or not all(compiled))


if __name__ == "__main__":
    main()

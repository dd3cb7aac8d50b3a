"""The same shard jobs on Dask. Shards travel as paths, and each stays with one worker from round to round."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Future, KilledWorker, LocalCluster, as_completed, get_worker

from seqmine.errors import BudgetError, InputError, SeqmineError
from seqmine.mining.workers import Connect, Part, Result, Workers, numbered
from seqmine.progress import activity, with_progress
from seqmine.resources import Resources
from seqmine.sequences.model import Sequences, ShardSource
from seqmine.sequences.pieces import write_pieces
from seqmine.sequences.scratch import Scratch
from seqmine.sequences.storage import StoredShard
from seqmine.settings import Compute
from seqmine.settings.compute import LOCAL

CONNECT_SECONDS, JOIN_SECONDS = 10, 120
_LOOPBACK = "127.0.0.1"
_LOCAL_WORKER_MEMORY = 10**9
_BELOW_PAUSING = 0.65
"""Dask spills at 70% of a worker's memory, and pauses at 80%."""
_BUSY_ENOUGH = 0.85
_CONFIG: dict[str, Any] = {
    # A level's candidates are sent as a task, and not scattered, so that they outlive a worker.
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # The default makes malloc return every freed block, and is left behind in this process's environment.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


class DaskWorkers(Workers):
    """Connects when the first job comes, so a run whose stages are all cached needs no cluster."""

    def __init__(
        self, settings: Compute, parent: Path | None, connect: Connect | None, stack: ExitStack
    ) -> None:
        super().__init__(Resources.of(settings))
        self._settings, self._parent, self._connect, self._stack = settings, parent, connect or Client, stack
        self._client: Client | None = None
        self._worker_memory = self.resources.memory_limit if settings.memory_limit else None
        self._homes: dict[str, Future[Workers]] = {}
        """Each worker's own `Workers`. Dask frees it, and the shards on its shelf, when we go."""
        self._shared: tuple[Sequences, tuple[Part, ...]] | None = None
        self._scratch = Path()

    @property
    def client(self) -> Client:
        if self._client is None:
            self._client = self._start()
        return self._client

    def parts_of(self, sequences: Sequences, most_parts: int = 1) -> tuple[Part, ...]:
        if not self._shared or self._shared[0] is not sequences:
            self._shared = sequences, numbered(self._as_files(sequences, len(self._slots())))
        return self._shared[1]

    def map(self, job: Callable[[Workers, Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        return with_progress(self._results(job, parts), len(parts))

    def release(self) -> None:
        self._homes.clear()

    def _results(self, job: Callable[[Workers, Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        with self._explained():
            slots = self._slots()
            # Dask looks inside tuples and lists, but not inside a partial.
            shared = self.client.submit(partial(_same, job), pure=False)
            finished = as_completed(loop=self.client.loop)
            for part in parts:
                address = slots[part.number % len(slots)]
                finished.add(self._near(address, partial(_run, part), shared, self._home(address)))
            for future in finished:
                yield future.result()

    def _near(self, address: str, function: Callable[..., object], *inputs: Future[Any]) -> Future[Any]:
        """On that worker, unless it is gone or far behind."""
        return self.client.submit(function, *inputs, workers=[address], allow_other_workers=True, pure=False)

    def _home(self, address: str) -> Future[Workers]:
        if address not in self._homes:
            settle = partial(_settle, self._worker_memory, version("seqmine"), self._scratch)
            self._homes[address] = self._near(address, settle)
        return self._homes[address]

    def _slots(self) -> list[str]:
        """A worker's address for each of its threads, with the workers taking turns."""
        with self._explained():
            if not (threads := self.client.nthreads()):
                activity.debug("Waiting for a Dask worker")
                self.client.wait_for_workers(1, timeout=JOIN_SECONDS)
                threads = self.client.nthreads()
        turns = sorted((turn, address) for address in threads for turn in range(threads[address]))
        return [address for _, address in turns]

    def _as_files(self, sequences: Sequences, slots: int) -> Sequence[ShardSource]:
        """Cut finer if that is needed to keep the workers busy, unless the user chose the number."""
        turns = len(sequences.parts) / slots
        even = (pieces for pieces in count(1) if pieces * turns >= _BUSY_ENOUGH * math.ceil(pieces * turns))
        pieces, is_local = 1 if self._settings.shards else next(even), self._settings.dask == LOCAL
        if pieces == 1 and all(
            isinstance(part, StoredShard) and (is_local or not part.scratch) for part in sequences.parts
        ):
            return sequences.parts
        return write_pieces(sequences, pieces, self._stack.enter_context(Scratch(self._scratch)).path).parts

    def _start(self) -> Client:
        activity.debug("Starting Dask")
        self._scratch = self._stack.enter_context(Scratch(self._parent)).path
        self._stack.enter_context(dask.config.set(_CONFIG))
        self._stack.enter_context(_without_log())
        place = self._local_cluster() if self._settings.dask == LOCAL else self._settings.dask
        try:
            client: Client = self._stack.enter_context(
                self._connect(place, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot use the Dask scheduler at {self._settings.dask}: {str(error).rstrip('.')}. "
                "Check the address, or use --dask local."
            ) from None
        self._stack.callback(self.release)
        try:
            # Without it, they would fail to unpickle the first job, and say so in a traceback.
            client.run_on_scheduler(version, "seqmine")
            client.run(version, "seqmine")
        except ModuleNotFoundError:
            raise InputError(
                f"Install seqmine {version('seqmine')} on the Dask scheduler at {self._settings.dask} "
                "and on each of its workers."
            ) from None
        return client

    def _local_cluster(self) -> LocalCluster:
        """One-thread processes that share the memory limit with this one.

        Every address is given, since Dask otherwise probes the network for one or listens on all. TLS with a
        throwaway key keeps the machine's other users from running code as this one.
        """
        free = max(self.resources.free_memory(), 0)
        workers = min(max(free // _LOCAL_WORKER_MEMORY, 1), self.resources.threads)
        self._worker_memory = int(free / (workers + 0.5))
        try:
            cluster: LocalCluster = LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host=_LOOPBACK,
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
                memory_limit=0,
                local_directory=str(self._scratch),
                silence_logs=logging.CRITICAL,
            )
        except RuntimeError as error:
            raise SeqmineError(
                f"The local Dask cluster did not start: {str(error).rstrip('.')}. In a script, call seqmine "
                'under `if __name__ == "__main__":`, since each worker imports it.'
            ) from None
        self._stack.enter_context(cluster)
        return cluster

    @contextmanager
    def _explained(self) -> Iterator[None]:
        where = f"Dask at {self._settings.dask}"
        try:
            yield
        except KilledWorker:
            raise BudgetError(
                "Workers died again and again on one shard, most likely for lack of memory. "
                "Give them more, or raise --shards."
            ) from None
        except TimeoutError:
            raise SeqmineError(f"{where} has had no worker for {JOIN_SECONDS} s. Start one.") from None
        except CancelledError:
            raise SeqmineError(f"The connection to {where} was lost. Run again.") from None


@contextmanager
def _without_log() -> Iterator[None]:
    """Dask logs tracebacks for faults that it goes on to mend. What it can't mend, we report."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _same(job: Result) -> Result:
    return job


def _run(part: Part, job: Callable[[Workers, Part], Result], here: Workers) -> Result:
    return job(here, part)


def _settle(memory_limit: int | None, wanted: str, scratch: Path) -> Workers:
    """Runs on a worker. Each job has one thread, since Dask runs a job on each of the worker's."""
    worker = get_worker()
    if version("seqmine") != wanted:
        raise InputError(f"The Dask worker {worker.address} has seqmine {version('seqmine')}, not {wanted}.")
    if not os.access(scratch, os.R_OK | os.W_OK):
        raise InputError(
            f"The Dask worker {worker.address} cannot use {scratch.parent}. Put the workspace on storage that "
            "every worker has at the same path, and run the workers as the same user."
        )
    own = worker.memory_manager.memory_limit
    limit = int(own * _BELOW_PAUSING) if own else Resources.of(Compute()).memory_limit
    return Workers(Resources(1, min(limit, memory_limit or limit)))

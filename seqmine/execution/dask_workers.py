"""The same shard jobs on Dask. Shards travel as paths, and each stays with one worker from round to round."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import dask.config
from distributed import Client, Future, KilledWorker, LocalCluster, get_worker

from seqmine.errors import BudgetError, InputError, SeqmineError
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.execution.workers import Job, Part, Result, Workers, numbered
from seqmine.progress import activity, with_progress
from seqmine.settings import Compute
from seqmine.settings.compute import LOCAL
from seqmine.source_code import source_hash

CONNECT_SECONDS, JOIN_SECONDS = 10, 120
_LOOPBACK = "127.0.0.1"
_LOCAL_WORKER_MEMORY = 10**9
_BELOW_PAUSING = 0.65
"""Dask spills at 70% of a worker's memory, and pauses at 80%."""
_CONFIG: dict[str, Any] = {
    # A level's candidates are sent as a task, and not scattered, so that they outlive a worker.
    "distributed.admin.large-graph-warning-threshold": "1TB",
    # Left as they are, these keep an idle scheduler and each of its processes busy for a few percent of a core.
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
    # The default makes malloc return every freed block, and is left behind in this process's environment.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class _Refusal:
    """It may quote customers' rows, and Dask would log one that was raised."""

    error: SeqmineError


class DaskWorkers(Workers):
    """Connects when the first job comes, so a run whose stages are all cached needs no cluster."""

    is_remote = True

    def __init__(
        self,
        settings: Compute,
        parent: Path | None,
    ) -> None:
        super().__init__(Resources.of(settings))
        self.shares_temporary_files = settings.dask == LOCAL
        self._settings, self._parent = settings, parent
        self._stack = ExitStack()
        self._client: Client | None = None
        self._worker_memory = self.resources.memory_limit if settings.memory_limit else None
        self._processes: dict[str, Future[Workers]] = {}
        """Each worker's own `Workers`, by address. Dask frees it and its caches once we drop the future."""
        self._scratch = Path()

    def __exit__(self, *failure: object) -> None:
        self.release()
        self._stack.close()

    @property
    def client(self) -> Client:
        if self._client is None:
            self._client = self._start()
        return self._client

    def map(self, job: Callable[[Workers, Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        return with_progress(self._results(job, parts), len(parts))

    def each(self, function: Callable[[Job, Resources], Result], jobs: Sequence[Job]) -> list[Result]:
        return list(self._results(partial(_run_job, function), numbered(jobs)))

    def concurrent_jobs(self) -> int:
        return len(self._slots())

    def new_shared_folder(self) -> Path:
        self._slots()
        return self._stack.enter_context(Scratch(self._scratch)).path

    def release(self) -> None:
        self._processes.clear()

    def _results(self, job: Callable[[Workers, Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        with self._explained():
            slots = self._slots()
            # Dask looks inside tuples and lists, but not inside a partial.
            shared = self.client.submit(partial(_same, job), pure=False)
            futures: deque[Future[Result | _Refusal]] = deque()
            for part in parts:
                address = slots[part.number % len(slots)]
                futures.append(self._near(address, partial(_run, part), shared, self._process_at(address)))
            while futures:
                result = futures.popleft().result()
                if isinstance(result, _Refusal):
                    raise result.error
                yield result
                del result

    def _near(self, address: str, function: Callable[..., object], *inputs: Future[Any]) -> Future[Any]:
        """On that worker, unless it is gone or far behind."""
        return self.client.submit(function, *inputs, workers=[address], allow_other_workers=True, pure=False)

    def _process_at(self, address: str) -> Future[Workers]:
        if address not in self._processes:
            prepare = partial(_prepare_worker, self._worker_memory, source_hash(), self._scratch)
            self._processes[address] = self._near(address, prepare)
        return self._processes[address]

    def _slots(self) -> list[str]:
        """A worker's address for each of its threads, with the workers taking turns."""
        with self._explained():
            if not (threads := self.client.nthreads()):
                activity.debug("Waiting for a Dask worker")
                self.client.wait_for_workers(1, timeout=JOIN_SECONDS)
                threads = self.client.nthreads()
        turns = sorted((turn, address) for address in threads for turn in range(threads[address]))
        return [address for _, address in turns]

    def _start(self) -> Client:
        activity.debug("Starting Dask")
        self._scratch = self._stack.enter_context(Scratch(self._parent)).path
        self._stack.enter_context(dask.config.set(_CONFIG))
        self._stack.enter_context(_without_log())
        place = self._local_cluster() if self._settings.dask == LOCAL else self._settings.dask
        try:
            client: Client = self._stack.enter_context(
                Client(place, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(
                f"Cannot use the Dask scheduler at {self._settings.dask}: {str(error).rstrip('.')}. "
                "Check the address, or use --dask local."
            ) from None
        try:
            # Without it, they would fail to unpickle the first job, and say so in a traceback.
            client.run_on_scheduler(version, "seqmine")
            client.run(version, "seqmine")
            hashes = {
                str(self._settings.dask): client.run_on_scheduler(source_hash),
                **client.run(source_hash),
            }
        except ModuleNotFoundError:
            raise InputError(
                f"Install seqmine {version('seqmine')} on the Dask scheduler at {self._settings.dask} "
                "and on each of its workers."
            ) from None
        for address, found in hashes.items():
            _require_same_code(address, found, source_hash())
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


def _run(part: Part, job: Callable[[Workers, Part], Result], here: Workers) -> Result | _Refusal:
    try:
        return job(here, part)
    except SeqmineError as error:
        return _Refusal(error)


def _run_job(function: Callable[[Job, Resources], Result], here: Workers, part: Part) -> Result:
    return function(part.source, here.resources)


def _require_same_code(address: str, found: str, wanted: str) -> None:
    if found != wanted:
        raise InputError(
            f"Dask at {address} has another version of seqmine. Install this one there, and restart it."
        )


def _prepare_worker(memory_limit: int | None, wanted: str, scratch: Path) -> Workers:
    """Runs on a worker. Each job has one thread, since Dask runs a job on each of the worker's."""
    worker = get_worker()
    # It may have joined after the others were checked.
    _require_same_code(worker.address, source_hash(), wanted)
    if not os.access(scratch, os.R_OK | os.W_OK):
        raise InputError(
            f"The Dask worker {worker.address} cannot use {scratch.parent}. Put the workspace on storage that "
            "every worker has at the same path, and run the workers as the same user."
        )
    own = worker.memory_manager.memory_limit
    limit = int(own * _BELOW_PAUSING) if own else Resources.of(Compute()).memory_limit
    return Workers(Resources(1, min(limit, memory_limit or limit)))

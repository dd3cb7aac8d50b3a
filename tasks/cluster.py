"""Where a run's shards are counted: in its own process, or on Dask through prefect-dask."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from seqmine.mining.workers import Workers, needing_dask, open_workers
from seqmine.settings import Settings
from seqmine.store.run import Run


def shard_workers(run: Run[Settings]) -> AbstractContextManager[Workers]:
    return open_workers(run.settings, run.scratch, _task_runner_client)


@contextmanager
def _task_runner_client(place: Any, **options: Any) -> Iterator[Any]:
    """A stage is one Prefect task, and its shards are plain Dask tasks.

    So workers need no route to the Prefect server, and are never sent its key.
    """
    with needing_dask():
        from prefect_dask import DaskTaskRunner

    address, cluster = (place, None) if isinstance(place, str) else (None, place)
    with DaskTaskRunner(address=address, cluster=cluster, client_kwargs=options) as runner:
        yield runner.client

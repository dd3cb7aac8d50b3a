"""Where the work on each shard is done: in this process, unless `dask_workers` sends it to a cluster."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

from seqmine.execution.resources import Resources
from seqmine.progress import with_progress
from seqmine.settings import Compute

Job = TypeVar("Job")
Result = TypeVar("Result")
Cached = TypeVar("Cached")

_MEMORY_A_JOB = 200_000_000
"""For each job that `each` runs at one time."""


class Part(NamedTuple):
    """Shard `number` of `total`."""

    number: int
    total: int
    source: Any
    """What the job needs to load it."""


class Workers:
    """This process: one shard at a time, on all its threads."""

    is_remote = False
    """Whether jobs run in other processes, to which shards must travel as files."""
    shares_temporary_files = True

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._caches: dict[object, object] = {}

    @classmethod
    def on_threads(cls, settings: Compute) -> "Workers":
        return Workers(Resources.of(settings))

    def __reduce__(self) -> tuple[type["Workers"], tuple[Resources]]:
        """What is in memory stays behind."""
        return Workers, (self.resources,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.release()

    def map(self, job: Callable[["Workers", Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        """`job(here, part)` for each part, in their order. `here` is the process that runs it.

        A job must pickle, and may be run again if a worker dies.
        """
        return with_progress((job(self, part) for part in parts), len(parts))

    def run(self, job: Callable[["Workers"], Result]) -> Result:
        """One job that cannot be split."""
        (result,) = self.map(partial(_without_part, job), numbered([None]))
        return result

    def each(self, function: Callable[[Job, Resources], Result], jobs: Sequence[Job]) -> list[Result]:
        """`function(job, resources)` for each job, side by side. For work on what is small, such as a sample.

        As in `map`, they must pickle. The function is sent to each worker once, so it may hold what the jobs share.
        """
        resources = self.resources
        together = max(1, min(resources.threads, resources.free_memory() // _MEMORY_A_JOB))
        return replace(resources, threads=together).map(lambda job: function(job, resources), jobs)

    def call_all(self, *functions: Callable[[Resources], Any]) -> list[Any]:
        """`function(resources)` for each, side by side."""
        return self.each(operator.call, functions)

    def concurrent_jobs(self) -> int:
        return 1

    def new_shared_folder(self) -> Path:
        """An empty folder that every worker can read, and that lasts as long as they do."""
        raise TypeError("Threads share memory, and need no folder.")

    def cache(self, make: Callable[[Resources], Cached]) -> Cached:
        """This process's one instance of `make`, in which jobs leave things for later jobs."""
        if make not in self._caches:
            self._caches.setdefault(make, make(self.resources))
        return cast(Cached, self._caches[make])

    def release(self) -> None:
        """Free what jobs have cached."""
        self._caches.clear()


def _without_part(job: Callable[[Workers], Result], here: Workers, _: Part) -> Result:
    return job(here)


def numbered(sources: Sequence[object]) -> tuple[Part, ...]:
    return tuple(Part(number, len(sources), source) for number, source in enumerate(sources))

"""The threads and memory that a job may use."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Protocol, Self, TypeVar
from weakref import WeakSet

import psutil

from seqmine.errors import BudgetError
from seqmine.execution import cgroups
from seqmine.execution.allocators import return_freed_memory
from seqmine.settings import Compute
from seqmine.settings.compute import MAX_THREADS
from seqmine.settings.values import format_size, parse_size

Job = TypeVar("Job")
Result = TypeVar("Result")

_DEFAULT_MEMORY_SHARE = 0.8
_RANGES_PER_THREAD = 8
_LITTLE_MEMORY = 600_000_000
"""With less than this left, a stage's own arrays and what the allocators keep might pass the limit together."""


class Cache(Protocol):
    def clear(self) -> None: ...


CACHES: WeakSet[Cache] = WeakSet()
"""What only saves time, and is given up before anything is refused for lack of memory."""


@dataclass(frozen=True)
class Resources:
    """No field changes a result, except that an automatic threshold rises until mining fits in memory."""

    threads: int
    memory_limit: int
    """Bytes that the whole process may hold."""
    shards: int | None = None
    """How many parts the customers are split into, if the user chose."""

    @classmethod
    def of(cls, settings: Compute) -> Self:
        limit = parse_size(settings.memory_limit) if settings.memory_limit else _default_memory_limit()
        return cls(settings.threads or _cores(), limit, settings.shards)

    def free_memory(self) -> int:
        """Bytes left under the limit."""
        if (free := self.memory_limit - _resident()) > _LITTLE_MEMORY:
            return free
        return_freed_memory()
        return self.memory_limit - _resident()

    def require(self, size: int, purpose: str, advice: str = "") -> None:
        """Refuse before allocating `size` bytes that would pass the limit."""
        if size <= self.free_memory():
            return
        for spare in list(CACHES):
            spare.clear()
        return_freed_memory()
        if size > self.free_memory():
            raise BudgetError(
                f"{purpose} needs {format_size(size)} more, which passes the memory limit of "
                f"{format_size(self.memory_limit)}. {advice or 'Raise --memory-limit.'}"
            )

    def map(self, function: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Run jobs on the threads, and give their results in order. A failure cancels those not begun."""
        waiting = deque(enumerate(jobs))
        results: dict[int, Result] = {}

        def work() -> None:
            try:
                while job := _next(waiting):
                    results[job[0]] = function(job[1])
            finally:
                waiting.clear()

        # The caller works too, so small jobs don't wait for a thread, and a job may itself call `map`.
        helpers = [_pool(os.getpid()).submit(work) for _ in range(min(self.threads, len(waiting)) - 1)]
        try:
            work()
        except Exception:
            wait([helper for helper in helpers if not helper.cancel()])
            raise
        for helper in helpers:
            if not helper.cancel():
                helper.result()
        return [results[index] for index in range(len(results))]

    def map_ranges(self, function: Callable[[int, int], Result], count: int, grain: int = 1) -> list[Result]:
        """Call `function(start, stop)` over `range(count)`, in parts of at least `grain`."""
        parts = max(1, min(count // grain, self.threads * _RANGES_PER_THREAD))
        bounds = [count * part // parts for part in range(parts + 1)]
        return self.map(lambda span: function(*span), pairwise(bounds))


ONE_THREAD = Resources(threads=1, memory_limit=0)
"""For work that only calls `map`, and never asks for memory."""


def _resident() -> int:
    return int(psutil.Process().memory_info().rss)


def _next(waiting: deque[Job]) -> Job | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads don't survive a fork. It starts threads only as they are needed."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="seqmine")


def _cores() -> int:
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([visible or 1, *cgroups.core_limits()])


def _default_memory_limit() -> int:
    """Most of the least of: the machine, the container or unit, and what `ulimit -v` leaves."""
    limits = [psutil.virtual_memory().total, *cgroups.memory_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_space = process.rlimit(psutil.RLIMIT_AS)[0]
        if address_space != psutil.RLIM_INFINITY:
            used = process.memory_info()
            limits.append(address_space - (used.vms - used.rss))
    return int(min(limits) * _DEFAULT_MEMORY_SHARE)

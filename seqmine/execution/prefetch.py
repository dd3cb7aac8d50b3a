"""Reading and writing on a second thread, one step away from the work between them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Part = TypeVar("Part")


def read_ahead(parts: Iterator[Part]) -> Iterator[Part]:
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = pool.submit(next, parts, None)
            yield part


@contextmanager
def write_behind() -> Iterator[Callable[[Callable[[], None]], None]]:
    """Gives a function that starts a job once the last has ended. A job's failure is raised in the caller."""
    running: list[Future[None]] = []

    def finish() -> None:
        while running:
            running.pop().result()

    def start(job: Callable[[], None]) -> None:
        finish()
        running.append(pool.submit(job))

    with ThreadPoolExecutor(1) as pool:
        yield start
        finish()

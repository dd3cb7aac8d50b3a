"""Where the work on each shard is done: here, unless `seqmine.mining.cluster` sends it to Dask."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from seqmine.errors import InputError
from seqmine.mining.shelf import Shelf
from seqmine.progress import with_progress
from seqmine.resources import Resources
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.split import split_sequences
from seqmine.settings import Compute

Result = TypeVar("Result")
Connect = Callable[..., AbstractContextManager[Any]]
"""Gives a Dask client for a cluster or an address, and takes a client's options."""

LARGE_ROWS, PIECE_ROWS = 8_000_000, 1_500_000
"""On less data, adding up the pieces' counts costs about what the cache saves."""


class Part(NamedTuple):
    """Shard `number` of `total`."""

    number: int
    total: int
    source: Any
    """A `ShardSource`, or the folder of a transformed shard."""


class Workers:
    """This process: one shard at a time, on all its threads."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self.shelf = Shelf(resources)

    def __reduce__(self) -> tuple[type["Workers"], tuple[Resources]]:
        """What is in memory stays behind."""
        return Workers, (self.resources,)

    def parts_of(self, sequences: Sequences, most_parts: int = 1) -> tuple[Part, ...]:
        """The shards, in a form that the workers can load.

        Large data in memory is cut finer, into at most `most_parts`, so that each one's tables fit the cache.
        """
        rows, shards = sequences.ledger.accepted, len(sequences.parts)
        pieces = min(rows // PIECE_ROWS, most_parts) // shards
        if rows > LARGE_ROWS and pieces > 1 and all(isinstance(part, Shard) for part in sequences.parts):
            sequences = split_sequences(sequences, pieces)
        return numbered(sequences.parts)

    def map(self, job: Callable[["Workers", Part], Result], parts: Sequence[Part]) -> Iterator[Result]:
        """`job(here, part)` for each part, in any order. `here` is the process that runs it.

        A job must pickle, and may be run again if a worker dies.
        """
        return with_progress((job(self, part) for part in parts), len(parts))

    def release(self) -> None:
        """Free the shards that were kept for the next round."""
        self.shelf.clear()


def numbered(sources: Sequence[object]) -> tuple[Part, ...]:
    return tuple(Part(number, len(sources), source) for number, source in enumerate(sources))


@contextmanager
def open_workers(settings: Compute, parent: Path | None, connect: Connect | None = None) -> Iterator[Workers]:
    """Those that the settings ask for. Dask's get their shards through a private folder under `parent`."""
    with ExitStack() as stack:
        if settings.dask:
            with needing_dask():
                from seqmine.mining.cluster import DaskWorkers

            workers: Workers = DaskWorkers(settings, parent, connect, stack)
        else:
            workers = Workers(Resources.of(settings))
        stack.callback(workers.release)
        yield workers


@contextmanager
def needing_dask() -> Iterator[None]:
    """Goes round the imports of the optional packages."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"--dask needs {error.name}. Install it with: pip install 'seqmine[dask]'") from None

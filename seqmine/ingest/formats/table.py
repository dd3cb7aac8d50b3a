"""What every format is read as."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.ingest.limits import check_columns
from seqmine.ingest.values.text import amount_text, cell_text, coded_text
from seqmine.kernels.arrays import Int64s

BATCH_ROWS = 1 << 18
NOT_DATA = "heading, total or note"
MOST_SHOWN = 5
_LONGEST_QUOTE = 200
_ROWS_AT_ONCE = 256


class Batch(NamedTuple):
    columns: list[pa.Array]
    """Those asked for, of any type."""
    lines: Int64s
    """Where each row starts in the file, from 1."""


class Unreadable(NamedTuple):
    line: int
    reason: str
    text: str


class Request(NamedTuple):
    columns: list[int]
    least_fields: int
    """A row with fewer lacks something that it can't do without."""
    item: int | None = None
    """Which of the columns may hold lists, each element of which makes a row."""
    amounts: tuple[int, ...] = ()
    """Which of them hold amounts."""

    def narrowed(self) -> "Request":
        """For rows that have only the columns asked for."""
        return self._replace(columns=list(range(len(self.columns))))

    def writer(self, place: int) -> Callable[[object], str]:
        """What turns the cells of one of the columns into text."""
        return amount_text if place in self.amounts else cell_text


@dataclass
class ReadLog:
    """What turns up in a table besides its rows."""

    unreadable: list[Unreadable] = field(default_factory=list)
    set_aside: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def reject(self, line: int, reason: str, text: str) -> None:
        self.unreadable.append(Unreadable(int(line), reason, text[:_LONGEST_QUOTE]))


@dataclass(frozen=True)
class Table:
    columns: list[str]
    example: Sequence[object]
    """An early value of each column that may tell its role. Empty if there are no rows."""
    read: Callable[[Request, ReadLog], Iterator[Batch]]
    place: str = "row"
    """What a batch's `lines` count."""
    decimal_point: bool = True
    """Whether 1.234 is a little over one, unless other amounts show otherwise."""
    member: str = ""
    """Its name within an archive."""

    def __post_init__(self) -> None:
        check_columns(len(self.columns))


def batches_of(rows: Iterable[tuple[int, Sequence[object]]], request: Request) -> Iterator[Batch]:
    """From numbered rows of Python values. Each row must reach every column asked for."""
    rows = iter(rows)
    writers = [(column, request.writer(place)) for place, column in enumerate(request.columns)]
    while True:
        lines: list[int] = []
        cells: list[list[object]] = [[] for _ in writers]
        # Rows that are let go soon stay in the cache, and cost the garbage collector nothing.
        while len(lines) < BATCH_ROWS // 4 and (some := list(islice(rows, _ROWS_AT_ONCE))):
            lines += map(itemgetter(0), some)
            own = [*map(itemgetter(1), some)]
            for found, (column, _) in zip(cells, writers, strict=True):
                found += map(itemgetter(column), own)
        if not lines:
            return
        texts = [coded_text(found, write) for found, (_, write) in zip(cells, writers, strict=True)]
        yield Batch(texts, np.array(lines, np.int64))


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Name the file or column in any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}" if subject else str(error)) from None
    except UnicodeEncodeError as error:
        raise InputError(f"{subject}: the text {error.object[:60]!a} has half a character in it.") from None


def describe_unreadable(summary: str, rows: Sequence[tuple[str, Unreadable]]) -> str:
    """`rows` are the first few, each with the place where it is."""
    advice = "Mend them"
    if any(row.reason.endswith("is not a time") for _, row in rows):
        advice += ", or say how times are written with --date-format"
    shown = "".join(f"\n  {place}: {row.reason}: {row.text!r}" for place, row in rows)
    return f"{summary}. {advice}. The first are:{shown}"

"""What every format is read as."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.ingest.limits import check_columns
from seqmine.ingest.values.text import amount_text, cell_text, coded_text, id_text, numbers_of
from seqmine.kernels.arrays import Int64s, masked, to_arrow
from seqmine.settings import Parsing

BATCH_ROWS = 1 << 18
SAMPLED_ROWS = 2_000
NOT_DATA = "heading, total or note"
MOST_SHOWN = 5
LONGEST_QUOTE = 200
_ROWS_AT_ONCE = 256


class Batch(NamedTuple):
    columns: list[pa.Array]
    """Those asked for, of any type."""
    lines: Int64s
    """Where each row starts in the file, from 1."""
    parts: Int64s | None = None
    """Among how many rows each one's value is shared, if a row with several items became a row for each."""

    def take(self, rows: Int64s) -> "Batch":
        places = to_arrow(rows)
        parts = None if self.parts is None else self.parts[rows]
        return Batch([column.take(places) for column in self.columns], self.lines[rows], parts)

    def explode(self, lists: Mapping[int, pa.Array]) -> "Batch":
        """A row for each element of the lists, which replace these columns. A row's lists are equally long."""
        others = [
            pa.nulls(len(column)) if place in lists else column for place, column in enumerate(self.columns)
        ]
        rows, elements, counts = list_elements(next(iter(lists.values())))
        batch = self._replace(columns=others).take(rows)
        for place, column in lists.items():
            batch.columns[place] = column.flatten().take(elements)
        return batch._replace(parts=counts if batch.parts is None else counts * batch.parts)


class Share(NamedTuple):
    """One of several runs of a file's batches. Together they are the batches of the file read whole."""

    number: int
    total: int

    def holds(self, place: float) -> bool:
        """Whether a batch belongs to it that begins so far into the file, from 0 up to 1."""
        return min(int(place * self.total), self.total - 1) == self.number


WHOLE = Share(0, 1)


class CannotShareError(Exception):
    """The rows of this file depend on those before them, so it must be read whole."""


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
    value: int | None = None
    """Which of them holds the value or price."""
    ids: tuple[int, ...] = ()
    """Which of them hold ids, every digit of which matters."""
    exact_below: float = 2.0**53
    """An id that is stored as a larger floating-point number has lost digits."""
    is_sample: bool = False
    """Whether only the first batch will be read, which may then be small."""

    @property
    def batch_rows(self) -> int:
        return SAMPLED_ROWS if self.is_sample else BATCH_ROWS

    def narrowed(self) -> "Request":
        """For rows that have only the columns asked for."""
        return self._replace(columns=list(range(len(self.columns))))

    def writer(self, place: int) -> Callable[[object], str]:
        """What turns the cells of one of the columns into text."""
        if place in self.ids:
            return partial(id_text, exact_below=self.exact_below)
        return amount_text if place in self.amounts else cell_text


@dataclass
class ReadLog:
    """What turns up in a table besides its rows."""

    unreadable: list[Unreadable] = field(default_factory=list)
    set_aside: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def reject(self, line: int, reason: str, text: str) -> None:
        self.unreadable.append(Unreadable(int(line), reason, text[:LONGEST_QUOTE]))


@dataclass(frozen=True)
class Table:
    columns: list[str]
    example: Sequence[object]
    """An early value of each column that may tell its role. Empty if there are no rows."""
    read: Callable[[Request, ReadLog], Iterator[Batch]]
    """May be called again. A stream that was read to its end then gives only its first rows."""
    place: str = "row"
    """What a batch's `lines` count."""
    decimal_point: bool = True
    """Whether 1.234 is a little over one, unless other amounts show otherwise."""
    member: str = ""
    """Its name within an archive."""
    defaults: Mapping[str, object] = field(default_factory=dict)
    """Options that the format or layout settles, unless the user gave them."""
    minor: frozenset[str] = frozenset()
    """Columns from outside the file. One of the file's own that is as likely for a role wins over them."""
    if_unnamed: str = ""
    """What to advise if no column has a name that is sought."""
    is_share: bool = False
    """Whether `read` gives only a `Share` of the rows. A sample still gives the file's first."""
    numbered_by: str = ""
    """A column that only counts the file's rows, so that its values mean other customers in another file."""

    def __post_init__(self) -> None:
        check_columns(len(self.columns))

    def completed(self, settings: Parsing) -> Parsing:
        """The settings, with the `defaults` for those that are unset."""
        return settings.model_copy(
            update={name: value for name, value in self.defaults.items() if not getattr(settings, name)}
        )


def sample(table: Table, columns: list[int], item: int | None = None) -> list[pa.Array]:
    """The first rows of these columns. Lists stay whole, unless they are in the column `item`."""
    request = Request(columns, 1, columns.index(item) if item in columns else None, is_sample=True)
    first = next(table.read(request, ReadLog()), None)
    return [column[:SAMPLED_ROWS] for column in first.columns] if first else [pa.nulls(0) for _ in columns]


def is_list(column: pa.Array) -> bool:
    return hasattr(column, "value_lengths")


def list_elements(lists: pa.Array) -> tuple[Int64s, pa.Array, Int64s]:
    """For each element: its row, its place in `lists.flatten()`, and its list's length.

    An empty list has one element, whose place is null.

    >>> rows, places, lengths = list_elements(pa.array([["a", "b"], [], ["c"]]))
    >>> rows.tolist(), places.to_pylist(), lengths.tolist()
    ([0, 0, 1, 2], [0, 1, None, 2], [2, 2, 1, 1])
    """
    lengths = numbers_of(lists.value_lengths(), np.int64)
    counts = np.maximum(lengths, 1)
    rows = np.repeat(np.arange(len(lists)), counts)
    filled = lengths[rows] > 0
    return rows, masked(np.cumsum(filled) - 1, filled), counts[rows]


def batches_of(rows: Iterable[tuple[int, Sequence[object]]], request: Request) -> Iterator[Batch]:
    """From numbered rows of Python values. Each row must reach every column asked for."""
    rows = iter(rows)
    writers = [(column, request.writer(place)) for place, column in enumerate(request.columns)]
    while True:
        lines: list[int] = []
        cells: list[list[object]] = [[] for _ in writers]
        # Rows that are let go soon stay in the cache, and cost the garbage collector nothing.
        while len(lines) < min(request.batch_rows, BATCH_ROWS // 4) and (
            some := list(islice(rows, _ROWS_AT_ONCE))
        ):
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
    """Name the file or column in any `InputError`, which keeps its type."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}" if subject else str(error)) from None
    except UnicodeEncodeError as error:
        raise InputError(f"{subject}: the text {error.object[:60]!a} has half a character in it.") from None


def describe_unreadable(summary: str, rows: Sequence[tuple[str, Unreadable]]) -> str:
    """`rows` are the first few, each with the place where it is."""
    advice = "Mend them"
    if any(row.reason.endswith("is not a time") for _, row in rows):
        advice += ", or say how times are written with --date-format"
    shown = "".join(f"\n  {place}: {row.reason}: {row.text!r}" for place, row in rows)
    return f"{summary}. {advice}. The first are:{shown}"


def unreadable_error(summary: str, place: str, rows: Sequence[Unreadable]) -> InputError:
    """For the rows of one table. `place` is what their lines count."""
    return InputError(
        describe_unreadable(summary, [(f"{place} {row.line}", row) for row in rows[:MOST_SHOWN]])
    )

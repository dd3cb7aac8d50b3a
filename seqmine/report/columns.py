"""Columns of figures with their headings and meanings, so that the page, workbook and terminal say the same."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from seqmine.sequences.model import Clock, Items
from seqmine.text import words
from seqmine.text.tables import pattern_text, relabel

Values: TypeAlias = pa.Array | pa.ChunkedArray | Iterable[Any]


class Column(NamedTuple):
    heading: str
    values: list[Any]
    """What sorts, and what a spreadsheet gets. None where a row has no value."""
    texts: list[str]
    number_format: str = ""
    """Excel's, or nothing for text."""
    meaning: str = ""
    unit: str = ""
    """Of the values, where each text names its own."""
    steps: Sequence[list[list[str]]] = ()
    """In a column of patterns: each one's steps, by name."""
    ids: Sequence[str] = ()
    """In a column of patterns whose items have labels: each one as text, by ids."""

    @property
    def sheet_heading(self) -> str:
        return f"{self.heading} ({self.unit})" if self.unit else self.heading


def patterns(heading: str, column: pa.ChunkedArray, items: Items) -> Column:
    written = pattern_text(column, items).to_pylist()
    ids = [] if items.labels is None else pattern_text(column).to_pylist()
    return Column(heading, written, written, steps=relabel(column, items).to_pylist(), ids=ids)


def texts(heading: str, values: Values, meaning: str = "") -> Column:
    return _column(heading, values, str, "", meaning)


def flags(heading: str, values: Values, meaning: str = "") -> Column:
    column = _column(heading, values, lambda flag: "yes" if flag else "no", "", meaning)
    return column._replace(values=column.texts)


def counts(heading: str, values: Values, meaning: str = "") -> Column:
    return _column(heading, values, "{:,.0f}".format, "#,##0", meaning)


def amounts(heading: str, values: Values, meaning: str = "") -> Column:
    return _column(heading, values, words.number, "#,##0.00", meaning)


def shares(heading: str, values: Values, meaning: str = "") -> Column:
    return _column(heading, values, words.percent, "0.0%", meaning)


def ratios(heading: str, values: Values, meaning: str = "") -> Column:
    return _column(heading, values, "{:,.2f}".format, "0.00", meaning)


def times_expected(values: Values, meaning: str) -> Column:
    return _column("Times expected", values, words.times, "0.00", meaning)


def q_values(values: Values) -> Column:
    meaning = "of the rows at least this strong, the share likely to be chance."
    return _column("q-value", values, words.q_value_in_words, "0.000", meaning)


def waits(heading: str, values: Values, clock: Clock, meaning: str = "") -> Column:
    column = _column(heading, values, lambda wait: words.duration_in_words(wait, clock), "0.00", meaning)
    unit, size = words.duration_unit(max(filter(None, column.values), default=0), clock)
    return column._replace(values=[wait and wait / size for wait in column.values], unit=f"{unit}s")


def _column(
    heading: str, values: Values, write: Callable[[Any], str], number_format: str, meaning: str
) -> Column:
    """Most figures recur in a long table, and each is written once."""
    cells = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
    cells = [cell if cell == cell else None for cell in cells]  # NaN is no value.
    text = cache(lambda cell: "" if cell is None else write(cell))
    return Column(heading, cells, list(map(text, cells)), number_format, meaning)

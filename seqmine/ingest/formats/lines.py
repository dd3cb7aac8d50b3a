"""Text whose lines have no fixed number of fields: cSPADE's baskets, and a sequence on each line."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.formats.decoding import TextFile, read_lines
from seqmine.ingest.formats.table import NOT_DATA, Batch, ReadLog, Request, Table
from seqmine.ingest.values.text import matches, numbers_of, plain_name
from seqmine.kernels.arrays import from_arrow, to_arrow, to_texts

_BLOCK_CHARACTERS = 1 << 22
_QUOTED_WORD = re.compile(r'"([^"\s,;]*)"')
_MOST_LINES = 0.75
_HEADINGS = 3
"""So many lines may stand above the baskets."""


def line_table(file: TextFile, name: str) -> Table:
    """One column, of whole lines."""

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        for batch in _lines(file, log):
            (lines,) = batch.columns
            lines = pc.replace_substring_regex(lines, r'^"([^"]*)"$', r"\1")
            is_header = batch.lines[0] == 1 and plain_name(lines[0].as_py()) == plain_name(name)
            yield Batch([lines[is_header:]] * len(request.columns), batch.lines[is_header:])

    return Table([name], [""], read, "line")


def cspade_table(file: TextFile, first_lines: list[str]) -> Table | None:
    """A basket on each line: customer, time, the number of items, and the items."""
    filled = [line.strip() for line in first_lines if line.strip() and not line.startswith("#")]
    for separator in (r"\s+", " *, *", " *; *", r" *\t *"):
        if not any(_is_basket(_fields(line, separator)) for line in filled[: _HEADINGS + 1]):
            continue
        rows = [_fields(line, separator) for line in filled]
        fits = [*map(_is_basket, rows)]
        if np.mean(fits[(first := fits.index(True)) :]) < _MOST_LINES:
            continue
        baskets = list(compress(rows, fits))
        if any('"' in word or "{" in word for row in baskets for word in row):
            continue
        # With one item in each, it may as well be a table whose third column is always 1.
        is_bare = not first and separator == r"\s+" and not any("." in row[3] for row in baskets)
        if is_bare or any(len(row) > 4 for row in baskets):
            read = partial(_read_baskets, file, separator)
            return Table(
                ["customer", "time", "item"], [*baskets[0][:2], ""], read, "line", defaults={"split": "none"}
            )
    return None


def _fields(line: str, separator: str) -> list[str]:
    return re.split(separator, _QUOTED_WORD.sub(r"\1", line).rstrip(",;"))


def _is_basket(fields: list[str]) -> bool:
    return len(fields) > 3 and fields[1].isdigit() and fields[2] == str(len(fields) - 3)


def _read_baskets(file: TextFile, separator: str, request: Request, log: ReadLog) -> Iterator[Batch]:
    for batch in _lines(file, log):
        lines = pc.utf8_rtrim(pc.replace_substring(batch.columns[0], '"', ""), ",;")
        fields = (
            pc.ascii_split_whitespace(lines)
            if separator == r"\s+"
            else pc.split_pattern_regex(lines, separator)
        )
        lengths, words = numbers_of(fields.value_lengths(), np.int64), fields.flatten()
        starts = np.cumsum(lengths) - lengths
        sizes = words.take(to_arrow(starts + np.minimum(lengths - 1, 2)))
        fits = (lengths > 2) & from_arrow(pc.equal(sizes, to_arrow(lengths - 3).cast(pa.string())), np.bool_)
        is_note = (
            matches(lines, "^#") | ~matches(sizes, r"^\d+$") & (batch.lines <= 2 * _HEADINGS) | (lengths < 2)
        )
        log.set_aside[NOT_DATA] += int(np.count_nonzero(~fits & is_note))
        for row in np.flatnonzero(~fits & ~is_note):
            log.reject(batch.lines[row], "its third field is not the number of its items", lines[row].as_py())
        rows = np.flatnonzero(fits)
        columns = [*(words.take(to_arrow(starts[rows] + field)) for field in (0, 1)), pa.nulls(len(rows))]
        baskets = Batch(columns, batch.lines[rows]).explode(
            {2: pc.list_slice(fields.take(to_arrow(rows)), 3)}
        )
        yield Batch([baskets.columns[column] for column in request.columns], baskets.lines)


def _lines(file: TextFile, log: ReadLog) -> Iterator[Batch]:
    """Those that aren't blank, trimmed."""
    log.notes += file.notes
    with file.open() as stream:
        first = 1
        while block := read_lines(stream, _BLOCK_CHARACTERS):
            lines = pc.utf8_trim_whitespace(
                pc.split_pattern(to_texts([block.removesuffix("\n")]), "\n").flatten()
            )
            rows = np.flatnonzero(from_arrow(pc.binary_length(lines), np.bool_))
            if len(rows):
                yield Batch([lines.take(to_arrow(rows))], first + rows)
            first += len(lines)

"""CSV and its kin.

A block of regular rows is split by Arrow. Any other block goes through Python's `csv`, a row at a time, so
that one odd row costs little and every row has its line number.
"""

import csv
import io
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from seqmine.errors import InputError
from seqmine.ingest.formats.decoding import TextFile, read_lines
from seqmine.ingest.formats.dialect import SEPARATORS, STAND_IN, Dialect, find_dialect, split_rows
from seqmine.ingest.formats.header import SAMPLE_ROWS, given_names
from seqmine.ingest.formats.lines import cspade_table, line_table
from seqmine.ingest.formats.quoting import is_well_quoted, requoted
from seqmine.ingest.formats.table import (
    NOT_DATA,
    WHOLE,
    Batch,
    CannotShareError,
    ReadLog,
    Request,
    Share,
    Table,
    batches_of,
)
from seqmine.ingest.limits import LONGEST_LINE
from seqmine.ingest.values.text import TOTAL, as_text
from seqmine.kernels.arrays import Bytes, Int64s
from seqmine.settings import Parsing

_SAMPLE_CHARACTERS = 1 << 17
_BLOCK_CHARACTERS = 1 << 23
_RAGGED = 0.6
_MOST_LINES_ADDED = 50


def delimited_table(file: TextFile, settings: Parsing, share: Share = WHOLE) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    with file.open() as stream:
        sample = read_lines(stream, _SAMPLE_CHARACTERS)
    if sample.count("\0") > len(sample) // 5 or "\0" in sample.partition("\n")[0].rstrip("\0"):
        raise InputError(
            "it is neither text nor a format that seqmine reads. If it is UTF-16, give --encoding."
        )
    if re.match(r"\s*<(\?xml|!doctype|html|table)", sample, re.IGNORECASE):
        raise InputError("it is a web page or XML, not a table. Open it in a spreadsheet and save it as CSV.")
    lines = list(islice(io.StringIO(sample), SAMPLE_ROWS))
    if len(settings.columns) == 1:
        return line_table(file, settings.columns[0])
    if not settings.columns and (baskets := cspade_table(file, lines)):
        return baskets
    dialect = find_dialect(lines, settings)
    header = dialect.header
    given_names(settings.columns, len(header.columns))
    split = "space" if len(header.columns) == 1 else shlex.quote(dialect.written)
    advice = (
        f"If each line is a customer's sequence, give --columns sequence --split "
        f"{split}. If it is a table, name its columns with --customer, --time and --item."
    )
    return Table(
        header.columns,
        header.example,
        partial(_read, file, dialect, share),
        place="line",
        is_share=share != WHOLE,
        decimal_point=dialect.separator != ";",
        if_unnamed=advice if dialect.regularity < _RAGGED else "",
    )


def _read(file: TextFile, dialect: Dialect, share: Share, request: Request, log: ReadLog) -> Iterator[Batch]:
    for batch in _read_batches(file, dialect, WHOLE if request.is_sample else share, request, log):
        if dialect.written != dialect.separator:  # Within quotes, it was no separator.
            batch = batch._replace(
                columns=[
                    pc.replace_substring(each.cast(pa.string()), STAND_IN, dialect.written)
                    for each in batch.columns
                ]
            )
        yield batch


def _read_batches(
    file: TextFile, dialect: Dialect, share: Share, request: Request, log: ReadLog
) -> Iterator[Batch]:
    size = _SAMPLE_CHARACTERS if request.is_sample else _BLOCK_CHARACTERS
    log.notes += file.notes
    with file.open() as stream:
        for _ in range(dialect.header_lines):
            stream.readline()
        rows = _Rows(stream, dialect, request, log, dialect.header_lines)
        for block in _blocks(file, rows, share, size):
            if dialect.written != dialect.separator:
                block = block.replace(dialect.written, dialect.separator)
            if regular := _split_regular(block, dialect, request.columns):
                rows.end_footer()
                yield Batch(regular.columns, rows.line + regular.lines[:-1])
                rows.line += int(regular.lines[-1]) - 1
            else:
                yield from batches_of(rows.of(block), request)
        if rows.footer:
            log.set_aside[NOT_DATA] += len(rows.footer)


def _blocks(file: TextFile, rows: "_Rows", share: Share, size: int) -> Iterator[str]:
    """Those of the share. The blocks before it are read only to find where it begins, and on which line."""
    length, has_begun = file.path.stat().st_size, False
    while True:
        is_own = share == WHOLE or share.holds(rows.stream.buffer.tell() / length)
        if has_begun and not is_own:
            if rows.footer or rows.ragged or rows.has_read_on:
                raise CannotShareError
            return
        if not (block := _read_block(rows.stream, rows.dialect.quote, size)):
            return
        has_begun = is_own
        if is_own:
            yield block
        else:
            rows.line += block.count("\n")


def _read_block(stream: TextIO, quote: str, size: int) -> str:
    """Whole lines, and a few more if they close a quoted field."""
    lines = [read_lines(stream, size)]
    is_open = quote in lines[0] and lines[0].count(quote) % 2
    while is_open and len(lines) < _MOST_LINES_ADDED:
        lines.append(read_lines(stream, 0))
        is_open ^= lines[-1].count(quote) % 2
    return "".join(lines)


def _split_regular(block: str, dialect: Dialect, wanted: list[int]) -> Batch | None:
    """The columns, if every row is whole. The lines count from the block's first, and end with the next block's."""
    text = block.encode(errors="replace") + (b"" if block.endswith("\n") else b"\n")
    data = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(data == ord(dialect.quote)) if dialect.quote in block else np.empty(0, np.int64)
    if dialect.separator == " " and not len(quotes):
        data = data[(data != ord(" ")) | ~np.isin(np.roll(data, 1), list(b" \n"))]
    elif dialect.separator == " " or not is_well_quoted(data, quotes, dialect.separator, dialect.quote):
        return None
    names = [str(field) for field in range(dialect.fields)]
    spare = names[len(dialect.header.columns) :]
    used = list(dict.fromkeys([names[column] for column in wanted] + spare))
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, quote_char=dialect.quote, newlines_in_values=bool(len(quotes))
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(used, pa.string()), include_columns=used
            ),
        )
    except pa.ArrowInvalid:
        return None
    rows = len(table)
    is_plain = rows == np.count_nonzero(data == ord("\n"))
    lines = np.arange(1, rows + 2) if is_plain else _row_lines(data, quotes, dialect)
    if not rows or len(lines) != rows + 1:
        return None
    if any(as_text(table[name].combine_chunks()).null_count < rows for name in spare):
        return None
    return Batch([table[names[column]].combine_chunks() for column in wanted], lines)


def _row_lines(data: Bytes, quotes: Int64s, dialect: Dialect) -> Int64s:
    """The lines of a block with blank ones or quoted line ends. None at all if a quote swallows rows."""
    line_starts = np.append(0, np.flatnonzero(data == ord("\n")) + 1)
    firsts = np.flatnonzero(np.searchsorted(quotes, line_starts) % 2 == 0)
    starts = line_starts[firsts]
    for row in np.flatnonzero(np.diff(firsts) > 1):
        if _are_rows(data[starts[row] : starts[row + 1]].tobytes().decode().split("\n"), dialect):
            return firsts[:0]
    return np.append(firsts[:-1][np.diff(starts) > 1], firsts[-1]) + 1


def _are_rows(lines: list[str], dialect: Dialect) -> bool:
    """Whether the lines of one row begin like rows of their own, and not like an address or a remark."""
    least = max(len(dialect.header.columns) - 1, 1)
    first = list(islice((line for line in lines if line.strip()), 2))
    return len(first) == 2 and all(
        line.count(dialect.separator) >= least and re.search(r"\d", line) for line in first
    )


@dataclass
class _Rows:
    """Rows of irregular blocks."""

    stream: TextIO
    dialect: Dialect
    request: Request
    log: ReadLog
    line: int
    """Lines read so far."""

    def __post_init__(self) -> None:
        self.footer: list[tuple[int, str]] = []
        """Short rows since the last whole one. They are unreadable if another whole one follows."""
        self.ragged = False
        self.has_read_on = False
        """Whether a row went on past its block, so that later blocks begin elsewhere."""

    def end_footer(self) -> None:
        for line, text in self.footer:
            self.log.reject(line, "too few fields", text)
        self.footer.clear()

    def of(self, block: str) -> Iterator[tuple[int, list[str]]]:
        """A row that the block leaves open is finished from the stream."""
        width = len(self.dialect.header.columns)
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for text in io.StringIO(block):
                taken.append(text)
                yield requoted(text, self.dialect.separator) if len(taken) == 1 and '"' in text else text
            while taken:
                self.has_read_on = True
                taken.append(
                    self.stream.readline(LONGEST_LINE).replace(self.dialect.written, self.dialect.separator)
                )
                if not taken[-1]:
                    raise self._unclosed(taken[:-1])
                yield taken[-1]

        try:
            for cells in split_rows(lines(), self.dialect.separator, self.dialect.quote):
                if len(taken) > 1 and _are_rows(taken, self.dialect):
                    raise self._unclosed(taken)
                if len(cells) == width or self._fit_to_header(cells, "".join(taken)):
                    if self.footer:
                        self.end_footer()
                    yield self.line + 1, cells
                self.line += len(taken)
                taken.clear()
        except csv.Error:
            raise self._unclosed(taken) from None

    def _fit_to_header(self, cells: list[str], text: str) -> bool:
        """Pad a row that only lacks blank fields at its end. Account for any other."""
        width, line = len(self.dialect.header.columns), self.line + 1
        filled = [cell for cell in cells if cell.strip(" \t\x1a\0")]
        if not filled:
            return False
        if len(cells) > width:
            if not any(cell.strip() for cell in cells[width:]):
                return True
            self.log.reject(line, f"{len(cells)} fields, and the header has {width}", text.rstrip())
        elif len(cells) >= self.request.least_fields:
            if text.endswith("\n") or self.ragged or TOTAL.match(filled[0]):
                self.ragged = True
                cells += [""] * (width - len(cells))
                return True
            self.log.reject(line, "the file ends in the middle of a row", text)
        elif any(text.count(other) >= width - 1 for other in SEPARATORS if other != self.dialect.separator):
            self.log.reject(line, "another separator than the header's", text.rstrip())
        elif len(cells) == 1 or TOTAL.match(filled[0]) or text.startswith("# "):
            self.log.set_aside[NOT_DATA] += 1
        else:
            self.footer.append((line, text.rstrip()))
            if len(self.footer) > SAMPLE_ROWS // 10:
                self.end_footer()
        return False

    def _unclosed(self, lines: list[str]) -> InputError:
        shown = "".join(
            f"\n  line {self.line + 1 + place}: {text.rstrip()[:100]}" for place, text in enumerate(lines[:3])
        )
        return InputError(
            f"a quote opens on line {self.line + 1} and is not closed there, so it swallows what follows. "
            f"Close it or remove it.{shown}"
        )

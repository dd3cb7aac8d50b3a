"""What commands print. Users' text stays text: it can neither style nor steer the terminal."""

import io
import json
import logging
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from seqmine.text.plain_table import aligned_lines

_MOST_WRAPPED_ROWS = 500
"""Fitting a table to the terminal takes about a millisecond a row."""
_BATCH_ROWS = 1 << 12
_CONTROL_CODES = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROL_CODES}


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    return text if text.isprintable() else text.translate(_ESCAPES)


def say(text: str = "") -> None:
    """A result, on standard output."""
    print(*map(printable, text.split("\n")), sep="\n")


def say_sentences(title: str, sentences: Iterable[str]) -> None:
    """A list under its heading. On a terminal, lines break between words."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    say(f"\n{title}")
    for sentence in sentences:
        say(textwrap.fill(printable(sentence), width, initial_indent="- ", subsequent_indent="  "))


def note(text: str) -> None:
    """Progress or a remark, on standard error."""
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr)


def print_json(summary: Mapping[str, Any]) -> None:
    print(json.dumps(summary, default=str))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` columns are text, and wrap; the rest are figures, aligned right."""
    print_columns(list(zip(headers, *rows, strict=True)), text_columns)


def print_columns(columns: Sequence[Sequence[str]], text_columns: int = 1) -> None:
    """As `print_table`, with each column's header first. No Python code runs for a plain cell."""
    columns = [cells if all(map(str.isprintable, cells)) else [*map(printable, cells)] for cells in columns]
    if sys.stdout.isatty() and len(columns[0]) <= _MOST_WRAPPED_ROWS:
        _print_wrapped(list(zip(*columns, strict=True)), text_columns)
        return
    lines = aligned_lines(columns, range(text_columns, len(columns)))
    while batch := list(islice(lines, _BATCH_ROWS)):
        print("\n".join(batch))


def _print_wrapped(lines: list[tuple[str, ...]], text_columns: int) -> None:
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for column, header in enumerate(lines[0]):
        if column < text_columns:
            table.add_column(header, overflow="fold")
        else:
            table.add_column(header, justify="right", no_wrap=True)
    for line in lines[1:]:
        table.add_row(*line)
    Console(markup=False, highlight=False, emoji=False).print(table)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def prepare_streams() -> None:
    """Print in UTF-8 whatever the locale, and show what the library logs."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("seqmine")
    log.handlers = [_NoteHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False

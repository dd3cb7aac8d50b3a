"""What commands print. Users' text stays text: it can neither style nor steer the terminal."""

import json
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

_CONTROL_CODES = [*range(0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROL_CODES}


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    return text.translate(_ESCAPES)


def say(text: str = "") -> None:
    """A result, on standard output."""
    print(*map(printable, text.split("\n")), sep="\n")


def note(text: str) -> None:
    """Progress or a remark, on standard error."""
    print(*map(printable, text.split("\n")), sep="\n", file=sys.stderr)


def print_json(summary: Mapping[str, Any]) -> None:
    print(json.dumps(summary, default=str))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """The first `text_columns` columns are text, and wrap; the rest are figures, aligned right."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    for column, header in enumerate(headers):
        if column < text_columns:
            table.add_column(printable(header), overflow="fold")
        else:
            table.add_column(printable(header), justify="right", no_wrap=True)
    for row in rows:
        table.add_row(*map(printable, row))
    width = None if sys.stdout.isatty() else 10_000
    Console(markup=False, highlight=False, emoji=False, width=width).print(table)


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


def show_notes() -> None:
    """Print what the library logs."""
    log = logging.getLogger("seqmine")
    log.handlers = [_NoteHandler()]
    log.setLevel(logging.INFO)
    log.propagate = False

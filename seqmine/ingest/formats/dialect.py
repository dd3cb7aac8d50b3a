"""The separator, quote and header of delimited text, from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from seqmine.ingest.columns import NEEDED
from seqmine.ingest.formats.header import Header, find_header
from seqmine.ingest.headerless import is_data
from seqmine.ingest.limits import long_line
from seqmine.settings import Parsing

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = ",;\t|"
_SIGNS = re.compile(r"[^\w \n\0\"'.,/()\[\]{}+-]+")
STAND_IN = "\x1f"
"""Takes the place of a separator that is not one byte, since the parsers know no others."""
_REGULAR = 0.9


class Dialect(NamedTuple):
    separator: str
    quote: str
    header: Header
    header_lines: int
    """Lines up to the end of the header."""
    fields: int
    """In most rows: more than the columns if rows end with a separator."""
    regularity: float
    """The share of the rows that have the usual number of fields, or -1 if there is one column."""
    written: str
    """The separator as the file has it."""


def find_dialect(lines: list[str], settings: Parsing) -> Dialect:
    """An unusual separator is taken only where no usual one makes a table of the lines."""
    separators = sorted(SEPARATORS, key="".join(lines).count, reverse=True)
    usual = _best_dialect(lines, [settings.separator] if settings.separator else separators, settings)
    if (
        settings.separator
        or usual.header.roles == len(NEEDED)
        or (usual.regularity > _REGULAR and len(usual.header.columns) > 2)
    ):
        return usual
    other = _best_dialect(lines, _unusual_separators(lines), settings)
    is_headerless = (
        len(other.header.columns) > 2 and other.regularity > _REGULAR and is_data(other.header.columns)
    )
    is_better = other.header.roles > max(usual.header.roles, 1) or (is_headerless and not usual.header.roles)
    return other if is_better and other.regularity >= usual.regularity else usual


def _best_dialect(lines: list[str], separators: list[str], settings: Parsing) -> Dialect:
    dialects = []
    for separator in separators:
        dialects.append(_dialect(lines, separator, settings))
        if dialects[-1].header.roles == len(NEEDED) and not settings.columns:
            break
    return max(dialects, key=lambda each: (each.header.roles, each.regularity, len(each.header.columns)))


def _unusual_separators(lines: list[str]) -> list[str]:
    """The runs of signs that most lines have, and the space."""
    lines = [line for line in lines if line.strip()]
    signs = Counter(sign for line in lines for sign in dict.fromkeys(_SIGNS.findall(line[:1000])))
    return [*(sign for sign, count in signs.most_common(3) if 2 * count > len(lines)), " "]


def split_rows(lines: Iterable[str], separator: str, quote: str) -> "Reader":
    return csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)


def _dialect(lines: list[str], written: str, settings: Parsing) -> Dialect:
    separator = written if len(written.encode()) == 1 else STAND_IN
    lines = [line.replace(written, separator) for line in lines]
    between = re.escape(separator)
    single_quoted = re.compile(rf"'[^']*'( *{between} *'[^']*')+{between}?\s*")
    quote = "'" if any(single_quoted.fullmatch(line) for line in lines[:20]) else '"'
    reader = split_rows(lines, separator, quote)
    try:
        numbered = [(row, reader.line_num) for row in reader]
    except csv.Error:
        raise long_line() from None
    header = find_header([row for row, _ in numbered] or [[]], settings)
    widths = Counter(len(row) for row, _ in numbered[header.row + 1 :] if row)
    width = len(header.columns)
    usual = max(widths, key=widths.__getitem__, default=width)
    regularity = widths[usual] / max(widths.total(), 1) if width > 1 else -1
    header_lines = numbered[header.row][1] if header.row >= 0 else 0
    return Dialect(separator, quote, header, header_lines, max(usual, width), regularity, written)

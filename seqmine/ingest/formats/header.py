"""The header among a file's first rows, below any title or notes."""

from collections.abc import Sequence
from itertools import zip_longest
from statistics import median_high, median_low
from typing import NamedTuple

from seqmine.errors import InputError
from seqmine.ingest.columns import NEEDED, roles_named
from seqmine.ingest.limits import check_columns
from seqmine.ingest.values.text import plain_name, trimmed
from seqmine.settings import Parsing

SAMPLE_ROWS = 200


class Header(NamedTuple):
    row: int
    """Its place among the rows given. Without a header, that of the last row above the data."""
    columns: list[str]
    roles: int
    """For how many of customer, time and item it has a name."""
    example: Sequence[str]


def find_header(rows: Sequence[Sequence[str]], settings: Parsing) -> Header:
    """The first row that names the columns sought, or else the first as full as those below it."""
    filled = {place: sum(map(bool, map(str.strip, row))) for place, row in enumerate(rows)}
    filled = {place: count for place, count in filled.items() if count}
    if not filled:
        raise InputError("it is empty.")
    check_columns(max(filled.values()))
    if settings.columns:
        return _given_header(rows, filled, settings)
    roles = {}
    for place in filled:
        roles[place] = roles_named(rows[place], settings)
        if roles[place] == len(NEEDED):
            break
    row = max(roles, key=roles.__getitem__)
    if roles[row] < 2:
        usual = median_low(list(filled.values())[len(filled) // 2 :])
        named = [place for place in filled if roles[place] and filled[place] > 1]
        full = next(place for place in filled if filled[place] >= usual - _has_index(rows[place]))
        row = min([full, *(place for place in named if filled[place] >= usual - 1)])
    below = [rows[place] for place in filled if place > row]
    columns = [trimmed(cell) for cell in rows[row]]
    while not columns[-1] and not _mostly_filled(below, len(columns) - 1):
        columns.pop()
    return Header(row, columns, roles[row], _examples(below))


def given_names(names: list[str], width: int) -> list[str]:
    """Those of `--columns`, which need not reach the last column."""
    if len(names) > width:
        raise InputError(f"--columns names {len(names)} columns, and it has {width}.")
    return [*names, *(f"column{place + 1}" for place in range(len(names), width))]


def _given_header(rows: Sequence[Sequence[str]], filled: dict[int, int], settings: Parsing) -> Header:
    """The data begins below any title, and below a header that has the same names."""
    widths = {
        place: max(column for column, cell in enumerate(rows[place], 1) if cell.strip()) for place in filled
    }
    width = max(
        median_high(widths.values()),
        min(len(settings.columns), median_high(len(rows[place]) for place in filled)),
    )
    first = next(place for place, count in filled.items() if count > 1 or width == 1 or place == max(filled))
    is_header = [*map(plain_name, rows[first][: len(settings.columns)])] == [
        *map(plain_name, settings.columns)
    ]
    row = first if is_header else first - 1
    columns = given_names(settings.columns[:width], width)
    return Header(
        row,
        columns,
        roles_named(columns, settings),
        _examples([rows[place] for place in filled if place > row]),
    )


def _examples(rows: list[Sequence[str]]) -> list[str]:
    return [next(filter(str.strip, cells), "") for cells in zip_longest(*rows, fillvalue="")]


def _has_index(row: Sequence[str]) -> bool:
    """pandas and R leave the name of their first column blank."""
    return len(row) > 2 and not row[0].strip() and all(cell.strip() for cell in row[1:])


def _mostly_filled(rows: list[Sequence[str]], column: int) -> bool:
    return 2 * sum(column < len(row) and bool(row[column].strip()) for row in rows) > len(rows)

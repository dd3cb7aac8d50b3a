"""Excel and OpenDocument workbooks."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from seqmine.errors import InputError, did_you_mean
from seqmine.execution.resources import Resources
from seqmine.ingest.formats.header import SAMPLE_ROWS, Header, find_header, given_names
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table, batches_of
from seqmine.ingest.formats.workbook_size import check_workbook_size
from seqmine.ingest.values.text import cell_text, plain_name
from seqmine.settings import Parsing

_ALL = "all"
_EXACT_BELOW = 1e15
"""A spreadsheet keeps 15 digits of a number."""


def workbook_tables(path: Path, settings: Parsing, resources: Resources) -> list[Table]:
    """The sheet named, or the only visible one whose header fits. `--sheet all` gives every such one."""
    check_workbook_size(path, settings.sheet, resources)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            is_visible = {
                sheet.name: sheet.visible == SheetVisibleEnum.Visible
                for sheet in book.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet
            }
            sheets = [_sheet(book, name) for name in _named(is_visible, settings.sheet)]
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook: {error}.") from None
    found = [(sheet, header) for sheet in sheets if (header := _header(sheet, settings))]
    best = max((header.roles for _, header in found), default=-1)
    hidden = [repr(name) for name, visible in is_visible.items() if not visible]
    if hidden and best < 1 and not settings.sheet and not settings.columns:
        raise InputError(
            f"no visible sheet has a header. To read {' or '.join(hidden)}, name it with --sheet."
        )
    if not found:
        raise InputError("it is empty.")
    found = [(sheet, header) for sheet, header in found if header.roles == best]
    chosen = [repr(sheet.name) for sheet, _ in found]
    if len(found) > 1 and settings.sheet != _ALL:
        raise InputError(
            f"the data could be on sheet {' or '.join(chosen)}. Choose with --sheet, or give --sheet {_ALL}."
        )
    which = f"sheets {' and '.join(chosen)} were" if len(found) > 1 else f"sheet {chosen[0]} was"
    notes = [f"Only the {which} read."] if len(found) < len(is_visible) else []
    return [
        Table(
            given_names(settings.columns, len(header.columns)) if settings.columns else header.columns,
            header.example,
            partial(_read, sheet, header, notes),
            member=sheet.name if len(found) > 1 else "",
        )
        for sheet, header in found
    ]


def _read(
    sheet: CalamineSheet, header: Header, notes: list[str], request: Request, log: ReadLog
) -> Iterator[Batch]:
    log.notes += notes
    rows = islice(enumerate(_rows(sheet), 1), header.row + 1, None)
    filled = ((line, row) for line, row in rows if any(row) or row.count("") < len(row))
    return batches_of(filled, request._replace(exact_below=_EXACT_BELOW))


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """Cells that are merged down several rows, as an order's customer often is, give each row their value."""
    left = sheet.start[1] if sheet.start else 0
    opening: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    with suppress(MergedCellsNotSupported):
        for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
            if top < bottom and 0 <= column - left < sheet.width:
                opening[top].append((column - left, bottom))
    return _filled(sheet.iter_rows(), opening) if opening else sheet.iter_rows()


def _filled(rows: Iterator[list[Any]], opening: dict[int, list[tuple[int, int]]]) -> Iterator[list[Any]]:
    """`opening` has the column and last row of each merged cell, by its first row."""
    merged: dict[int, tuple[int, Any]] = {}
    for number, row in enumerate(rows):
        for column, (bottom, value) in merged.items():
            if number <= bottom:
                row[column] = value
        for column, bottom in opening.get(number, ()):
            merged[column] = bottom, row[column]
        yield row


def _named(is_visible: dict[str, bool], wanted: str | None) -> list[str]:
    names = list(is_visible)
    if wanted is None or (wanted == _ALL and _ALL not in names):
        return [name for name in names if is_visible[name]]
    found = [name for name in names if name == wanted]
    found = found or [name for name in names if plain_name(name) == plain_name(wanted)]
    if not found:
        sheets = ", ".join(map(repr, names))
        raise InputError(
            f"there is no sheet {wanted!r}.{did_you_mean(wanted, names)} The sheets are: {sheets}."
        )
    return found


def _header(sheet: CalamineSheet, settings: Parsing) -> Header | None:
    if sheet.start is None:
        return None
    rows = [[cell_text(cell) for cell in row] for row in islice(sheet.iter_rows(), SAMPLE_ROWS)]
    return find_header(rows, settings) if any(cell.strip() for row in rows for cell in row) else None

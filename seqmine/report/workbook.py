"""The main tables as an Excel workbook, under the page's headings. No cell is ever a formula or a link."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import xlsxwriter

from seqmine.report.columns import Column
from seqmine.report.model import Report
from seqmine.report.section import Section
from seqmine.report.sheets import sheets

_FORMULA_SIGNS = ("=", "+", "-", "@")
_WIDEST = 70


def write_workbook(report: Report, sections: Sequence[Section], path: Path) -> None:
    # In memory, xlsxwriter leaves nothing in the temporary folder.
    with path.open("wb") as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.set_properties({"title": report.name, "created": report.started.replace(tzinfo=None)})
        for title, columns in sheets(report, sections):
            _write_sheet(book, title, columns)


def _write_sheet(book: Any, title: str, columns: Sequence[Column]) -> None:
    sheet = book.add_worksheet(title)
    heading = {"bold": True, "font_color": "white", "bg_color": "#10293F", "quote_prefix": True}
    heading_style = book.add_format(heading)
    for place, column in enumerate(columns):
        longest = max((len(cell) for cell in column.values if isinstance(cell, str)), default=8)
        style = {"num_format": column.number_format, "text_wrap": longest > _WIDEST, "valign": "top"}
        # The prefix keeps such text from becoming a formula when someone edits the cell.
        plain, guarded = book.add_format(style), book.add_format(style | {"quote_prefix": True})
        sheet.set_column(place, place, min(max(longest, len(column.sheet_heading) + 2) + 2, _WIDEST))
        _write_text(sheet, 0, place, column.sheet_heading, heading_style)
        for row, cell in enumerate(column.values, 1):
            if isinstance(cell, str):
                _write_text(sheet, row, place, cell, guarded if cell.startswith(_FORMULA_SIGNS) else plain)
            elif cell is not None and math.isfinite(cell):
                sheet.write_number(row, place, cell, plain)
    sheet.freeze_panes(1, 0)
    if len(columns) > 1:
        sheet.autofilter(0, 0, len(columns[0].values), len(columns) - 1)


def _write_text(sheet: Any, row: int, place: int, text: str, style: Any) -> None:
    if text.startswith("<r>"):
        # `write_string` takes this for its own rich-text markup, and would not escape it.
        sheet.write_rich_string(row, place, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, place, text, style)

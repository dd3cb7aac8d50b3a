"""The main tables as an Excel workbook. Text is written as text, so no cell is ever a formula or a link."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import xlsxwriter

from seqmine.report.command import shareable_settings
from seqmine.report.overview import overview
from seqmine.report.run import Run
from seqmine.report.text import flat_table
from seqmine.report.words import number

MOST_ROWS = 5000
_SHARES = {"support", "support_before", "support_after", "confidence", "repeat_rate"}


def write_workbook(run: Run, path: Path) -> None:
    with xlsxwriter.Workbook(path, {"in_memory": True}) as book:
        book.set_properties({"title": run.name, "created": run.started.replace(tzinfo=None)})
        _write_summary(book, run)
        for title, table in _tables(run):
            _write_table(book, title, flat_table(table.slice(0, MOST_ROWS), run.sequences.items))


def _tables(run: Run) -> Iterator[tuple[str, pa.Table]]:
    if run.findings:
        yield "Findings", run.findings.journeys
        yield "Repeats", run.findings.repeats
    yield "Patterns", run.table
    if run.changes:
        yield "Changes", run.changes.table
    if run.backtest:
        yield "Backtest", run.backtest.table
    settings = shareable_settings(run.settings)
    yield "Settings", pa.table({"setting": list(settings), "value": list(map(str, settings.values()))})


def _write_summary(book: Any, run: Run) -> None:
    said = overview(run)
    lines = [said.data, *said.alerts, *said.checks, *run.notes, *map("".join, said.findings)]
    if len(run.patterns) > MOST_ROWS:
        lines.append(f"Patterns has the first {number(MOST_ROWS)} of {number(len(run.patterns))} rows.")
    sheet = book.add_worksheet("Summary")
    sheet.set_column(0, 0, 120, book.add_format({"text_wrap": True, "valign": "top"}))
    sheet.write_string(0, 0, run.name, book.add_format({"bold": True, "font_size": 16}))
    for row, line in enumerate(lines, 1):
        sheet.write_string(row, 0, line)


def _write_table(book: Any, title: str, table: pa.Table) -> None:
    sheet = book.add_worksheet(title)
    heading = book.add_format({"bold": True, "bottom": 1})
    for place, name in enumerate(table.column_names):
        sheet.set_column(place, place, 16, book.add_format({"num_format": "0.0%" if name in _SHARES else ""}))
        sheet.write_string(0, place, name, heading)
        for row, value in enumerate(table[name].to_pylist(), 1):
            if isinstance(value, str):
                sheet.write_string(row, place, value)
            elif value is not None and math.isfinite(value):
                sheet.write(row, place, value)
    sheet.freeze_panes(1, 0)

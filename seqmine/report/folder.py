"""The files of a run's report. None of them names a customer, so the folder can be shared whole."""

import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from seqmine.report.model import Report
from seqmine.report.page import render_report
from seqmine.report.section import Section
from seqmine.report.tables import write_parquet
from seqmine.report.workbook import write_workbook


def write_folder(report: Report, sections: Sequence[Section], tables: Iterable[Path], folder: Path) -> None:
    """Copy the stored tables, and write what depends on when the run was and on the runs before it."""
    for table in tables:
        shutil.copyfile(table, folder / table.name)
    (folder / "index.html").write_bytes(render_report(report, sections).encode())
    write_workbook(report, sections, folder / "report.xlsx")
    if report.changes:
        write_parquet(report.changes.table, folder / "changes.parquet")

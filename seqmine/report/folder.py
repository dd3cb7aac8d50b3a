"""The files of a run's report. None of them names a customer, so the folder can be shared whole."""

from pathlib import Path

import pyarrow.parquet as pq

from seqmine.report.page import render_report
from seqmine.report.run import Run
from seqmine.report.text import write_csv
from seqmine.report.workbook import write_workbook
from seqmine.resources import Resources


def write_tables(run: Run, folder: Path) -> None:
    """The full tables. They depend only on the data and the settings, so a rerun gives the same bytes."""
    table = run.table
    jobs = [
        lambda: write_csv(table, folder / "patterns.csv", run.sequences.items),
        lambda: pq.write_table(table, folder / "patterns.parquet", compression="zstd"),
    ]
    Resources.of(run.settings).map(lambda job: job(), jobs)
    if run.measures and len(run.measures.segments):
        pq.write_table(run.measures.segments, folder / "segments.parquet")
    if run.findings:
        from seqmine.analysis.findings import save_findings

        save_findings(run.findings, folder)


def write_page(run: Run, folder: Path) -> None:
    """The page, the workbook and the changes, which depend on when the run was and what came before it."""
    (folder / "index.html").write_bytes(render_report(run).encode())
    write_workbook(run, folder / "report.xlsx")
    if run.changes:
        pq.write_table(run.changes.table, folder / "changes.parquet")

"""The files of a run's report. None of them names a customer, so the folder can be shared whole."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.execution.resources import Resources
from seqmine.export import write_table
from seqmine.report.page import render_report
from seqmine.report.run import Run
from seqmine.report.workbook import write_workbook


def write_tables(run: Run, folder: Path) -> None:
    """The full tables. They depend only on the data and the settings, so a rerun gives the same bytes."""
    table, resources = run.table, Resources.of(run.settings)
    jobs: list[Callable[[], object]] = [
        lambda: write_table(table, folder / "patterns.csv", resources=resources),
        lambda: _write_parquet(table, folder / "patterns.parquet"),
    ]
    resources.map(lambda job: job(), jobs)
    if run.measures and len(run.measures.segments):
        _write_parquet(run.measures.segments, folder / "segments.parquet")
    if run.findings:
        from seqmine.findings import save_findings

        save_findings(run.findings, folder)


def write_page(run: Run, folder: Path) -> None:
    """The page, the workbook and the changes, which depend on when the run was and what came before it."""
    (folder / "index.html").write_bytes(render_report(run).encode())
    write_workbook(run, folder / "report.xlsx")
    if run.changes:
        _write_parquet(run.changes.table, folder / "changes.parquet")


def _write_parquet(table: pa.Table, path: Path) -> None:
    # Arrow's own schema names list fields differently in a fresh table and a stored one, and so would the bytes.
    pq.write_table(table, path, compression="zstd", store_schema=False, write_statistics=False)

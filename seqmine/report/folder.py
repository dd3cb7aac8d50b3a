"""The files of a run's report. None of them names a customer, so the folder can be shared whole."""

from pathlib import Path

import pyarrow.parquet as pq

from seqmine.report.page import render_report
from seqmine.report.run import Run
from seqmine.report.text import write_csv
from seqmine.report.workbook import write_workbook
from seqmine.resources import Resources


def write_report(run: Run, folder: Path) -> None:
    """Write the page, the full tables and the workbook into an existing folder."""
    table = run.table
    jobs = [
        lambda: write_csv(table, folder / "patterns.csv", run.sequences.items),
        lambda: pq.write_table(table, folder / "patterns.parquet", compression="zstd"),
        lambda: (folder / "index.html").write_bytes(render_report(run).encode()),
        lambda: write_workbook(run, folder / "report.xlsx"),
    ]
    Resources.of(run.settings).map(lambda job: job(), jobs)
    if run.findings:
        from seqmine.analysis.findings import save_findings

        save_findings(run.findings, folder)

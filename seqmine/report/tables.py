"""The full tables of a report. They depend only on the data and the settings, so a rerun gives the same bytes."""

from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.analysis.measures.columns import Measures
from seqmine.execution.resources import Resources
from seqmine.export import write_table
from seqmine.findings import Findings, save_findings
from seqmine.sequences.model import Items
from seqmine.text.tables import with_text


def write_tables(
    patterns: pa.Table,
    items: Items,
    measures: Measures,
    findings: Findings,
    folder: Path,
    resources: Resources,
) -> None:
    table = with_text(measures.beside(patterns), items, resources)
    jobs: list[Callable[[], object]] = [
        lambda: write_table(table, folder / "patterns.csv", resources=resources),
        lambda: write_parquet(table, folder / "patterns.parquet"),
    ]
    resources.map(lambda job: job(), jobs)
    if len(measures.segments):
        write_parquet(measures.segments, folder / "segments.parquet")
    save_findings(findings, folder)


def write_parquet(table: pa.Table, path: Path) -> None:
    # Arrow's own schema names list fields differently in a fresh table and a stored one, and so would the bytes.
    pq.write_table(table, path, compression="zstd", store_schema=False, write_statistics=False)

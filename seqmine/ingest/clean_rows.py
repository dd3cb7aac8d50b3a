"""A file's clean rows, in memory or as a folder.

ingest.json            the facts of each of the file's tables
rows-T-N.parquet       table T's rows. Each N has one set of columns, and is one worker's to read
unreadable.parquet     file, line, reason, text
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.execution.prefetch import write_behind
from seqmine.ingest.cleaning import TableFacts, clean_table
from seqmine.ingest.formats.table import Table, Unreadable
from seqmine.ingest.joins.joining import join_lookups
from seqmine.ingest.joins.lookup import Lookup
from seqmine.ingest.values.times import TimeFacts
from seqmine.kernels.arrays import to_arrow, to_texts
from seqmine.sequences.storage import FORMAT, check_format
from seqmine.settings import Parsing

DESCRIPTION = "ingest.json"
UNREADABLE = "unreadable.parquet"
_ASCENDING = ("line", "time", "time_if_month_first", "number")
_PIECE_ROWS = 1 << 20


@dataclass
class RowGroup:
    """Rows that have the same columns."""

    columns: list[str]
    rows: pa.Table | Path
    types: str
    """Theirs, as text. It spares opening each of many files to see which can be read together."""


@dataclass
class CleanTable:
    """One table of one file."""

    name: str
    facts: TableFacts
    groups: list[RowGroup]
    unreadable: list[Unreadable]
    no_partner: dict[str, int] = field(default_factory=dict)
    """As in the `Ledger`."""
    choices: object = None
    """As `clean_table` gives them. They are not stored."""


@dataclass
class Collector:
    """Cleans tables, and keeps their rows in memory until they pass `memory_left` bytes, then in `folder`."""

    settings: Parsing
    folder: Path
    memory_left: int = 0
    tables: list[CleanTable] = field(default_factory=list)

    def add(self, name: str, table: Table, lookups: Sequence[Lookup] = ()) -> None:
        table, attributes, no_partner = join_lookups(table, lookups, self.settings)
        attributes = list(dict.fromkeys([*self.settings.attributes, *attributes]))
        settings = self.settings.model_copy(update={"attributes": attributes})
        with _GroupWriter(self) as groups, write_behind() as start:
            facts, unreadable, choices = clean_table(
                table, settings, lambda rows: start(partial(groups.add, rows))
            )
        self.tables.append(
            CleanTable(_full_name(name, facts), facts, groups.done, unreadable, no_partner, choices)
        )


def save_tables(tables: list[CleanTable], folder: Path) -> None:
    """Needs all their rows to be in the folder."""
    described = [
        asdict(table.facts)
        | {
            "pieces": {Path(group.rows).name: group.columns for group in table.groups},
            "types": [group.types for group in table.groups],
            "unreadable": len(table.unreadable),
            "no_partner": table.no_partner,
        }
        for table in tables
    ]
    if any(table.unreadable for table in tables):
        write_unreadable(tables, folder)
    description = json.dumps({"format": FORMAT, "tables": described}, indent=1)
    (folder / DESCRIPTION).write_text(description, encoding="utf-8")


def piece_name(table: int, number: int) -> str:
    return f"rows-{table}-{number}.parquet"


def open_ingested(name: str, folder: Path) -> list[CleanTable]:
    saved = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
    check_format(saved["format"], folder)
    rejected: list[Unreadable] = []
    if any(table["unreadable"] for table in saved["tables"]):
        with pq.ParquetFile(folder / UNREADABLE) as file:
            rejected = [Unreadable(**row) for row in file.read(Unreadable._fields).to_pylist()]
    tables = []
    for table in saved["tables"]:
        pieces = {folder.absolute() / file: columns for file, columns in table.pop("pieces").items()}
        # Release 0.1.0 did not store the types.
        types = table.pop("types", None) or [str(pq.read_schema(path).types) for path in pieces]
        groups = [*map(RowGroup, pieces.values(), pieces, types)]
        count, no_partner = table.pop("unreadable"), table.pop("no_partner", {})
        facts = TableFacts(**table | {"times": TimeFacts(**table["times"])})
        tables.append(CleanTable(_full_name(name, facts), facts, groups, rejected[:count], no_partner))
        del rejected[:count]
    return tables


def write_unreadable(tables: list[CleanTable], folder: Path) -> None:
    rows = [row for table in tables for row in table.unreadable]
    columns = {
        "file": to_texts([table.name for table in tables for _ in table.unreadable]),
        "line": to_arrow(np.array([row.line for row in rows], np.int64)),
        "reason": to_texts([row.reason for row in rows]),
        "text": to_texts([row.text for row in rows]),
    }
    pq.write_table(pa.table(columns), folder / UNREADABLE)


def _full_name(name: str, facts: TableFacts) -> str:
    return f"{name}/{facts.member}" if facts.member else name


class _GroupWriter:
    def __init__(self, collector: Collector) -> None:
        self.collector = collector
        self.done: list[RowGroup] = []
        self.writers: dict[pa.Schema, pq.ParquetWriter] = {}
        self.written = Counter[pa.Schema]()
        self.held: dict[pa.Schema, list[pa.Table]] = {}

    def add(self, rows: pa.Table) -> None:
        if rows.nbytes <= self.collector.memory_left:
            self.collector.memory_left -= rows.nbytes
            self.held.setdefault(rows.schema, []).append(rows.drop_columns("line"))
            return
        if rows.schema not in self.writers:
            path = self.collector.folder / piece_name(len(self.collector.tables), len(self.done))
            self.done.append(RowGroup(rows.column_names, path, str(rows.schema.types)))
            whole = [
                field.name
                for field in rows.schema
                if field.name in _ASCENDING or pa.types.is_integer(field.type)
            ]
            self.writers[rows.schema] = pq.ParquetWriter(
                path,
                rows.schema,
                use_dictionary=[name for name in rows.column_names if name not in whole],
                column_encoding=dict.fromkeys(whole, "DELTA_BINARY_PACKED"),
                write_statistics=["basket"]
                * ("basket" in rows.column_names),  # To skip files when seeking an order.
            )
        self.writers[rows.schema].write_table(rows)
        self.written[rows.schema] += len(rows)
        if self.written[rows.schema] >= _PIECE_ROWS:
            self.writers.pop(rows.schema).close()
            del self.written[rows.schema]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        for writer in self.writers.values():
            writer.close()
        self.done += [
            RowGroup(held[0].column_names, pa.concat_tables(held), str(held[0].schema.types))
            for held in self.held.values()
        ]

"""All the files' clean rows as one query, and from there to `Sequences`."""

import glob
from dataclasses import replace
from pathlib import Path

from seqmine.execution.resources import Resources
from seqmine.ingest.baskets.build import CombinedRows, sequences_of_rows
from seqmine.ingest.baskets.item_codes import Catalogue
from seqmine.ingest.clean_rows import CleanTable, RowGroup
from seqmine.ingest.reconciling import TimeReading, open_ledger, reconcile_times
from seqmine.ingest.sql import Database, connect, literal
from seqmine.sequences.model import Sequences
from seqmine.settings.baskets import SequenceSettings

_NO_ROWS = "(SELECT NULL::VARCHAR AS customer, NULL::VARCHAR AS item LIMIT 0)"
_OPTIONAL_TYPES = {
    "label": "VARCHAR",
    "segment": "VARCHAR",
    "quantity": "DOUBLE",
    "value": "DOUBLE",
    "weight": "BIGINT",
}


def combine(
    tables: list[CleanTable],
    catalogue: Catalogue | None,
    settings: SequenceSettings,
    resources: Resources,
    notes: tuple[str, ...],
    scratch: Path,
    folder: Path | None = None,
) -> Sequences:
    ledger = open_ledger(tables, notes)
    times = reconcile_times(tables, settings)
    ledger = replace(ledger, notes=ledger.notes + times.notes)
    with connect(resources, scratch) as database:
        selects = [
            _select(file, group.columns, _source(database, group, f"rows_{file}_{number}"), times)
            for file, table in enumerate(tables)
            for number, group in enumerate(table.groups)
        ]
        query = " UNION ALL ".join(selects) or _select(0, [], _NO_ROWS, times)
        if len({"quantity" in table.facts.columns for table in tables if table.facts.rows}) > 1:
            # A row must match its copy in a file without quantities, so they serve only to tell returns.
            query = f"SELECT * REPLACE (CASE WHEN quantity < 0 THEN quantity END AS quantity) FROM ({query})"
        rows = CombinedRows(query, len(tables), times.clock, ledger)
        return sequences_of_rows(database, rows, catalogue, settings, resources, scratch, folder)


def _source(database: Database, group: RowGroup, name: str) -> str:
    if isinstance(group.rows, Path):
        return f"read_parquet({literal(glob.escape(str(group.rows)))}, hive_partitioning = false)"
    database.register(name, group.rows)
    return name


def _select(file: int, columns: list[str], source: str, times: TimeReading) -> str:
    """Ids that are numbers in one file and text in another become text in the union."""
    optional = [
        f"{name if name in columns else 'NULL'}::{kind} AS {name}" for name, kind in _OPTIONAL_TYPES.items()
    ]
    basket = "basket" if "basket" in columns else "NULL::INTEGER AS basket"
    return (
        f"SELECT {file} AS file, customer, item, ({_ticks(columns, times)})::BIGINT AS time, {basket}, "
        f"{', '.join(optional)} FROM {source}"
    )


def _ticks(columns: list[str], times: TimeReading) -> str:
    clock = times.clock
    if clock.kind == "number":
        fraction = f" + round(fraction * {clock.ticks_per_unit})::BIGINT" if "fraction" in columns else ""
        return f"number * {clock.ticks_per_unit}{fraction}" if "number" in columns else "NULL"
    if "time" not in columns:
        return "NULL"
    time = "time"
    if times.month_first and "time_if_month_first" in columns:
        time = "coalesce(time_if_month_first, time)"
    if clock.timezone == "UTC":
        return f"epoch_us({time})"
    local = f"epoch_us(timezone({literal(clock.timezone)}, {time}))"
    return f"CASE WHEN in_utc THEN epoch_us({time}) ELSE {local} END" if "in_utc" in columns else local

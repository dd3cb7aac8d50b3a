"""Adding one run's rows to the tables `seqmine_*`, in one transaction."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from seqmine.text.sql import identifier
from seqmine.warehouse.connection import fetch, transaction

_PREFIX = "seqmine_"
_BATCH_ROWS = 1 << 16
_TYPES = (
    (pa.types.is_boolean, "boolean", pa.bool_()),
    (pa.types.is_integer, "bigint", pa.int64()),
    (pa.types.is_floating, "double precision", pa.float64()),
    (pa.types.is_timestamp, "timestamptz", pa.timestamp("us", "UTC")),
    (pa.types.is_date, "date", pa.date32()),
    (lambda _: True, "text", pa.string()),
)


def write_run(url: str, run_id: str, tables: Mapping[str, pa.Table]) -> bool:
    """`tables` has `runs`. Gives False, and writes nothing, if the run is there already."""
    with transaction(url) as cursor:
        # Writers take turns, so that two never create one table or add one run.
        fetch(cursor, "SELECT pg_advisory_xact_lock(hashtext('seqmine'))::text")
        _make_table(cursor, "runs", tables["runs"].schema)
        cursor.execute(f"SELECT 1 FROM {_PREFIX}runs WHERE run_id = $1", (run_id,))
        if len(cursor.fetch_arrow_table()):
            return False
        for name, table in tables.items():
            schema = _make_table(cursor, name, table.schema)
            rows = table.cast(schema).add_column(0, "run_id", pa.repeat(run_id, len(table)))
            if len(rows):
                cursor.adbc_ingest(_PREFIX + name, rows.to_reader(_BATCH_ROWS), mode="append")
    return True


def _make_table(cursor: Any, name: str, schema: pa.Schema) -> pa.Schema:
    """Make the table, or add the columns that it lacks. Gives the types in which to send the rows."""
    table = identifier(_PREFIX + name)
    if fetch(cursor, f"SELECT to_regclass('{table}') IS NULL").column(0)[0].as_py():
        cursor.execute(f"CREATE TABLE {table} (run_id text NOT NULL)")
        cursor.execute(f"CREATE INDEX ON {table} (run_id)")
    present, fields = fetch(cursor, f"SELECT * FROM {table} LIMIT 0").column_names, []
    for field in schema:
        in_sql, in_arrow = next((sql, arrow) for fits, sql, arrow in _TYPES if fits(field.type))
        if field.name not in present:
            cursor.execute(f"ALTER TABLE {table} ADD COLUMN {identifier(field.name)} {in_sql}")
        fields.append((field.name, in_arrow))
    return pa.schema(fields)

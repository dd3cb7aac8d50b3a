"""A PostgreSQL table or query, copied to a private Parquet file. From there on it is a file like any other."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.errors import InputError, did_you_mean
from seqmine.execution.prefetch import write_behind
from seqmine.ingest.columns import NEEDED, roles_named
from seqmine.ingest.formats.table import SAMPLED_ROWS
from seqmine.progress import activity
from seqmine.settings import Parsing
from seqmine.text.sql import identifier
from seqmine.warehouse.connection import failure, fetch, transaction

_BATCH_BYTES = 1 << 23
_TYPED = ("bool", "int2", "int4", "int8", "float4", "float8", "date", "time", "timestamp", "timestamptz")
_TEXT = ("text", "varchar", "bpchar")
_COLUMNS = """
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN c.relname::text ELSE nspname || '.' || c.relname END AS name,
        nspname::text AS schema, c.relname::text AS own, array_agg(attname::text ORDER BY attnum) AS columns
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'v', 'm', 'p', 'f') AND attnum > 0 AND NOT attisdropped
        AND nspname !~ '^pg_' AND nspname <> 'information_schema' AND has_table_privilege(c.oid, 'SELECT')
    GROUP BY c.oid, 1, 2, 3 ORDER BY 1
"""


class Snapshot:
    """The database at one moment, so that tables which are joined agree. It can only be read."""

    def __init__(self, cursor: Any) -> None:
        self._cursor = cursor
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        self._tables = {row["name"]: row for row in fetch(cursor, _COLUMNS).to_pylist()}

    @property
    def tables(self) -> list[str]:
        return list(self._tables)

    def only_fitting_table(self, settings: Parsing) -> str | None:
        fits = [
            name for name, row in self._tables.items() if roles_named(row["columns"], settings) == len(NEEDED)
        ]
        return fits[0] if len(fits) == 1 else None

    def query_for(self, table: str) -> str:
        spellings = {
            spelling: row
            for name, row in self._tables.items()
            for spelling in (
                name.lower(),
                f"{row['schema']}.{row['own']}".lower(),
                f"{row['schema']}.{row['own']}",
            )
        }
        row = self._tables.get(table) or spellings.get(table) or spellings.get(table.lower())
        if row is None:
            raise InputError(
                f"There is no table {table!r}.{did_you_mean(table, self.tables)} {listed_tables(self.tables)}"
            )
        return f"SELECT * FROM {identifier(row['schema'])}.{identifier(row['own'])}"

    def sample(self, table: str) -> pa.Table:
        return fetch(self._cursor, f"{self._with_plain_types(self.query_for(table))} LIMIT {SAMPLED_ROWS}")

    def save(self, query: str, path: Path) -> None:
        query, rows = self._with_plain_types(query), 0
        self._cursor.adbc_statement.set_options(
            **{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}
        )
        self._cursor.execute(query)
        batches = self._cursor.fetch_record_batch()
        with (
            pq.ParquetWriter(path, batches.schema, use_dictionary=False, write_statistics=False) as writer,
            write_behind() as start,
        ):
            for batch in _checked(batches):
                start(partial(writer.write_batch, batch))
                rows += len(batch)
                activity.debug(f"Reading from PostgreSQL: {rows:,} rows")
        if not rows:
            raise InputError("The table or query has no rows.")

    def _with_plain_types(self, query: str) -> str:
        """Types that Arrow lacks, such as uuid and numeric, are read as the text that PostgreSQL prints."""
        source = f"(\n{query.strip().rstrip(';')}\n) AS source"
        names = fetch(self._cursor, f"SELECT * FROM {source} LIMIT 0").column_names
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"The query has two columns named {twice[0]!r}. Rename one with AS.")
        kinds = ", ".join(
            f"(SELECT typname::text FROM pg_type WHERE oid = pg_typeof({_column(name)}))" for name in names
        )
        found = fetch(
            self._cursor,
            f"SELECT {kinds} FROM (SELECT) AS one LEFT JOIN (SELECT * FROM {source} LIMIT 0) AS source ON true",
        )
        columns = (
            f"{_column(name)}{_cast(kind[0].as_py())} AS {identifier(name)}"
            for name, kind in zip(names, found.columns, strict=True)
        )
        return f"SELECT {', '.join(columns)} FROM {source}"


@contextmanager
def open_snapshot(url: str) -> Iterator[Snapshot]:
    with transaction(url) as cursor:
        yield Snapshot(cursor)


def listed_tables(names: Sequence[str]) -> str:
    return f"The tables are: {', '.join(map(repr, names[:40]))}." if names else "The database has no tables."


def _column(name: str) -> str:
    return f"source.{identifier(name)}"


def _cast(kind: str) -> str:
    if kind in (*_TYPED, *_TEXT):
        return ""
    return "::numeric::text" if kind == "money" else "::text[]" if kind.startswith("_") else "::text"


def _checked(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    """A fault in the middle of a stream arrives as one of Arrow's."""
    try:
        yield from batches
    except (OSError, pa.ArrowException) as error:
        raise failure(error) from None

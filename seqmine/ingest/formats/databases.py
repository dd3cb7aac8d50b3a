"""A table or a query in a DuckDB or SQLite file, which is opened read-only."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb

from seqmine.errors import InputError, did_you_mean
from seqmine.ingest.columns import roles_named
from seqmine.ingest.formats.arrow import stream_table
from seqmine.ingest.formats.table import BATCH_ROWS, Batch, ReadLog, Request, Table, batches_of
from seqmine.ingest.sql import OFFLINE, literal
from seqmine.ingest.values.text import trimmed
from seqmine.settings import Parsing

_SQLITE_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)


@contextmanager
def duckdb_table(path: Path, settings: Parsing) -> Iterator[Table]:
    with _failures(duckdb.Error), duckdb.connect(config=OFFLINE | {"temp_directory": ""}) as database:
        database.execute(f"ATTACH {literal(str(path))} AS source (TYPE duckdb, READ_ONLY); USE source")
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        database.execute("SET python_enable_replacements = false; SET enable_external_access = false")
        listing = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"
        tables = {
            name if schema == "main" else f"{schema}.{name}": f"{_quoted(schema)}.{_quoted(name)}"
            for schema, name in database.execute(listing).fetchall()
        }
        query = _query(tables, settings, database.execute)
        if [each.type for each in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be one SELECT statement.")
        yield stream_table(database.sql(query).to_arrow_reader(BATCH_ROWS))


@contextmanager
def sqlite_table(path: Path, settings: Parsing) -> Iterator[Table]:
    address = f"{path.absolute().as_uri()}?mode=ro"
    with (
        _failures(sqlite3.Error),
        closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as file,
    ):
        listing = (
            "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
        )
        tables = {name: _quoted(name) for (name,) in sorted(file.execute(listing))}
        file.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action not in _SQLITE_READING))
        query = _query(tables, settings, file.execute)
        cursor = file.execute(query)
        first, names = cursor.fetchmany(1), [column[0] for column in cursor.description or ()]

        def read(request: Request, log: ReadLog) -> Iterator[Batch]:
            if settings.query:
                return batches_of(enumerate(chain(first, cursor), 1), request)
            # Each cell becomes a Python object, so a table gives only those that are used. An index of those
            # would give them in its own order, and errors would name the wrong row.
            used = ", ".join(_quoted(names[column]) for column in request.columns)
            rows = file.execute(f"{query.replace('*', used, 1)} NOT INDEXED")
            return batches_of(enumerate(rows, 1), request.narrowed())

        yield Table([*map(trimmed, names)], first[0] if first else (), read)


def _query(tables: dict[str, str], settings: Parsing, execute: Callable[[str], Any]) -> str:
    """The query given, or one for the table named, or for the only one whose columns fit."""
    if settings.query and settings.table:
        raise InputError("give only one of --table and --query.")
    if settings.query:
        return settings.query
    if not tables:
        raise InputError("it has no tables.")
    listed = f"The tables are: {', '.join(map(repr, tables))}."
    wanted = settings.table or next(iter(tables))
    if settings.table is None and len(tables) > 1:
        headers = {
            name: execute(f"SELECT * FROM {quoted} LIMIT 0").description for name, quoted in tables.items()
        }
        fits = [
            name
            for name, header in headers.items()
            if roles_named((each[0] for each in header), settings) == 3
        ]
        if len(fits) != 1:
            raise InputError(f"choose a table with --table, or give --query. {listed}")
        wanted = fits[0]
    for name, quoted in tables.items():
        if name.lower() == wanted.lower():
            return f"SELECT * FROM {quoted}"
    raise InputError(f"there is no table {wanted!r}.{did_you_mean(wanted, tables)} {listed}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextmanager
def _failures(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise InputError(f"the database says: {error}") from None

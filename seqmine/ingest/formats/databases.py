"""A table or a query in a DuckDB or SQLite file, which is opened read-only."""

import sqlite3
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import duckdb

from seqmine.errors import InputError, MissingColumnError, did_you_mean
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest.columns import NEEDED, roles_named
from seqmine.ingest.formats.arrow import stream_table
from seqmine.ingest.formats.database_files import DATABASE_START, database_kind
from seqmine.ingest.formats.table import BATCH_ROWS, Batch, ReadLog, Request, Table, batches_of
from seqmine.ingest.sql import Database, connect, literal
from seqmine.ingest.values.text import trimmed
from seqmine.settings import Compute, Parsing
from seqmine.text.sql import identifier

_SQLITE_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_SQLITE_TABLES = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
_SQLITE_OPENING = {(sqlite3.SQLITE_UPDATE, "sqlite_master"), (sqlite3.SQLITE_PRAGMA, "data_version")}
"""SQLite asks leave for these when it opens a virtual table, such as `json_each`. They write nothing."""


def table_names(location: str) -> list[str]:
    """Empty, unless it is a DuckDB or SQLite file on this machine."""
    path = Path(location)
    if not path.is_file():
        return []
    with path.open("rb") as file:
        kind = database_kind(file.read(DATABASE_START))
    if kind == "sqlite":
        with _open_sqlite(path) as database:
            return [name for (name,) in sorted(database.execute(_SQLITE_TABLES))]
    if kind == "duckdb":
        with _open_duckdb(path, Resources.of(Compute())) as (_, tables):
            return list(tables)
    return []


@contextmanager
def _open_duckdb(
    path: Path, resources: Resources, work: Path | None = None
) -> Iterator[tuple[Database, dict[str, str]]]:
    """The database, and each table's name in SQL."""
    with Scratch(work) as scratch, connect(resources, scratch.path) as database, _failures(duckdb.Error):
        database.execute(f"ATTACH {literal(str(path))} AS source (TYPE duckdb, READ_ONLY); USE source")
        database.execute("SET preserve_insertion_order = true; SET enable_external_access = false")
        listing = "SELECT table_schema, table_name FROM information_schema.tables ORDER BY ALL"
        tables = {
            name if schema == "main" else f"{schema}.{name}": f"{identifier(schema)}.{identifier(name)}"
            for schema, name in database.execute(listing).fetchall()
        }
        yield database, tables


@contextmanager
def duckdb_table(path: Path, settings: Parsing, resources: Resources, work: Path | None) -> Iterator[Table]:
    with _open_duckdb(path, resources, work) as (database, tables):
        query = _query(tables, settings, database.execute)
        if [each.type for each in database.extract_statements(query)] != [duckdb.StatementType.SELECT]:
            raise InputError("--query must be one SELECT statement.")
        yield stream_table(database.sql(query).to_arrow_reader(BATCH_ROWS))


@contextmanager
def _open_sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?mode=ro"
    with (
        _failures(sqlite3.Error),
        closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as file,
    ):
        yield file


@contextmanager
def sqlite_table(path: Path, settings: Parsing) -> Iterator[Table]:
    with _open_sqlite(path) as file:
        tables = {name: identifier(name) for (name,) in sorted(file.execute(_SQLITE_TABLES))}
        indexes = file.execute(f"{_SQLITE_TABLES} AND sql LIKE 'CREATE VIRTUAL%'").fetchall()
        file.set_authorizer(_authorize)
        query = _query(tables, settings, file.execute, [name for (name,) in indexes])
        with closing(file.execute(query)) as cursor:
            first, names = cursor.fetchmany(1), [column[0] for column in cursor.description or ()]

        def read(request: Request, log: ReadLog) -> Iterator[Batch]:
            if settings.query:
                return batches_of(enumerate(file.execute(query), 1), request)
            # Each cell becomes a Python object, so a table gives only those that are used. An index of those
            # would give them in its own order, and errors would name the wrong row.
            used = ", ".join(identifier(names[column]) for column in request.columns)
            rows = file.execute(f"{query.replace('*', used, 1)} NOT INDEXED")
            return batches_of(enumerate(rows, 1), request.narrowed())

        yield Table([*map(trimmed, names)], first[0] if first else (), read)


def _authorize(action: int, subject: str | None, *_: object) -> int:
    is_allowed = action in _SQLITE_READING or (action, subject) in _SQLITE_OPENING
    return sqlite3.SQLITE_OK if is_allowed else sqlite3.SQLITE_DENY


def _query(
    tables: dict[str, str], settings: Parsing, execute: Callable[[str], Any], virtual: Collection[str] = ()
) -> str:
    """The query given, or one for the table named, or for the only one whose columns fit.

    A `virtual` table, such as a full-text index, gives way to the table that it copies.
    """
    if settings.query and settings.table:
        raise InputError("give only one of --table and --query.")
    if settings.query:
        return settings.query
    if not tables:
        raise InputError("it has no tables.")
    listed = f"The tables are: {', '.join(map(repr, tables))}."
    wanted = settings.table or next(iter(tables))
    if settings.table is None and len(tables) > 1:
        fits = [
            name
            for name, quoted in tables.items()
            if roles_named(_header(quoted, execute), settings) == len(NEEDED)
        ]
        fits = [name for name in fits if name not in virtual] or fits
        if len(fits) != 1:
            raise MissingColumnError(f"choose a table with --table, or give --query. {listed}")
        wanted = fits[0]
    for name, quoted in tables.items():
        if name.lower() == wanted.lower():
            return f"SELECT * FROM {quoted}"
    raise InputError(f"there is no table {wanted!r}.{did_you_mean(wanted, tables)} {listed}")


def _header(table: str, execute: Callable[[str], Any]) -> list[str]:
    """A view of a table that is gone has no columns."""
    try:
        return [column[0] for column in execute(f"SELECT * FROM {table} LIMIT 0").description]
    except (
        sqlite3.OperationalError,
        duckdb.CatalogException,
        duckdb.BinderException,
        duckdb.PermissionException,
    ):
        return []


@contextmanager
def _failures(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise InputError(f"the database says: {error}") from None

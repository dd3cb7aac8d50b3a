"""Connections to PostgreSQL. A password comes from PGPASSWORD or ~/.pgpass, and never passes through seqmine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import pyarrow as pa

from seqmine.errors import InputError
from seqmine.settings.values import check_database_url

_LOST = ("08", "57P", "53300", "40001", "40P01")
"""SQL states after which another try may succeed: connection faults, shutdowns, overload and conflicts."""
_LOST_WORDS = ("connection", "server closed", "eof detected", "timeout expired")
_REFUSED_WORDS = ("password", "authentication", "does not exist", "pg_hba", "permission denied", "invalid")


@contextmanager
def transaction(url: str) -> Iterator[Any]:
    """A cursor. What it did is committed at the end, or else not at all."""
    try:
        check_database_url(url)
    except ValueError as error:
        raise InputError(f"Cannot use the database: {error}.") from None
    try:
        from adbc_driver_postgresql import dbapi
    except ModuleNotFoundError:
        raise InputError(
            "PostgreSQL needs its driver. Install it with: pip install 'seqmine[postgres]'"
        ) from None
    try:
        with closing(dbapi.connect(url)) as connection, closing(connection.cursor()) as cursor:
            yield cursor
            connection.commit()
    except dbapi.Error as error:
        raise failure(error) from None


def failure(error: Exception) -> Exception:
    """A `ConnectionError`, which a flow tries again, or else the user's to mend."""
    said = str(error).split("\n")[0].rpartition("[libpq] ")[2].strip()
    state, words = getattr(error, "sqlstate", None), said.lower()
    is_lost = any(word in words for word in _LOST_WORDS) and not any(word in words for word in _REFUSED_WORDS)
    if str(state).startswith(_LOST) or is_lost:
        return ConnectionError(f"The connection to PostgreSQL failed: {said}")
    advice = " Give the password in PGPASSWORD or ~/.pgpass." if "password" in words else ""
    return InputError(f"PostgreSQL says: {said.rstrip('.')}.{advice}")


def fetch(cursor: Any, query: str) -> pa.Table:
    """A small result."""
    cursor.execute(query)
    return cursor.fetch_arrow_table()

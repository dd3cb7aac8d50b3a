"""Telling a database from its first bytes, without loading its reader."""

from typing import Literal

DATABASE_START = 20
"""So many bytes tell."""


def database_kind(start: bytes) -> Literal["sqlite", "duckdb"] | None:
    """A table's header may have the letters DUCK too, but no zero byte."""
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and b"\0" in start[:DATABASE_START] else None

"""Rows that several files have. Each counts as often as in the file that has it most."""

from seqmine.ingest.sql import Database, first_row

REPEATED = "repeated in another file"
PURCHASE = "customer, time, item, basket"
ROW = f"{PURCHASE}, quantity, value"
_MOMENT = "hash(customer, time)"
"""Quicker to group than the two. Rows that only share a hash are listed in vain, which changes nothing."""


def without_repeats(database: Database) -> tuple[str, int]:
    """A query for the accepted rows that count, and how many rows that drops."""
    find_copies(database)
    database.execute(f"CREATE TABLE unrepeated AS {most_copies('copies')}")
    kept = f"""
        SELECT customer, time, item, value FROM accepted ANTI JOIN shared ON {_MOMENT} = moment
        UNION ALL SELECT customer, time, item, value FROM unrepeated
    """
    return kept, first_row(database, "SELECT coalesce(sum(repeats), 0) FROM unrepeated")[0]


def count_repeats(database: Database, rows: str) -> int:
    """As `without_repeats` counts them, for a few rows."""
    copies = f"(SELECT file, {ROW}, count(*) AS copies FROM ({rows}) GROUP BY ALL)"
    return int(first_row(database, f"SELECT coalesce(sum(repeats), 0) FROM ({most_copies(copies)})")[0])


def find_copies(database: Database) -> None:
    """List the rows of each customer and time that several files have."""
    database.execute(f"""
        CREATE TABLE IF NOT EXISTS shared AS
        SELECT {_MOMENT} AS moment FROM accepted GROUP BY ALL HAVING min(file) < max(file);
        CREATE TABLE IF NOT EXISTS copies AS
        SELECT file, {ROW}, count(*) AS copies FROM accepted SEMI JOIN shared ON {_MOMENT} = moment GROUP BY ALL
    """)


def forget_copies(database: Database) -> None:
    """For when the view `accepted` has changed."""
    database.execute("DROP TABLE IF EXISTS shared; DROP TABLE IF EXISTS copies")


def most_copies(copies: str) -> str:
    """A row stands as often as in the file that has it most."""
    return f"""
        SELECT customer, time, item, value * max(copies) AS value, (sum(copies) - max(copies))::BIGINT AS repeats
        FROM {copies} AS counted GROUP BY customer, time, item, basket, quantity, counted.value
    """

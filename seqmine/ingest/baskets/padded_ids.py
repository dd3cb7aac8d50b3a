"""Ids that are written both with and without leading zeros, as after a pass through a spreadsheet."""

from seqmine.errors import InputError
from seqmine.ingest.sql import Database, first_row

PADDED = "^0+([0-9]+)$"
_FEWEST_PAIRS = 3


def unpadded(column: str) -> str:
    """SQL for the id as text, without leading zeros if it is all digits."""
    return rf"regexp_replace({column}::VARCHAR, '{PADDED}', '\1')"


def check_padding(database: Database, role: str, table: str, rows: str, names: list[str]) -> None:
    """Ask if several ids have both spellings, and the files tell those apart or it is so for most padded ids.

    `table` lists the different values of the column `role`.
    """
    padded = f"FROM {table} WHERE {role}::VARCHAR LIKE '0%' AND {role}::VARCHAR ~ '{PADDED}'"
    (count,) = first_row(database, f"SELECT count(*) {padded}")
    if count < _FEWEST_PAIRS:
        return
    database.execute(f"""
        CREATE OR REPLACE TABLE spellings AS
        SELECT min(id) AS long, max(id) AS short
        FROM (SELECT {role}::VARCHAR AS id FROM {table}) GROUP BY {unpadded("id")} HAVING count(*) > 1
    """)
    (pairs,) = first_row(database, "SELECT count(*) FROM spellings")
    if pairs < _FEWEST_PAIRS:
        return
    apart, one, other = first_row(
        database,
        f"""WITH places AS (SELECT {role}::VARCHAR AS id, list(DISTINCT file) AS files FROM ({rows}) GROUP BY id)
        SELECT count(*), unnest(min((list_min(a.files), list_min(b.files))))
        FROM spellings JOIN places a ON a.id = long JOIN places b ON b.id = short
        WHERE NOT list_has_any(a.files, b.files)""",
    )
    if apart >= _FEWEST_PAIRS or 2 * pairs > count:
        where = f" in {names[one]} and without them in {names[other]}" if apart else " and also without them"
        raise InputError(
            f"{pairs:,} {role} ids are written with leading zeros{where}, like 007 and 7. Give --leading-zeros "
            f"ignore if those are the same {role}, or --leading-zeros keep if they are not."
        )


def check_catalogue_padding(database: Database) -> None:
    """Ask if the catalogue has most of the products that it seems to lack, but for leading zeros."""
    missing, found = first_row(
        database,
        f"""SELECT count(*), count(*) FILTER ({unpadded("product")} IN (SELECT {unpadded("product")} FROM catalogue))
        FROM products ANTI JOIN catalogue USING (product)""",
    )
    if found >= _FEWEST_PAIRS and 2 * found > missing:
        raise InputError(
            f"{found:,} items are in the catalogue only with other leading zeros, like 007 and 7. Give "
            "--leading-zeros ignore if those are the same item, or else take them out of the catalogue."
        )

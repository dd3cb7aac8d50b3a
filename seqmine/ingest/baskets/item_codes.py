"""Item codes: the products as they are, or by the levels of a catalogue."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.ingest.baskets.customers import BLANKS
from seqmine.ingest.baskets.padded_ids import check_catalogue_padding
from seqmine.ingest.sql import Database, first_row, literal
from seqmine.kernels.arrays import Int32s, from_arrow
from seqmine.sequences.model import Items

NOT_IN_CATALOGUE = "not in the catalogue"
NO_LEVEL = "no value at the catalogue level"


class Catalogue(NamedTuple):
    name: str
    rows: pa.Table
    """Text columns with nulls for blanks: product, label, and level_0, level_1, ..."""
    levels: tuple[str, ...]
    """The levels' column names."""
    product_level: int | None
    """The level that is the product itself, if any is."""


def code_items(database: Database, catalogue: Catalogue | None) -> Items:
    """From the table `row_counts`, make `codes(item, code)`. A product that it lacks is to be set aside."""
    # A product's label is the one on most of its rows, and of two such the later.
    database.execute(f"""
        CREATE OR REPLACE TABLE products AS
        SELECT item, item::VARCHAR AS product, list(label) FILTER (label IS NOT NULL) AS labels,
            (max((lower(label) NOT IN {BLANKS}, rows, last, label)) FILTER (label IS NOT NULL))[4] AS label
        FROM row_counts WHERE reason IS NULL GROUP BY item
    """)
    members = "SELECT item, 0 AS level, product AS id, label, labels FROM products"
    if catalogue:
        members = _members(database, catalogue)
    database.execute(f"""
        CREATE OR REPLACE TABLE codes AS
        SELECT *, (dense_rank() OVER (ORDER BY id) - 1)::INTEGER AS code FROM ({members})
    """)
    found = database.sql("SELECT DISTINCT code, id FROM codes ORDER BY code").to_arrow_table()
    labels, other_labels = _labels(database)
    return Items(found["id"].combine_chunks(), labels, _ancestors(database, catalogue), other_labels)


def _labels(database: Database) -> tuple[pa.Array | None, pa.Array | None]:
    """Each item's name, and its other names. A name that several items share is followed by the id."""
    if not first_row(database, "FROM codes WHERE label IS NOT NULL LIMIT 1"):
        return None, None
    found = database.sql("""
        WITH items AS (SELECT DISTINCT code, id, label, labels FROM codes), named AS (
            SELECT *, CASE WHEN label <> id AND count(*) OVER (PARTITION BY coalesce(label, id)) > 1
                THEN label || ' (' || id || ')' ELSE coalesce(label, id) END AS name
            FROM items
        )
        SELECT name, list_sort(list_distinct(list_filter(list_append(labels, label), lambda other: other <> name)))
        FROM named ORDER BY code
    """).to_arrow_table()
    names, others = (column.combine_chunks() for column in found.columns)
    return names, others if len(others.flatten()) else None


def uncoded_rows(database: Database) -> dict[str, int]:
    """How many rows have a product for which the catalogue gives no item."""
    counts = database.execute("""
        SELECT item::VARCHAR IN (SELECT product FROM catalogue), sum(rows)
        FROM row_counts ANTI JOIN codes USING (item) WHERE reason IS NULL GROUP BY ALL
    """).fetchall()
    return {NO_LEVEL if listed else NOT_IN_CATALOGUE: rows for listed, rows in sorted(counts)}


def _members(database: Database, catalogue: Catalogue) -> str:
    """A query for each product's items."""
    database.register("catalogue_rows", catalogue.rows)
    for level, name in enumerate(catalogue.levels):
        clash = first_row(
            database,
            f"""SELECT product, min(level_{level}) AS one, max(level_{level}) AS other
            FROM catalogue_rows SEMI JOIN products USING (product)
            GROUP BY product HAVING one <> other ORDER BY product LIMIT 1""",
        )
        if clash:
            raise InputError(
                f"{catalogue.name} gives item {clash[0]!r} two values of {name}: {clash[1]!r} and "
                f"{clash[2]!r}. Keep one row for each item."
            )
    database.execute("""
        CREATE OR REPLACE TABLE catalogue AS SELECT product, max(COLUMNS(* EXCLUDE (product)))
        FROM catalogue_rows WHERE product IS NOT NULL GROUP BY product
    """)
    check_catalogue_padding(database)
    joined = "products LEFT JOIN catalogue USING (product)"
    label = "coalesce(catalogue.label, products.label)"
    selects = []
    for level, name in enumerate(catalogue.levels):
        prefix = literal(f"{name}=" if len(catalogue.levels) > 1 else "")
        selects.append(f"""
            SELECT item, {level} AS level, {prefix} || level_{level} AS id,
                {label if level == catalogue.product_level else "NULL::VARCHAR"} AS label,
                {"labels" if level == catalogue.product_level else "NULL::VARCHAR[]"} AS labels
            FROM {joined} WHERE level_{level} IS NOT NULL
        """)
    unchanged = f"SELECT item, 0 AS level, product AS id, {label} AS label, labels FROM {joined}"
    return " UNION ALL ".join(selects) or unchanged


def _ancestors(database: Database, catalogue: Catalogue | None) -> Int32s:
    """Of two levels, the one with fewer values in the catalogue is above, or else the one named first."""
    if not catalogue or len(catalogue.levels) < 2:
        return np.empty((0, 2), np.int32)
    levels = range(len(catalogue.levels))
    counts = ", ".join(f"count(DISTINCT level_{level})" for level in levels)
    ranks = list(zip(first_row(database, f"SELECT {counts} FROM catalogue"), levels, strict=True))
    selects = " UNION ALL ".join(
        f"""SELECT below.code AS item, min(above.code) AS ancestor
        FROM codes below LEFT JOIN codes above ON above.item = below.item AND above.level = {high}
        WHERE below.level = {low} GROUP BY below.code
        HAVING count(above.code) = count(*) AND min(above.code) = max(above.code)"""
        for high, low in permutations(levels, 2)
        if ranks[high] < ranks[low]
    )
    pairs = database.sql(f"FROM ({selects}) ORDER BY ALL").to_arrow_table()
    return np.column_stack([from_arrow(column, np.int32) for column in pairs.columns])

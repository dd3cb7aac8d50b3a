"""One shard: accepted rows, grouped by customer and time."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.arrays import Array, Bools, Int64s, from_arrow
from seqmine.errors import InputError
from seqmine.sequences.model import Clock, Histories, Shard
from seqmine.sequences.sql import Database, first_row, literal
from seqmine.sequences.timeline import with_basket_times
from seqmine.settings import Reading

NO_SEGMENT = "(none)"
_VALUE_DECIMALS = 9


class Grouped(NamedTuple):
    shard: Shard
    repeats: int
    """Rows that another file also has."""
    folded_ids: Array
    """A hash of each customer's id in lower case."""


def customer_segments(rows: str) -> str:
    """A query for each customer's latest segment. Of two at one time, the later in the alphabet stands."""
    return f"""
        SELECT customer,
            coalesce((max((last, segment)) FILTER (segment IS NOT NULL))[2], {literal(NO_SEGMENT)}) AS segment
        FROM (SELECT customer, segment, max(time) AS last FROM ({rows}) GROUP BY ALL) GROUP BY customer
    """


def group_rows(database: Database, rows: str, settings: Reading, clock: Clock, overlapping: bool) -> Grouped:
    """`rows` is a query for all the accepted rows of some customers. Needs `codes` and `segments`."""
    _list_customers(database, rows, settings)
    customers = database.sql("FROM customers ORDER BY number").to_arrow_table()
    repeats = 0
    if overlapping:
        repeats = _drop_repeats(database, rows)
        rows = "FROM unrepeated"
    # Values are sorted too, so that their sum doesn't depend on the order of the rows.
    value = ", coalesce(value, 0) AS value" if settings.value or settings.price else ""
    entries = database.sql(f"""
        SELECT number, time, code {value}
        FROM ({with_basket_times(rows, settings, clock)})
        JOIN customers USING (customer) JOIN codes USING (item) ORDER BY ALL
    """).to_arrow_table()
    numbers, times = from_arrow(entries["number"], np.int32), from_arrow(entries["time"], np.int64)
    codes = from_arrow(entries["code"], np.int32)
    values = from_arrow(entries["value"], np.float64) if value else None
    del entries
    opens_customer = _changes(numbers)
    opens_basket = opens_customer | _changes(times)
    opens_entry = opens_basket | _changes(codes)
    if values is not None:
        values = np.add.reduceat(values, np.flatnonzero(opens_entry)).round(_VALUE_DECIMALS)
    histories = Histories(
        _starts(opens_customer[opens_basket]),
        _starts(opens_basket[opens_entry]),
        codes[opens_entry],
        times[opens_basket],
        from_arrow(customers["weight"], np.int64),
    )
    segments = from_arrow(customers["segment_code"], np.int32) if settings.segment else None
    shard = Shard(histories, customers["id"].combine_chunks().cast(pa.string()), segments, values)
    return Grouped(shard, repeats, from_arrow(customers["folded"], np.uint64))


def _list_customers(database: Database, rows: str, settings: Reading) -> None:
    weights = "min(weight) AS weight, max(weight) AS heaviest" if settings.weight else "1 AS weight"
    source = f"(SELECT customer, {weights} FROM ({rows}) GROUP BY customer)"
    if settings.segment:
        source += f" JOIN ({customer_segments(rows)}) USING (customer) JOIN segments USING (segment)"
    database.execute(f"""
        CREATE OR REPLACE TABLE customers AS
        SELECT *, customer::VARCHAR AS id, hash(lower(id)) AS folded,
            row_number() OVER (ORDER BY id)::INTEGER AS number
        FROM {source}
    """)
    if not settings.weight:
        return
    odd = first_row(
        database,
        "SELECT id, weight, heaviest FROM customers WHERE weight IS NULL OR weight < heaviest "
        "ORDER BY number LIMIT 1",
    )
    if odd:
        has = "none" if odd[1] is None else f"both {odd[1]} and {odd[2]}"
        raise InputError(
            f"--weight {settings.weight} must give each customer one weight, and {odd[0]!r} has {has}."
        )


def _drop_repeats(database: Database, rows: str) -> int:
    """Make `unrepeated`, where a row stands as often as in the file that has it most. Count the rest."""
    purchase = "customer, time, item, basket, quantity, value"
    database.execute(f"""
        CREATE OR REPLACE TABLE unrepeated AS
        SELECT customer, time, item, value * max(copies) AS value, (sum(copies) - max(copies))::BIGINT AS repeats
        FROM (SELECT {purchase}, count(*) AS copies FROM ({rows}) GROUP BY {purchase}, file) AS counted
        GROUP BY customer, time, item, basket, quantity, counted.value
    """)
    return int(first_row(database, "SELECT sum(repeats) FROM unrepeated")[0])


def _changes(values: Array) -> Bools:
    changed = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _starts(opens: Bools) -> Int64s:
    return np.flatnonzero(np.append(opens, True))

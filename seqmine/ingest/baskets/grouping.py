"""Accepted rows, grouped by customer and time.

DuckDB sorts all the rows once, on disk if it must. Shards are cut from the sorted stream, between customers.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from math import ceil
from pathlib import Path

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.sql import Database, first_row, literal
from seqmine.kernels.arrays import Array, Bools, Int64s, from_arrow
from seqmine.sequences.model import Histories, Shard
from seqmine.settings.baskets import SequenceSettings

NO_SEGMENT = "(none)"
_VALUE_DECIMALS = 9
_MOST_CUSTOMERS = 2**53
_BATCH_ROWS = 1 << 18
_MOST_ENTRIES = 8_000_000
_FEWEST_ENTRIES = 100_000
_MEMORY_PER_ENTRY = 250
"""Grouping and mining each need about a quarter of this. The rest is DuckDB's, or room for patterns."""


def shards_needed(entries: int, resources: Resources) -> int:
    fit = max(resources.free_memory() // _MEMORY_PER_ENTRY, _FEWEST_ENTRIES)
    return ceil(entries / min(fit, _MOST_ENTRIES))


def list_customers(database: Database, rows: str, settings: SequenceSettings) -> tuple[str, ...]:
    """Make the table `customers`, numbered from 0 in order of id. Give the segments that it refers to."""
    weights = "min(weight) AS weight, max(weight) AS heaviest" if settings.weight else "1 AS weight"
    source = f"(SELECT customer, count(*) AS rows, {weights} FROM ({rows}) GROUP BY customer)"
    segment = ""
    if settings.segment:
        # The latest segment stands. Of two at one time, it is the later in the alphabet.
        source += f""" JOIN (
            SELECT customer,
                coalesce((max((last, segment)) FILTER (segment IS NOT NULL))[2], {literal(NO_SEGMENT)}) AS segment
            FROM (SELECT customer, segment, max(time) AS last FROM ({rows}) GROUP BY ALL) GROUP BY customer
        ) USING (customer)"""
        segment = ", (dense_rank() OVER (ORDER BY segment) - 1)::INTEGER AS segment_code"
    database.execute(f"""
        CREATE TABLE customers AS
        SELECT *, (row_number() OVER (ORDER BY customer::VARCHAR) - 1)::INTEGER AS number {segment} FROM {source}
    """)
    if settings.weight:
        _check_weights(database, settings.weight)
    if not settings.segment:
        return ()
    return tuple(
        name for (name,) in database.execute("SELECT DISTINCT segment FROM customers ORDER BY 1").fetchall()
    )


def drop_repeats(database: Database, rows: str) -> tuple[str, int]:
    """A query in which a row stands as often as in the file that has it most; and how many rows that drops."""
    purchase = "customer, time, item, basket, quantity, value"
    database.execute(f"""
        CREATE TABLE shared AS SELECT customer, time FROM ({rows}) GROUP BY ALL HAVING min(file) < max(file);
        CREATE TABLE unrepeated AS
        SELECT customer, time, item, value * max(copies) AS value, (sum(copies) - max(copies))::BIGINT AS repeats
        FROM (
            SELECT {purchase}, count(*) AS copies FROM ({rows}) SEMI JOIN shared USING (customer, time)
            GROUP BY {purchase}, file
        ) AS counted
        GROUP BY customer, time, item, basket, quantity, counted.value
    """)
    kept = f"""
        SELECT customer, time, item, value FROM ({rows}) ANTI JOIN shared USING (customer, time)
        UNION ALL SELECT customer, time, item, value FROM unrepeated
    """
    return kept, first_row(database, "SELECT coalesce(sum(repeats), 0) FROM unrepeated")[0]


def group_rows(
    database: Database, rows: str, settings: SequenceSettings, shards: int, scratch: Path
) -> Iterator[Shard]:
    """Needs the tables `customers` and `codes`."""
    stops = _shard_ends(database, shards)
    segment = ", segment_code" if settings.segment else ""
    listing = database.sql(
        f"SELECT number, customer::VARCHAR AS id, weight {segment} FROM customers ORDER BY number"
    )
    with ExitStack() as files:
        if len(stops) == 1:
            customers = listing.to_arrow_table().to_batches()
        else:
            # The sort takes all of DuckDB's memory until its last row is read, so nothing can run beside it.
            file = files.enter_context(pa.OSFile(str(_spill(listing.to_arrow_reader(_BATCH_ROWS), scratch))))
            customers = pa.ipc.open_stream(file)
        # Values are sorted too, so that their sum doesn't depend on the order of the rows.
        value = ", coalesce(value, 0) AS value" if settings.value or settings.price else ""
        entries = database.sql(f"""
            SELECT number, time, code {value}
            FROM ({rows}) JOIN customers USING (customer) JOIN codes USING (item) ORDER BY ALL
        """).to_arrow_reader(_BATCH_ROWS)
        for own_entries, own_customers in zip(_cut(entries, stops), _cut(customers, stops), strict=True):
            yield _shard(own_entries, pa.Table.from_batches(own_customers))


def _spill(batches: pa.RecordBatchReader, scratch: Path) -> Path:
    path = scratch / "customers.arrow"
    with pa.ipc.new_stream(path, batches.schema) as writer:
        for batch in batches:
            writer.write(batch)
    return path


def _shard_ends(database: Database, shards: int) -> list[int]:
    """The customer after the last of each shard. Shards have about as many rows, and none is empty."""
    (customers,) = first_row(database, "SELECT count(*) FROM customers")
    shards = min(shards, customers)
    if shards == 1:
        return [customers]
    sizes = database.sql("SELECT rows FROM customers ORDER BY number").to_arrow_table()["rows"]
    ends, parts = np.cumsum(from_arrow(sizes, np.int64)), np.arange(shards)
    even = np.searchsorted(ends, ends[-1] * parts // shards, side="right")
    return [
        *(np.minimum(np.maximum.accumulate(even - parts), customers - shards) + parts)[1:].tolist(),
        customers,
    ]


def _cut(batches: Iterable[pa.RecordBatch], stops: list[int]) -> Iterator[list[pa.RecordBatch]]:
    """The rows of the customers before each stop."""
    run: list[pa.RecordBatch] = []
    ahead = iter(stops)
    stop = next(ahead)
    for batch in batches:
        while len(batch) and batch["number"][-1].as_py() >= stop:
            cut = int(np.searchsorted(from_arrow(batch["number"], np.int32), stop))
            run.append(batch.slice(0, cut))
            yield run
            run, batch, stop = [], batch.slice(cut), next(ahead)
        run.append(batch)
    yield run


def _shard(batches: list[pa.RecordBatch], customers: pa.Table) -> Shard:
    """Empties `batches`, to free their memory."""
    entries = pa.Table.from_batches(batches)
    batches.clear()
    numbers, times = from_arrow(entries["number"], np.int32), from_arrow(entries["time"], np.int64)
    codes = from_arrow(entries["code"], np.int32)
    values = from_arrow(entries["value"], np.float64) if "value" in entries.column_names else None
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
    has_segments = "segment_code" in customers.column_names
    segments = from_arrow(customers["segment_code"], np.int32) if has_segments else None
    return Shard(histories, customers["id"].combine_chunks(), segments, values)


def _check_weights(database: Database, column: str) -> None:
    odd = first_row(
        database,
        "SELECT customer::VARCHAR, weight, heaviest FROM customers WHERE weight IS NULL OR weight < heaviest "
        "ORDER BY number LIMIT 1",
    )
    if odd:
        has = "none" if odd[1] is None else f"both {odd[1]} and {odd[2]}"
        raise InputError(f"--weight {column} must give each customer one weight, and {odd[0]!r} has {has}.")
    if first_row(database, "SELECT sum(weight) FROM customers")[0] > _MOST_CUSTOMERS:
        raise InputError(f"--weight {column} adds up to more than {_MOST_CUSTOMERS:,} customers.")


def _changes(values: Array) -> Bools:
    changed = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _starts(opens: Bools) -> Int64s:
    return np.flatnonzero(np.append(opens, True))

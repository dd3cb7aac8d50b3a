"""Accepted rows, grouped by customer and time.

DuckDB sorts all the rows once, on disk if it must. Shards are cut from the sorted stream, between customers.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.ingest.sql import Database, first_row
from seqmine.kernels.arrays import Array, Bools, Int64s, from_arrow, starts_of
from seqmine.sequences.model import Histories, Returns, Shard

_VALUE_DECIMALS = 9
_BATCH_ROWS = 1 << 18
_MOST_ENTRIES = 8_000_000
_FEWEST_ENTRIES = 100_000
_MEMORY_PER_ENTRY = 250
"""Grouping and mining each need about a quarter of this. The rest is DuckDB's, or room for patterns."""


class ShardContents(NamedTuple):
    """What the shards get besides their histories."""

    amounts: tuple[str, ...]
    """Which of the columns `value` and `refund` the rows have."""
    has_segments: bool
    attributes: tuple[str, ...]
    returns: str | None
    """A query for customer, time and item."""


def shards_needed(entries: int, resources: Resources) -> int:
    fit = max(resources.free_memory() // _MEMORY_PER_ENTRY, _FEWEST_ENTRIES)
    return ceil(entries / min(fit, _MOST_ENTRIES))


def group_rows(
    database: Database, rows: str, contents: ShardContents, shards: int, scratch: Path
) -> Iterator[Shard]:
    """Needs the tables `customers` and `codes`."""
    stops = _shard_ends(database, shards)
    more = ", segment_code" * contents.has_segments
    more += "".join(f", attribute_{number}" for number in range(len(contents.attributes)))
    returns = _numbered_returns(database, contents.returns) if contents.returns else None
    listing = database.sql(
        f"SELECT number, customer::VARCHAR AS id, weight {more} FROM customers ORDER BY number"
    )
    with ExitStack() as files:
        if len(stops) == 1:
            customers = listing.to_arrow_table().to_batches()
        else:
            # The sort takes all of DuckDB's memory until its last row is read, so nothing can run beside it.
            file = files.enter_context(pa.OSFile(str(_spill(listing.to_arrow_reader(_BATCH_ROWS), scratch))))
            customers = pa.ipc.open_stream(file)
        # Values are sorted too, so that their sum doesn't depend on the order of the rows.
        amounts = "".join(f", coalesce({name}, 0) AS {name}" for name in contents.amounts)
        entries = database.sql(f"""
            SELECT number, time, code {amounts}
            FROM ({rows}) JOIN customers USING (customer) JOIN codes USING (item) ORDER BY ALL
        """).to_arrow_reader(_BATCH_ROWS)
        for own_entries, own_customers in zip(_cut(entries, stops), _cut(customers, stops), strict=True):
            yield _shard(own_entries, pa.Table.from_batches(own_customers), contents, returns)


def _numbered_returns(database: Database, rows: str) -> Returns:
    """Those of all the customers. Of a product's several codes, a return has the lowest."""
    found = database.sql(f"""
        SELECT DISTINCT number, time, coalesce(code, -1) AS code FROM ({rows}) JOIN customers USING (customer)
        LEFT JOIN (SELECT item, min(code) AS code FROM codes GROUP BY item) USING (item) ORDER BY ALL
    """).to_arrow_table()
    (customers,) = first_row(database, "SELECT count(*) FROM customers")
    return Returns(
        starts=starts_of(np.bincount(from_arrow(found["number"], np.int32), minlength=customers)),
        times=from_arrow(found["time"], np.int64),
        items=from_arrow(found["code"], np.int32),
    )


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


def _shard(
    batches: list[pa.RecordBatch], customers: pa.Table, contents: ShardContents, returns: Returns | None
) -> Shard:
    """Empties `batches`, to free their memory."""
    entries = pa.Table.from_batches(batches)
    batches.clear()
    numbers, times = from_arrow(entries["number"], np.int32), from_arrow(entries["time"], np.int64)
    codes = from_arrow(entries["code"], np.int32)
    amounts = {name: from_arrow(entries[name], np.float64) for name in contents.amounts}
    del entries
    opens_customer = _changes(numbers)
    opens_basket = opens_customer | _changes(times)
    opens_entry = opens_basket | _changes(codes)
    for name in contents.amounts:
        amounts[name] = (
            np.add.reduceat(amounts[name], np.flatnonzero(opens_entry)).round(_VALUE_DECIMALS) + 0.0
        )
    histories = Histories(
        basket_starts=_starts(opens_customer[opens_basket]),
        item_starts=_starts(opens_basket[opens_entry]),
        items=codes[opens_entry],
        times=times[opens_basket],
        weights=from_arrow(customers["weight"], np.int64),
    )
    attributes = {name: customers[f"attribute_{number}"] for number, name in enumerate(contents.attributes)}
    return Shard(
        histories,
        customers["id"].combine_chunks(),
        segments=from_arrow(customers["segment_code"], np.int32) if contents.has_segments else None,
        values=amounts.get("value"),
        refunds=amounts.get("refund"),
        returns=None if returns is None else returns.of_customers(int(numbers[0]), int(numbers[-1]) + 1),
        attributes=pa.table(attributes) if attributes else None,
    )


def _changes(values: Array) -> Bools:
    changed = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed


def _starts(opens: Bools) -> Int64s:
    return np.flatnonzero(np.append(opens, True))

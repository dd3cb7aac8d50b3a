"""Accepted rows, grouped by customer and time.

For several shards, DuckDB sorts the rows by customer, on disk if it must, and the stream is cut between customers.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.ingest.baskets.periods import bucket_start, with_basket_times
from seqmine.ingest.baskets.repeats import without_repeats
from seqmine.ingest.baskets.returns import net_of_returns
from seqmine.ingest.baskets.sorting import sort_rows
from seqmine.ingest.sql import Database, first_row
from seqmine.kernels.arrays import from_arrow, starts_of
from seqmine.sequences.model import Clock, Returns, Shard
from seqmine.settings.baskets import Grouping

_AMOUNTS = {
    "values": "CASE WHEN value IS NULL THEN '-0.0'::DOUBLE WHEN value = 0 THEN 0 ELSE value END",
    "refunds": "refund",
}
"""The SQL for each. As `Shard.values` says, a negative zero stands for unknown."""
_VALUE_DECIMALS = 9
_BATCH_ROWS = 1 << 18
_MOST_ENTRIES = 8_000_000
_FEWEST_ENTRIES = 100_000
_MEMORY_PER_ENTRY = 250
"""Grouping and mining each need about a quarter of this. The rest is DuckDB's, or room for patterns."""


class ShardPlan(NamedTuple):
    """How the accepted rows become baskets, and what the shards get besides."""

    settings: Grouping
    clock: Clock
    """Of the rows."""
    items: pa.Array
    """Their ids, by code."""
    has_values: bool
    has_returns: bool
    has_segments: bool
    attributes: tuple[str, ...]
    may_repeat: bool
    """Whether several files may have the same row."""

    @property
    def amounts(self) -> tuple[str, ...]:
        """The fields of a `Shard` that are sums over rows."""
        return ("values", *["refunds"] * self.has_returns) if self.has_values else ()


def shards_needed(entries: int, resources: Resources) -> int:
    fit = max(resources.free_memory() // _MEMORY_PER_ENTRY, _FEWEST_ENTRIES)
    return ceil(entries / min(fit, _MOST_ENTRIES))


def group_rows(
    database: Database, plan: ShardPlan, shards: int, scratch: Path, resources: Resources
) -> tuple[Iterator[Shard], int]:
    """The shards, and how many rows were repeats. Needs `accepted`, `customers`, `codes` and perhaps `returns`."""
    rows, repeats = without_repeats(database) if plan.may_repeat else ("FROM accepted", 0)
    if "refunds" in plan.amounts:
        rows = net_of_returns(database, rows)
    rows = with_basket_times(rows, plan.settings, plan.clock)
    return _shards(database, rows, plan, shard_ends(database, shards), scratch, resources), repeats


def _shards(
    database: Database, rows: str, plan: ShardPlan, stops: list[int], scratch: Path, resources: Resources
) -> Iterator[Shard]:
    more = ", segment_code" * plan.has_segments
    more += "".join(f", attribute_{number}" for number in range(len(plan.attributes)))
    returns = _numbered_returns(database, plan) if plan.has_returns else None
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
        amounts = "".join(f', {_AMOUNTS[name]} AS "{name}"' for name in plan.amounts)
        entries = database.sql(f"""
            SELECT number, time, code {amounts}
            FROM ({rows}) JOIN customers USING (customer) JOIN codes USING (item)
            {"ORDER BY number" * (len(stops) > 1)}
        """)
        # A whole table is made on all threads, and a stream on one.
        batches = (
            entries.to_arrow_reader(_BATCH_ROWS)
            if len(stops) > 1
            else _emptying(entries.to_arrow_table(_BATCH_ROWS).to_batches())
        )
        for own_entries, own_customers in zip(_cut(batches, stops), _cut(customers, stops), strict=True):
            yield _shard(own_entries, pa.Table.from_batches(own_customers), plan, returns, resources)


def _numbered_returns(database: Database, plan: ShardPlan) -> Returns:
    """Those of all the customers. Of a product's several codes, a return has the lowest."""
    rows = f"SELECT customer, {bucket_start(plan.settings, plan.clock)} AS time, item FROM returns"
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


def shard_ends(database: Database, shards: int) -> list[int]:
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


def _emptying(batches: list[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    while batches:
        yield batches.pop()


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
    yield from ([] for _ in ahead)


def _shard(
    batches: list[pa.RecordBatch],
    customers: pa.Table,
    plan: ShardPlan,
    returns: Returns | None,
    resources: Resources,
) -> Shard:
    """Empties `batches`, to free their memory."""
    first, weights = customers["number"][0].as_py(), from_arrow(customers["weight"], np.int64)
    histories, sums = sort_rows(batches, first, weights, plan.amounts, resources)
    amounts = {
        name: np.where(own == 0, own, own.round(_VALUE_DECIMALS) + 0.0)
        for name, own in zip(plan.amounts, sums, strict=True)
    }
    attributes = {name: customers[f"attribute_{number}"] for number, name in enumerate(plan.attributes)}
    return Shard(
        histories,
        customers["id"].combine_chunks(),
        segments=from_arrow(customers["segment_code"], np.int32) if plan.has_segments else None,
        returns=None if returns is None else returns.of_customers(first, first + len(weights)),
        attributes=pa.table(attributes) if attributes else None,
        **amounts,
    )

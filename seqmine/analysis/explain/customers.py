"""Customers one by one: who they are, and writing that down."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.export import write_table
from seqmine.kernels.arrays import to_arrow, to_texts
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.sharding import map_shards, without_shards


def all_customers(sequences: Sequences, workers: Workers) -> pa.Table:
    """`customer_table` for everyone."""
    tables = map_shards(partial(_customers_of, without_shards(sequences)), sequences, workers)
    return pa.concat_tables(tables)


def _customers_of(sequences: Sequences, shard: Shard, resources: Resources) -> pa.Table:
    return customer_table(sequences, shard)


def customer_table(sequences: Sequences, shard: Shard) -> pa.Table:
    """`customer`, and `segment` and `weight` where they were given."""
    columns = {"customer": sequences.callers_ids(shard.customer_ids)}
    if shard.segments is not None:
        columns["segment"] = to_texts(sequences.segments).take(to_arrow(shard.segments))
    if "weight" in sequences.ledger.columns:
        columns["weight"] = to_arrow(shard.histories.weights)
    return pa.Table.from_arrays(list(columns.values()), list(columns))


def write_customers(tables: Iterator[pa.Table], path: str | Path) -> int:
    """Stream one or more tables to a file that only its owner can read, and give the number of rows."""
    first = next(tables)
    batches = (batch for table in chain([first], tables) for batch in table.to_batches())
    return write_table(pa.RecordBatchReader.from_batches(first.schema, batches), path, private=True)

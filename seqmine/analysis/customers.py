"""Customers one by one: who they are, and files of them."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa

from seqmine.export import write_table
from seqmine.sequences.model import Sequences, Shard


def customer_table(sequences: Sequences, shard: Shard) -> pa.Table:
    """`customer`, and `segment` and `weight` where they were given."""
    columns = {"customer": shard.customer_ids}
    if shard.segments is not None:
        columns["segment"] = pa.array(sequences.segments, pa.string()).take(shard.segments)
    if "weight" in sequences.ledger.columns:
        columns["weight"] = shard.histories.weights
    return pa.table(columns)


def write_customers(tables: Iterator[pa.Table], path: str | Path) -> int:
    """Stream one or more tables to a file that only its owner can read, and give the number of rows."""
    first, sizes = next(tables), []

    def batches() -> Iterator[pa.RecordBatch]:
        for table in chain([first], tables):
            sizes.append(len(table))
            yield from table.to_batches()

    write_table(pa.RecordBatchReader.from_batches(first.schema, batches()), path, private=True)
    return sum(sizes)

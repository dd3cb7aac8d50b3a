"""Customers one by one: who they are, and how far each got through a pattern."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.analysis.tally import match_values
from seqmine.arrays import Floats, Int64s
from seqmine.export import write_table
from seqmine.matching import find_matches, plan_patterns
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.patterns import patterns_of


class Progress(NamedTuple):
    """Each customer's occurrence of the longest prefix that they have."""

    steps: Int64s
    """(customers) The length of that prefix; 0 for those who never began."""
    first: Int64s
    """(customers) The basket of its first step."""
    last: Int64s
    """(customers) The basket of its last step."""
    values: Floats
    """(customers) What its items cost."""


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


def trace_progress(shard: Shard, pattern: Sequence[Sequence[int]], gaps: GapTicks) -> Progress:
    customers = len(shard.customer_ids)
    progress = Progress(
        np.zeros(customers, np.int64),
        np.zeros(customers, np.int64),
        np.zeros(customers, np.int64),
        np.zeros(customers),
    )
    for length in range(1, len(pattern) + 1):
        plan = plan_patterns(patterns_of([pattern[:length]]))
        for matches in find_matches(shard.histories, plan, gaps):
            progress.steps[matches.customers] = length
            progress.first[matches.customers] = matches.baskets[::length]
            progress.last[matches.customers] = matches.last_baskets()
            if shard.values is not None:
                progress.values[matches.customers] = match_values(
                    shard.histories, shard.values, plan, matches
                )
        if not (progress.steps == length).any():
            break
    return progress

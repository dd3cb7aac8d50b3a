"""The customers whom two data sets share, and how many of them have a pattern in only one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Floats, Int64s, from_arrow, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching import MatchLists, list_matches
from seqmine.matching.plan import split_by_size
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.sequences.sharding import map_shards

_MATCHES_PER_JOB = 2**24


class Side(NamedTuple):
    sequences: Sequences
    patterns: CodedPatterns
    gaps: GapTicks


class Shared(NamedTuple):
    weights: Int64s
    """(shared customers) The lesser of each one's two weights."""
    numbers: tuple[Int64s, Int64s]
    """For each data set's customers, their place among the shared, or -1."""


def shared_customers(first: Sequences, second: Sequences, workers: Workers) -> Shared:
    (first_ids, first_weights), (second_ids, second_weights) = (
        _customers(side, workers) for side in (first, second)
    )
    partners = from_arrow(pc.index_in(first_ids, value_set=second_ids).fill_null(-1), np.int64)
    paired = np.flatnonzero(partners >= 0)
    numbers = np.full(len(first_ids), -1), np.full(len(second_ids), -1)
    numbers[0][paired] = numbers[1][partners[paired]] = np.arange(len(paired))
    return Shared(np.minimum(first_weights[paired], second_weights[partners[paired]]), numbers)


def count_switchers(sides: Sequence[Side], shared: Shared, sizes: Int64s, workers: Workers) -> Floats:
    """For each pattern, the shared customers who have it on one side only. `sizes` bounds its matches."""
    switchers, marks = np.zeros(len(sizes)), np.zeros(len(shared.weights), np.int8)
    room = np.minimum(sizes, max(map(len, shared.numbers)))
    for start, stop in split_by_size(starts_of(room), _MATCHES_PER_JOB) if len(marks) else ():
        rows = np.arange(start, stop)
        first, second = (
            list_matches(side.sequences, take_patterns(side.patterns, rows), side.gaps, workers, room[rows])
            for side in sides
        )
        _count_switchers((first, second), shared, marks, switchers[start:stop])
    return switchers


@lean_kernel
def _count_switchers(
    sides: tuple[MatchLists, MatchLists], shared: Shared, marks: Array, switchers: Floats
) -> None:
    """Two turns flip the marks of each side's customers, and two more count and clear those left set."""
    for row in range(len(switchers)):
        count = 0
        for turn in range(4):
            matches, numbers = sides[turn % 2], shared.numbers[turn % 2]
            for customer in matches.customers[matches.starts[row] : matches.stops[row]]:
                number = numbers[np.uint32(customer)]
                if number >= 0:
                    count += marks[number] * shared.weights[number] if turn >= 2 else 0
                    marks[number] = marks[number] ^ 1 if turn < 2 else 0
        switchers[row] = count


def _customers(sequences: Sequences, workers: Workers) -> tuple[pa.Array, Int64s]:
    ids, weights = zip(*map_shards(_ids_and_weights, sequences, workers), strict=True)
    return pa.concat_arrays(ids), np.concatenate(weights)


def _ids_and_weights(shard: Shard, resources: Resources) -> tuple[pa.Array, Int64s]:
    return shard.customer_ids, shard.histories.weights

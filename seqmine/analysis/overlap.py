"""The customers whom two data sets share, and how many of them have a pattern in only one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.arrays import Floats, Int64s, from_arrow, starts_of
from seqmine.matching import match_pairs
from seqmine.matching.plan import split_by_size
from seqmine.resources import Resources
from seqmine.sequences.model import GapTicks, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns

_MATCHES_PER_JOB = 2**22


class Side(NamedTuple):
    sequences: Sequences
    patterns: CodedPatterns
    gaps: GapTicks


class Shared(NamedTuple):
    weights: Int64s
    """(shared customers) The lesser of each one's two weights."""
    numbers: tuple[Int64s, Int64s]
    """For each data set's customers, their place among the shared, or -1."""


def shared_customers(first: Sequences, second: Sequences) -> Shared:
    (first_ids, first_weights), (second_ids, second_weights) = _customers(first), _customers(second)
    partners = from_arrow(pc.index_in(first_ids, value_set=second_ids).fill_null(-1), np.int64)
    paired = np.flatnonzero(partners >= 0)
    numbers = np.full(len(first_ids), -1), np.full(len(second_ids), -1)
    numbers[0][paired] = numbers[1][partners[paired]] = np.arange(len(paired))
    return Shared(np.minimum(first_weights[paired], second_weights[partners[paired]]), numbers)


def count_switchers(sides: Sequence[Side], shared: Shared, sizes: Int64s, resources: Resources) -> Floats:
    """For each pattern, the shared customers who have it on one side only. `sizes` bounds its matches."""
    customers = len(shared.weights)
    if not customers or not len(sizes):
        return np.zeros(len(sizes))

    def count(job: tuple[int, int]) -> Floats:
        keys = []
        for side, numbers in zip(sides, shared.numbers, strict=True):
            owners, rows = match_pairs(
                side.sequences, take_patterns(side.patterns, np.arange(*job)), side.gaps
            )
            keys.append((rows * customers + numbers[owners])[numbers[owners] >= 0])
        rows, owners = np.divmod(np.setxor1d(keys[0], keys[1], assume_unique=True), customers)
        return np.bincount(rows, shared.weights[owners], job[1] - job[0]).astype(np.float64)

    return np.concatenate(resources.map(count, split_by_size(starts_of(sizes), _MATCHES_PER_JOB)))


def _customers(sequences: Sequences) -> tuple[pa.Array, Int64s]:
    ids, weights = zip(
        *((shard.customer_ids, shard.histories.weights) for shard in sequences.shards()), strict=True
    )
    return pa.concat_arrays(ids), np.concatenate(weights)

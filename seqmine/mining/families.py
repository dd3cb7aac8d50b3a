"""Sets of litemsets, one set for each parent: the frequent extensions of each prefix, or its candidates."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.arrays import Indexes, Int32s, Int64s, Words
from seqmine.compiled import lean_kernel, lean_step
from seqmine.mining.bits import NONE, below, bit, bit_count

MISSING = -1


class Families(NamedTuple):
    """A family is a few runs. A run is the family's members within one word."""

    starts: Int64s
    """(parents + 1) The runs of each parent, by ascending word."""
    words: Indexes
    masks: Words
    rows: Int32s
    """Where each run's first member stands in the pairs that were packed."""


def pack(parents: Int32s, litemsets: Indexes, parent_count: int) -> Families:
    """From (parent, litemset) pairs in ascending order."""
    most = len(parents) + 1
    families = Families(
        np.zeros(parent_count + 1, np.int64),
        np.empty(most, np.uint32),
        np.empty(most, np.uint64),
        np.empty(most, np.int32),
    )
    runs = _pack(parents, litemsets, families)
    return Families(families.starts, families.words[:runs], families.masks[:runs], families.rows[:runs])


@lean_kernel
def _pack(parents: Int32s, litemsets: Indexes, families: Families) -> int:
    run = previous = -1
    mask, first = NONE, 0
    for row in range(len(parents)):
        word = litemsets[row] >> 6
        key = np.int64(parents[row]) << 32 | np.int64(word)
        fresh = key != previous
        run += fresh
        mask = (NONE if fresh else mask) | bit(litemsets[row])
        first = row if fresh else first
        families.words[run], families.masks[run], families.rows[run] = word, mask, first
        families.starts[parents[row] + 1] = run + 1
        previous = key
    for parent in range(1, len(families.starts)):
        families.starts[parent] = max(families.starts[parent], families.starts[parent - 1])
    return run + 1


@lean_step
def find_member(families: Families, parent: Any, litemset: Any) -> Any:
    """The row of the pair (parent, litemset), or `MISSING`."""
    run = families.starts[parent]
    runs = families.starts[parent + 1] - run
    word = litemset >> 6
    if not runs:
        return MISSING
    while runs > 1:
        half = runs >> 1
        run += half * (families.words[run + half] <= word)
        runs -= half
    if families.words[run] != word or not families.masks[run] & bit(litemset):
        return MISSING
    return families.rows[run] + bit_count(families.masks[run] & below(litemset))

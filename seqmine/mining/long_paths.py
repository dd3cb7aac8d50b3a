"""When to stop listing levels. A shared path of n steps holds 2^n frequent patterns, and only one is closed."""

from collections.abc import Sequence

import numpy as np

from seqmine.kernels.arrays import Bools, Indexes, Int32s
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_sets import MISSING, LitemsetSets, find_member
from seqmine.mining.level import Level
from seqmine.mining.query import Query
from seqmine.sequences.model import UNBOUNDED, Sequences

_FEW_ROWS = 100_000
_ROWS_PER_VISIT = 25
"""A depth-first visit to one pattern costs about as much as this many rows of a level."""
_MOST_GENERATORS = 0.25
_SAMPLE = 200


def may_search_depth_first(sequences: Sequences, query: Query) -> bool:
    """That search skips a pattern for a larger one, which a limit on size or a catalogue's levels might rule out."""
    return query.filters.max_length == query.filters.max_items == UNBOUNDED and not len(
        sequences.items.ancestors
    )


def is_exploding(levels: Sequence[Level], query: Query, repeats: Bools | None = None) -> bool:
    """Whether the levels are growing, and mostly with patterns that only repeat the count of one within them.

    `repeats` flags the litemsets that do so. The other patterns, or generators, are about as many as the closed.
    """
    if len(levels) < 2 or len(levels[-1]) <= len(levels[-2]):
        return False
    # The size of the level after next, at the present rate of growth.
    coming = len(levels[-1]) ** 3 / len(levels[-2]) ** 2
    if coming <= _FEW_ROWS or _generator_share(levels, repeats) > _MOST_GENERATORS:
        return False
    generators = sum(
        len(levels[at]) * _generator_share(levels[: at + 1], repeats) for at in range(1, len(levels))
    )
    return coming > min(_ROWS_PER_VISIT * generators, query.max_listed / 2)


def _generator_share(levels: Sequence[Level], repeats: Bools | None) -> float:
    """Of a sample of the last level, the share that gains customers by losing any one step."""
    *shorter, level = levels
    sample = slice(None, None, len(level) // _SAMPLE + 1)
    sequences = level.sequences[sample]
    rows = np.zeros(sequences.shape, np.int32)
    for length, each in enumerate(shorter):
        # Column i follows the sequence without its step i.
        steps = np.where(
            np.arange(level.length) <= length, sequences[:, [length + 1]], sequences[:, [length]]
        )
        _follow(each.extensions, steps.ravel(), rows.ravel())
    is_repeat = (rows != MISSING) & (shorter[-1].counts[rows] == level.counts[sample, None])
    if repeats is not None:
        is_repeat |= repeats[sequences]
    return 1 - float(is_repeat.any(axis=1).mean())


@lean_kernel
def _follow(extensions: LitemsetSets, litemsets: Indexes, rows: Int32s) -> None:
    for at in range(len(rows)):
        has_extensions = MISSING < rows[at] < len(extensions.starts) - 1
        rows[at] = find_member(extensions, rows[at], litemsets[at]) if has_extensions else MISSING

"""When to stop listing levels. A shared path of n steps holds 2^n frequent patterns, and only one is closed."""

from collections.abc import Sequence

import numpy as np

from seqmine.kernels.arrays import Bools, Floats, Indexes, Int32s
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_sets import MISSING, LitemsetSets, find_member
from seqmine.mining.level import Level
from seqmine.mining.query import Query
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import PatternKind

_FEW_ROWS = 100_000
_ROWS_PER_VISIT = 25
"""A depth-first visit to one pattern costs about as much as this many rows of a level."""
_MOST_GENERATORS = 0.25
_SAMPLE = 200
_LONG = 16
"""Steps. Levels list a shorter path quickly. Under a lower limit on size, they list little more than is kept."""
_MOST_OF_A_PATH = 0.75


def may_search_depth_first(sequences: Sequences, query: Query) -> bool:
    """That search skips a pattern for a larger one, which a low limit on size or catalogue levels would rule out."""
    limit = min(query.filters.max_length, query.filters.max_items)
    return limit >= _LONG and not len(sequences.items.ancestors)


def may_look_ahead(query: Query) -> bool:
    """Whether a search for maximal patterns can skip to the end of a frequent path."""
    return query.filters.ends_with is None and not query.gaps.is_bounded and query.gaps.min_gap <= 1


def is_exploding(
    levels: Sequence[Level], query: Query, repeats: Bools | None = None, kind: PatternKind = "closed"
) -> bool:
    """Whether the levels are growing, and mostly with patterns that a depth-first search would skip.

    Those are the patterns that only repeat the count of one within them, as do the litemsets flagged in `repeats`.
    The others, or generators, are about as many as the closed.
    """
    if len(levels) < 2 or len(levels[-1]) <= len(levels[-2]):
        return False
    growth = len(levels[-1]) / len(levels[-2])
    # The size of the level after next.
    coming = len(levels[-1]) * growth**2
    if coming <= _FEW_ROWS:
        return False
    if kind == "maximal" and may_look_ahead(query) and _is_mostly_one_path(levels, query.min_count):
        return True
    if _generator_share(levels, repeats) > _MOST_GENERATORS:
        return False
    generators = sum(
        len(levels[at]) * _generator_share(levels[: at + 1], repeats) for at in range(1, len(levels))
    )
    return coming > min(_ROWS_PER_VISIT * generators, query.max_listed / 2)


def _is_mostly_one_path(levels: Sequence[Level], min_count: int) -> bool:
    """Whether most patterns lose so few customers with a step that they would stay frequent along most of a path.

    From a path of n steps, level k is (n - k + 1) / k times as large as the one before, which gives the steps to come.
    """
    length = levels[-1].length
    to_come = length * len(levels[-1]) / len(levels[-2]) - 1
    _, counts, without_a_step = _sample(levels)
    kept = (counts[:, None] / without_a_step).mean(axis=1)
    stays = counts * kept ** (_MOST_OF_A_PATH * to_come) >= min_count
    return length + to_come >= _LONG and float(stays.mean()) >= 1 - _MOST_GENERATORS


def _generator_share(levels: Sequence[Level], repeats: Bools | None) -> float:
    """Of a sample of the last level, the share that gains customers by losing any one step."""
    sequences, counts, without_a_step = _sample(levels)
    is_repeat = without_a_step == counts[:, None]
    if repeats is not None:
        is_repeat |= repeats[sequences]
    return 1 - float(is_repeat.any(axis=1).mean())


def _sample(levels: Sequence[Level]) -> tuple[Indexes, Int32s, Floats]:
    """Some of the last level's sequences, their counts, and those without each step: infinite if it isn't listed."""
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
    return sequences, level.counts[sample], np.where(rows == MISSING, np.inf, shorter[-1].counts[rows])


@lean_kernel
def _follow(extensions: LitemsetSets, litemsets: Indexes, rows: Int32s) -> None:
    for at in range(len(rows)):
        has_extensions = MISSING < rows[at] < len(extensions.starts) - 1
        rows[at] = find_member(extensions, rows[at], litemsets[at]) if has_extensions else MISSING

"""Patterns arranged for matching: each distinct step once, and shared prefixes side by side."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Int32s, Int64s, as_bytes, from_arrow, starts_of, take_groups
from seqmine.sequences.patterns import CodedPatterns

_FIRST_ITEM_STEP = 2
"""Step 0 is for the items that no pattern has. Step 1 is `UNKNOWN_ITEM`, which no basket has."""
_STEPS_PER_PLAN = 2**18


class Plan(NamedTuple):
    """A step is a distinct basket of the patterns, or one of their items. The items come first."""

    rows: Int64s
    """(patterns) Each pattern's row among those given. Patterns with a common prefix are neighbours."""
    starts: Int64s
    """(patterns + 1) Pattern p has `steps[starts[p]:starts[p + 1]]`."""
    steps: Int32s
    item_steps: int
    """How many steps are single items."""
    item_starts: Int64s
    """(distinct steps + 1) Step s holds `items[item_starts[s]:item_starts[s + 1]]`."""
    items: Int32s
    """Each item as its own step."""
    step_of_item: Int32s
    """(item codes) The last entry stands for every later code too."""


def plan_patterns(patterns: CodedPatterns, rows: Int64s, resources: Resources) -> list[Plan]:
    """Some of the patterns, in `prefix_order`. A plan has few enough steps to keep its bitmaps small."""
    parts = split_by_size(starts_of(np.diff(patterns.basket_starts)[rows]), _STEPS_PER_PLAN)
    return resources.map(lambda part: _plan(patterns, rows[slice(*part)]), parts)


def _plan(patterns: CodedPatterns, rows: Int64s) -> Plan:
    starts, baskets = take_groups(patterns.basket_starts, rows)
    sizes = patterns.item_starts[baskets + 1] - patterns.item_starts[baskets]
    several = np.flatnonzero(sizes > 1)
    set_starts, entries = take_groups(patterns.item_starts, baskets[several])
    firsts, members = patterns.items[patterns.item_starts[baskets]], patterns.items[entries]

    # UNKNOWN_ITEM indexes the extra entry at the end.
    used = np.zeros(max(firsts.max(), members.max(initial=0)) + 3, np.bool_)
    used[firsts] = used[members] = True
    step_of_item = np.where(used, np.cumsum(used, dtype=np.int32) + (_FIRST_ITEM_STEP - 1), 0).astype(
        np.int32
    )
    step_of_item[-1], item_steps = 1, _FIRST_ITEM_STEP + int(np.count_nonzero(used[:-1]))

    distinct = pc.dictionary_encode(as_bytes(set_starts, members))
    steps, sets = step_of_item[firsts], from_arrow(distinct.indices, np.int32)
    steps[several] = item_steps + sets
    examples = np.empty(len(distinct.dictionary), np.int64)
    examples[sets] = np.arange(len(sets))
    set_starts, entries = take_groups(set_starts, examples)
    item_starts = np.concatenate([np.arange(item_steps), item_steps + set_starts])
    items = np.concatenate([np.arange(item_steps, dtype=np.int32), step_of_item[members[entries]]])
    return Plan(
        rows=rows,
        starts=starts,
        steps=steps,
        item_steps=item_steps,
        item_starts=item_starts,
        items=items,
        step_of_item=step_of_item[:-1],
    )


def prefix_order(patterns: CodedPatterns) -> Int64s:
    """The rows, with a prefix before what it begins and all that it begins side by side."""
    return from_arrow(pc.sort_indices(pattern_keys(patterns)), np.int64)


def pattern_keys(patterns: CodedPatterns) -> pa.Array:
    """Each pattern as bytes: for each item, twice its code plus 2, and 1 more if it ends its basket."""
    marked = (patterns.items + 1) * 2
    marked[patterns.item_starts[1:] - 1] += 1
    return as_bytes(patterns.item_starts[patterns.basket_starts], marked)


def split_by_size(starts: Int64s, size: int) -> list[tuple[int, int]]:
    """Ranges of consecutive groups with at most `size` elements. A larger group stands alone.

    >>> split_by_size(np.array([0, 2, 3, 9, 10]), 3)
    [(0, 2), (2, 3), (3, 4)]
    """
    ranges, start = [], 0
    while start < len(starts) - 1:
        stop = max(start + 1, int(np.searchsorted(starts, starts[start] + size, "right")) - 1)
        ranges.append((start, stop))
        start = stop
    return ranges

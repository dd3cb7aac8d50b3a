"""Patterns arranged for matching: each distinct step once, and shared prefixes side by side."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.arrays import Int32s, Int64s, from_arrow, take_groups
from seqmine.sequences.patterns import CodedPatterns


class Plan(NamedTuple):
    """A step is a distinct basket of the patterns. Patterns with a common prefix are neighbours."""

    rows: Int64s
    """(patterns) Each pattern's row among those given."""
    starts: Int64s
    """(patterns + 1) Pattern p has `steps[starts[p]:starts[p + 1]]`."""
    steps: Int32s
    item_starts: Int64s
    """(distinct steps + 1) Step s holds `items[item_starts[s]:item_starts[s + 1]]`."""
    items: Int32s


def plan_patterns(patterns: CodedPatterns) -> Plan:
    distinct = pc.dictionary_encode(_as_bytes(patterns.item_starts, patterns.items))
    steps = from_arrow(distinct.indices, np.int32)
    examples = np.empty(len(distinct.dictionary), np.int64)
    examples[steps] = np.arange(len(steps))
    item_starts, entries = take_groups(patterns.item_starts, examples)
    rows = from_arrow(pc.sort_indices(_as_bytes(patterns.basket_starts, steps)), np.int64)
    starts, baskets = take_groups(patterns.basket_starts, rows)
    return Plan(rows, starts, steps[baskets], item_starts, patterns.items[entries])


def slice_plan(plan: Plan, start: int, stop: int) -> Plan:
    """Some neighbouring patterns, with only the steps that they use."""
    steps = plan.steps[plan.starts[start] : plan.starts[stop]]
    used = np.zeros(len(plan.item_starts) - 1, np.bool_)
    used[steps] = True
    item_starts, entries = take_groups(plan.item_starts, np.flatnonzero(used))
    return Plan(
        plan.rows[start:stop],
        plan.starts[start : stop + 1] - plan.starts[start],
        (np.cumsum(used, dtype=np.int32) - 1)[steps],
        item_starts,
        plan.items[entries],
    )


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


def _as_bytes(starts: Int64s, flat: Int32s) -> pa.Array:
    """Each group as one string of bytes, which Arrow can hash and sort."""
    buffers = [None, pa.py_buffer(starts * 4), pa.py_buffer(np.ascontiguousarray(flat, np.int32))]
    return pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)

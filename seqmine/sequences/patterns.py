"""Patterns in the item codes of some `Sequences`."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import (
    Array,
    Int32s,
    Int64s,
    from_arrow,
    starts_of,
    take_groups,
    to_arrow,
    to_lists,
)
from seqmine.sequences.model import Items

UNKNOWN_ITEM = -1
"""The code of an item that the data doesn't have. No basket holds it."""
Steps = tuple[tuple[int, ...], ...]
"""One pattern: each step's item codes, ascending."""


class CodedPatterns(NamedTuple):
    basket_starts: Int64s
    """(patterns + 1) Pattern p has baskets `basket_starts[p]` up to `basket_starts[p + 1]`."""
    item_starts: Int64s
    """(baskets + 1) Basket b holds `items[item_starts[b]:item_starts[b + 1]]`."""
    items: Int32s
    """(entries) Item codes, ascending within a basket apart from any `UNKNOWN_ITEM`."""


def code_patterns(column: pa.Array | pa.ChunkedArray, items: Items) -> CodedPatterns:
    """Code the `pattern` column of a pattern table, which may come from other data."""
    baskets = pc.list_flatten(column)
    unknown = to_arrow(np.array([UNKNOWN_ITEM], np.int32))[0]
    codes = pc.coalesce(pc.index_in(pc.list_flatten(baskets), value_set=items.ids), unknown)
    return CodedPatterns(
        starts_of(from_arrow(pc.list_value_length(column), np.int64)),
        starts_of(from_arrow(pc.list_value_length(baskets), np.int64)),
        from_arrow(codes, np.int32),
    )


def pattern_column(patterns: CodedPatterns, items: Items) -> pa.Array:
    """The reverse of `code_patterns`: each pattern as baskets of item ids."""
    baskets = to_lists(patterns.item_starts, items.ids.take(to_arrow(patterns.items)))
    return to_lists(patterns.basket_starts, baskets)


def pairs_of(pairs: Array) -> CodedPatterns:
    """From (patterns, 2) item codes: one item, and then the other."""
    starts = np.arange(pairs.size + 1)
    return CodedPatterns(starts[::2].copy(), starts, pairs.astype(np.int32).ravel())


def patterns_of(patterns: Sequence[Sequence[Sequence[int]]]) -> CodedPatterns:
    """From patterns that are each a list of baskets of item codes."""
    baskets = [sorted(set(basket)) for pattern in patterns for basket in pattern]
    return CodedPatterns(
        starts_of(np.array([len(pattern) for pattern in patterns], np.int64)),
        starts_of(np.array([len(basket) for basket in baskets], np.int64)),
        np.array([item for basket in baskets for item in basket], np.int32),
    )


def take_patterns(patterns: CodedPatterns, rows: Array) -> CodedPatterns:
    basket_starts, baskets = take_groups(patterns.basket_starts, rows)
    item_starts, entries = take_groups(patterns.item_starts, baskets)
    return CodedPatterns(basket_starts, item_starts, patterns.items[entries])

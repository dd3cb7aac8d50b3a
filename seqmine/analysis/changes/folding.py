"""One row for one fact: an item that left the data, or came into it, changes every pattern that has it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Bools, Int64s, groups_of, to_lists
from seqmine.sequences.model import Items
from seqmine.sequences.patterns import CodedPatterns


def items_of_both(before: Items, after: Items) -> Items:
    """By their later labels, and those that left by their last."""
    left = pc.invert(pc.is_in(before.ids, value_set=after.ids))
    ids, names = (
        pa.concat_arrays([getattr(after, part), getattr(before, part).filter(left)])
        for part in ("ids", "names")
    )
    order = pc.sort_indices(ids)
    return Items(
        ids.take(order), None if before.labels is None and after.labels is None else names.take(order)
    )


def items_of_one(before: Items, after: Items, patterns: pa.ChunkedArray) -> pa.Array:
    """Each item of the patterns that only one run has, as a pattern of its own."""
    ids = pc.list_flatten(pc.list_flatten(patterns)).unique()
    ids = ids.filter(pc.xor(*(pc.is_in(ids, value_set=items.ids) for items in (before, after))))
    starts = np.arange(len(ids) + 1)
    return to_lists(starts, to_lists(starts, ids))


def fold_into_items(patterns: CodedPatterns, counts: list[Int64s], listed: Bools) -> tuple[Bools, Int64s]:
    """Which of the listed patterns the row of one of their items stands for, and how many each row stands for.

    `patterns` are in the codes of `items_of_both`, and `counts` are theirs before and after.
    """
    starts = patterns.item_starts[patterns.basket_starts]
    is_single, owners = np.diff(starts) == 1, groups_of(starts)
    singles = np.flatnonzero(listed & is_single & (np.minimum(*counts) == 0))
    row_of_item = np.full(patterns.items.max(initial=0) + 1, -1)
    row_of_item[patterns.items[starts[singles]]] = singles
    rows = row_of_item[patterns.items]
    chosen = (rows >= 0) & (listed & ~is_single)[owners]
    rows, owners = np.unique([rows[chosen], owners[chosen]], axis=1)
    folded = np.zeros(len(listed), np.bool_)
    folded[owners] = True
    # A new item's commonest pattern stays, since it says how the item is bought.
    commonest = np.lexsort((-counts[1][owners], rows))[np.unique(rows, return_index=True)[1]]
    folded[owners[commonest[counts[0][rows[commonest]] == 0]]] = False
    held = np.bincount(rows, folded[owners], len(listed)).astype(np.int64)
    # Where that is its only one, the item needs no row of its own.
    folded[rows[held[rows] == 0]] = True
    return folded, held

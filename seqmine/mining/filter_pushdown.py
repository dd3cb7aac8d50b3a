"""Pattern filters, pushed into the data.

Only customers with the items that a filter asks for can support a pattern that passes it, and only from their
first opening basket to their last closing one. Counting on just those baskets gives every passing pattern its
true count, and still lets Apriori prune. Other patterns come out too low, which only prunes them sooner.
"""

import numpy as np

from seqmine.kernels.arrays import Bools, Int64s, groups_of, starts_of, take_groups
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Histories


def push_down_filters(histories: Histories, filters: Filters) -> Histories:
    """Each customer keeps one unbroken run of baskets, which may be empty."""
    if not filters.on_patterns:
        return histories
    kept = useful_baskets(histories, filters)
    item_starts, entries = take_groups(histories.item_starts, np.flatnonzero(kept))
    return Histories(
        basket_starts=starts_of(kept)[histories.basket_starts],
        item_starts=item_starts,
        items=histories.items[entries],
        times=histories.times[kept],
        weights=histories.weights,
    )


def useful_baskets(histories: Histories, filters: Filters) -> Bools:
    owners = groups_of(histories.basket_starts)
    first, stop = histories.basket_starts[:-1][owners], histories.basket_starts[1:][owners]
    kept = np.ones(len(owners), np.bool_)

    def holding_before(items: Bools) -> Int64s:
        """How many kept baskets before each one hold any of the items."""
        held = starts_of((items & filters.mined)[histories.items])[histories.item_starts]
        return starts_of((np.diff(held) > 0) & kept)

    if filters.starts_with is not None:
        before = holding_before(filters.starts_with)
        kept &= before[1:] > before[first]
    if filters.ends_with is not None:
        before = holding_before(filters.ends_with)
        kept &= before[stop] > before[:-1]
    for items in filters.contains:
        before = holding_before(items)
        kept &= before[stop] > before[first]
    return kept

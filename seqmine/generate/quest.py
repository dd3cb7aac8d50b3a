"""The synthetic customers of Agrawal and Srikant, "Mining Sequential Patterns" (1995).

A table of itemsets is drawn from the items, and a table of hidden patterns from the itemsets.
Each customer's baskets are then filled with corrupted copies of the patterns.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.generate.purchases import Purchases, draw_sizes, ordered_purchases
from seqmine.kernels.arrays import Floats, Int64s, groups_of, starts_of, take_groups, to_arrow
from seqmine.kernels.compiling import kernel, step
from seqmine.settings.generating import Generating

_ITEMSETS = 25_000
_PATTERNS = 5_000
_CORRELATION = 0.25
"""The mean share of its members that a table's entry takes from the entry before."""
_CORRUPTION_MEAN, _CORRUPTION_SPREAD, _CORRUPTION_MOST = 0.25, 0.1, 0.9


class _Hidden(NamedTuple):
    item_starts: Int64s
    """(patterns + 1) Pattern p is `items[item_starts[p]:item_starts[p + 1]]`."""
    items: Int64s
    steps: Int64s
    """(entries) Which of its pattern's baskets holds each item, ascending from 0."""
    cumulative_weights: Floats
    """(patterns) Ends at 1."""
    corruption: Floats
    """(patterns) The chance that a copy loses one more item."""


class Quest:
    def __init__(self, settings: Generating, random: np.random.Generator) -> None:
        self.item_names: list[str] = []
        self._settings = settings
        self._hidden = _draw_hidden(settings, random)

    def draw(self, first: int, count: int, random: np.random.Generator) -> tuple[Purchases, pa.Table]:
        basket_starts = starts_of(draw_sizes(self._settings.baskets, count, random))
        vacancies = draw_sizes(self._settings.basket_size, int(basket_starts[-1]), random)
        baskets, items = np.empty((2, vacancies.sum()), np.int64)
        _fill(self._hidden, basket_starts, vacancies, random, baskets, items)
        owners = groups_of(basket_starts)[baskets].astype(np.int64)
        purchases = ordered_purchases(owners + first, baskets - basket_starts[owners] + 1, items)
        return purchases, pa.Table.from_arrays(
            list(map(to_arrow, purchases)), ["customer_id", "time", "item"]
        )


def _cumulative_weights(count: int, random: np.random.Generator) -> Floats:
    totals: Floats = random.exponential(size=count).cumsum()
    return totals / float(totals[-1])


def _share_with_neighbours(starts: Int64s, members: Int64s, random: np.random.Generator) -> None:
    """Overwrite the start of each entry with some members of the one before, in their order."""
    sizes = np.diff(starts)
    shared = np.rint(random.exponential(_CORRELATION, len(sizes)) * sizes).astype(np.int64)
    shared = np.minimum(shared, np.minimum(sizes, np.roll(sizes, 1)))
    for entry in np.flatnonzero(shared[1:]) + 1:
        chosen = np.sort(random.permutation(sizes[entry - 1])[: shared[entry]])
        members[starts[entry] : starts[entry] + shared[entry]] = members[starts[entry - 1] + chosen]


def _draw_hidden(settings: Generating, random: np.random.Generator) -> _Hidden:
    itemset_starts = starts_of(draw_sizes(settings.itemset_size, _ITEMSETS, random))
    items = random.integers(1, settings.products + 1, itemset_starts[-1])
    _share_with_neighbours(itemset_starts, items, random)

    pattern_starts = starts_of(draw_sizes(settings.pattern_length, _PATTERNS, random))
    itemsets = np.searchsorted(_cumulative_weights(_ITEMSETS, random), random.random(pattern_starts[-1]))
    _share_with_neighbours(pattern_starts, itemsets, random)

    step_starts, entries = take_groups(itemset_starts, itemsets)
    steps = np.arange(len(itemsets)) - pattern_starts[groups_of(pattern_starts)]
    return _Hidden(
        step_starts[pattern_starts],
        items[entries],
        steps[groups_of(step_starts)],
        _cumulative_weights(_PATTERNS, random),
        random.normal(_CORRUPTION_MEAN, _CORRUPTION_SPREAD, _PATTERNS).clip(0, _CORRUPTION_MOST),
    )


@kernel
def _fill(
    hidden: _Hidden,
    basket_starts: Int64s,
    vacancies: Int64s,
    random: np.random.Generator,
    baskets: Int64s,
    items: Int64s,
) -> None:
    """Write each purchase's basket and item until no basket has room. What doesn't fit is cut off."""
    copy = np.empty(len(hidden.items), np.int64)
    open_baskets = np.empty(len(vacancies), np.int64)
    rows = 0
    for customer in range(len(basket_starts) - 1):
        start, stop = basket_starts[customer], basket_starts[customer + 1]
        while True:
            choices = 0
            for basket in range(start, stop):
                open_baskets[choices] = basket
                choices += vacancies[basket] > 0
            if choices == 0:
                break
            size = _corrupted_copy(hidden, random, copy)
            steps_left = 1
            for entry in range(1, size):
                steps_left += hidden.steps[copy[entry]] != hidden.steps[copy[entry - 1]]
            # Selection sampling gives the steps a uniform choice of the open baskets, in order.
            entry = 0
            for choice in range(choices):
                if random.random() * (choices - choice) >= steps_left:
                    continue
                basket, this_step = open_baskets[choice], hidden.steps[copy[entry]]
                while entry < size and hidden.steps[copy[entry]] == this_step:
                    if vacancies[basket] > 0:
                        baskets[rows], items[rows] = basket, hidden.items[copy[entry]]
                        vacancies[basket] -= 1
                        rows += 1
                    entry += 1
                steps_left -= 1


@step
def _corrupted_copy(hidden: _Hidden, random: np.random.Generator, copy: Int64s) -> int:
    """Pick a pattern by weight, put the entries that survive in `copy`, and return their number."""
    pattern = np.searchsorted(hidden.cumulative_weights, random.random())
    start, stop = hidden.item_starts[pattern], hidden.item_starts[pattern + 1]
    wanted = stop - start
    while wanted > 1 and random.random() < hidden.corruption[pattern]:
        wanted -= 1
    size = 0
    for entry in range(start, stop):
        if wanted - size == stop - entry or random.random() * (stop - entry) < wanted - size:
            copy[size] = entry
            size += 1
    return size

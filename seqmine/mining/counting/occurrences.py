"""One shard's baskets in terms of litemsets: the form in which patterns are counted."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import Histories

_GRAIN = 100_000


class Lists(NamedTuple):
    """List g is `members[starts[g]:starts[g + 1]]`."""

    starts: Int64s
    members: Indexes


class Occurrences(NamedTuple):
    """Baskets without a litemset are left out. The one-item litemsets, or singles, have the lowest ids."""

    basket_starts: Int64s
    """(customers + 1) A customer may have no baskets left."""
    times: Int64s
    weights: Int64s
    singles: Lists
    """The singles in each basket."""
    baskets: Lists
    """The baskets that hold each litemset, ascending."""


def count_items(histories: Histories, items: int, resources: Resources) -> Int64s:
    """How many customers have each item."""

    spans = split(histories.item_starts[histories.basket_starts], resources)
    counts = np.zeros((len(spans), items), np.int64)
    resources.map(
        lambda part: _count_items(histories, *spans[part], np.full(items, -1), counts[part]),
        range(len(spans)),
    )
    total: Int64s = counts.sum(axis=0)
    return total


@lean_kernel
def _count_items(histories: Histories, first: int, stop: int, seen_by: Int64s, counts: Int64s) -> None:
    for customer in range(first, stop):
        start = histories.item_starts[histories.basket_starts[customer]]
        end = histories.item_starts[histories.basket_starts[customer + 1]]
        weight = histories.weights[customer]
        for item in histories.items[start:end]:
            code = np.uint32(item)
            counts[code] += weight * (seen_by[code] != customer)
            seen_by[code] = customer


def keep_singles(histories: Histories, single_of: Int32s, resources: Resources) -> Occurrences:
    """The occurrences of the singles. `single_of` has each item's litemset, or -1."""
    basket_starts = np.zeros_like(histories.basket_starts)
    times = np.empty(len(histories.times) + 1, np.int64)
    singles = Lists(np.zeros(len(times) + 1, np.int64), np.empty(len(histories.items) + 1, np.uint32))
    baskets, entries = _keep_singles(histories, single_of, basket_starts, times, singles)
    singles = Lists(singles.starts[: baskets + 1], singles.members[:entries])
    holders = transpose(singles, int(single_of.max(initial=-1)) + 1, resources)
    return Occurrences(basket_starts, times[:baskets], histories.weights, singles, holders)


@lean_kernel
def _keep_singles(
    histories: Histories, single_of: Int32s, basket_starts: Int64s, times: Int64s, singles: Lists
) -> tuple[int, int]:
    baskets = entries = 0
    for customer in range(len(histories.weights)):
        for basket in range(histories.basket_starts[customer], histories.basket_starts[customer + 1]):
            before = entries
            for item in histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]:
                single = single_of[np.uint32(item)]
                singles.members[entries] = single
                entries += single >= 0
            times[baskets] = histories.times[basket]
            singles.starts[baskets + 1] = entries
            baskets += entries > before
        basket_starts[customer + 1] = baskets
    return baskets, entries


def split(starts: Int64s, resources: Resources) -> list[tuple[int, int]]:
    """A range of groups for each thread, with about as many members in each."""
    parts = max(1, min(resources.threads, int(starts[-1]) // _GRAIN))
    cuts = [0, *np.searchsorted(starts, np.arange(1, parts) * starts[-1] // parts).tolist(), len(starts) - 1]
    return list(pairwise(cuts))


def transpose(lists: Lists, size: int, resources: Resources) -> Lists:
    """For each number below `size`, the lists that it is a member of, ascending."""
    spans = split(lists.starts, resources)
    tallies = np.zeros((len(spans), size), np.int64)
    resources.map(lambda part: _tally(lists, *spans[part], tallies[part]), range(len(spans)))
    starts = starts_of(tallies.sum(axis=0))
    cursors = starts[:-1] + np.cumsum(tallies, axis=0) - tallies
    members = np.empty(starts[-1], np.uint32)
    resources.map(lambda part: _scatter(lists, *spans[part], cursors[part], members), range(len(spans)))
    return Lists(starts, members)


@lean_kernel
def _tally(lists: Lists, first: int, stop: int, tallies: Array) -> None:
    for member in lists.members[lists.starts[first] : lists.starts[stop]]:
        tallies[member] += 1


@lean_kernel
def _scatter(lists: Lists, first: int, stop: int, cursors: Array, transposed: Indexes) -> None:
    for group in range(first, stop):
        for member in lists.members[lists.starts[group] : lists.starts[group + 1]]:
            transposed[np.uint64(cursors[member])] = group
            cursors[member] += 1

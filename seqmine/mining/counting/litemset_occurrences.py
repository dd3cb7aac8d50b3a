"""One shard's baskets in terms of litemsets: the form in which patterns are counted."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Indexes, Int32s, Int64s, transpose
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import Histories

_GRAIN = 100_000


class Lists(NamedTuple):
    """List g is `members[starts[g]:starts[g + 1]]`."""

    starts: Int64s
    members: Indexes


class Occurrences(NamedTuple):
    """The one-item litemsets, or singles, have the lowest ids.

    Baskets without a litemset are left out, unless skipped baskets are being counted.
    """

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
    """`a b a | a` counts `a` twice and `b` once: `seen_by` has the last customer counted for each item."""
    for customer in range(first, stop):
        start = histories.item_starts[histories.basket_starts[customer]]
        end = histories.item_starts[histories.basket_starts[customer + 1]]
        weight = histories.weights[customer]
        for item in histories.items[start:end]:
            code = np.uint32(item)
            counts[code] += weight * (seen_by[code] != customer)
            seen_by[code] = customer


def keep_singles(
    histories: Histories, single_of: Int32s, keep_empty: bool, resources: Resources
) -> Occurrences:
    """The occurrences of the singles. `single_of` has each item's litemset, or -1."""
    basket_starts = np.zeros_like(histories.basket_starts)
    times = np.empty(len(histories.times) + 1, np.int64)
    singles = Lists(np.zeros(len(times) + 1, np.int64), np.empty(len(histories.items) + 1, np.uint32))
    owners = np.empty_like(singles.members)
    baskets, entries = _keep_singles(histories, single_of, keep_empty, basket_starts, times, singles, owners)
    singles = Lists(singles.starts[: baskets + 1], singles.members[:entries])
    holders = transposed(owners[:entries], singles.members, int(single_of.max(initial=-1)) + 1, resources)
    return Occurrences(
        basket_starts=basket_starts,
        times=times[:baskets],
        weights=histories.weights,
        singles=singles,
        baskets=holders,
    )


@lean_kernel
def _keep_singles(
    histories: Histories,
    single_of: Int32s,
    keep_empty: bool,
    basket_starts: Int64s,
    times: Int64s,
    singles: Lists,
    owners: Indexes,
) -> tuple[int, int]:
    """`owners` gets the basket of each of `singles.members`. Gives how many baskets and entries are kept."""
    baskets = entries = 0
    for customer in range(len(histories.weights)):
        for basket in range(histories.basket_starts[customer], histories.basket_starts[customer + 1]):
            before = entries
            for item in histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]:
                single = single_of[np.uint32(item)]
                singles.members[entries], owners[entries] = single, baskets
                entries += single >= 0
            times[baskets] = histories.times[basket]
            singles.starts[baskets + 1] = entries
            baskets += (entries > before) | keep_empty
        basket_starts[customer + 1] = baskets
    return baskets, entries


def split(starts: Int64s, resources: Resources) -> list[tuple[int, int]]:
    """A range of groups for each thread, with about as many members in each."""
    parts = _parts(int(starts[-1]), resources)
    cuts = [0, *np.searchsorted(starts, np.arange(1, parts) * starts[-1] // parts).tolist(), len(starts) - 1]
    return list(pairwise(cuts))


def transposed(groups: Indexes, members: Indexes, count: int, resources: Resources) -> Lists:
    """`transpose` on all threads."""
    return Lists(*transpose(groups, members, count, _parts(len(members), resources), resources.map))


def _parts(members: int, resources: Resources) -> int:
    return max(1, min(resources.threads, members // _GRAIN))

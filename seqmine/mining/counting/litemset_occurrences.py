"""One shard's baskets in terms of litemsets: the form in which patterns are counted."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Indexes, Int32s, Int64s, allocate, starts_of, transpose
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import Histories

_GRAIN = 50_000
_APART = 16
"""Threads that write this many numbers apart share no cache line."""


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
    spans = split(histories.basket_starts, resources)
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
    """The occurrences of the singles. `single_of` has each item's litemset, or -1.

    Each thread goes over its customers twice: to learn how much it keeps, and to write that in its place.
    """
    spans, singles = split(histories.basket_starts, resources), int(single_of.max(initial=-1)) + 1

    def sweep(cursors: Int64s, starts: Int64s, out: Occurrences) -> list[tuple[int, int]]:
        return resources.map(
            lambda part: _keep_singles(
                histories, spans[part], single_of, keep_empty, starts[part:], cursors[part], out
            ),
            range(len(spans)),
        )

    def room(customers: int, baskets: int, holders: Int64s) -> Occurrences:
        return Occurrences(
            basket_starts=allocate(customers + 1, np.int64),
            times=allocate(baskets, np.int64),
            weights=histories.weights,
            singles=Lists(allocate(baskets + 1, np.int64), allocate(holders[-1], np.uint32)),
            baskets=Lists(holders, allocate(holders[-1] + _APART * len(spans), np.uint32)),
        )

    counts = np.zeros((len(spans), singles + _APART), np.int64)
    sizes = sweep(counts, np.zeros((len(spans), 2), np.int64), room(0, 0, np.zeros(1, np.int64)))
    starts = np.cumsum([(0, 0), *sizes], axis=0)
    holders = starts_of(counts[:, 1 : singles + 1].sum(axis=0))
    shard = room(len(histories.weights), starts[-1, 0], holders)
    shard.basket_starts[0] = shard.singles.starts[0] = 0
    cursors = np.cumsum(counts, axis=0) - counts
    cursors[:, 0] = holders[-1] + _APART * np.arange(len(spans))
    cursors[:, 1 : singles + 1] += holders[:-1]
    sweep(cursors, starts, shard)
    return shard._replace(baskets=Lists(holders, shard.baskets.members[: holders[-1]]))


@lean_kernel
def _keep_singles(
    histories: Histories,
    span: tuple[int, int],
    single_of: Int32s,
    keep_empty: bool,
    starts: Int64s,
    cursors: Int64s,
    out: Occurrences,
) -> tuple[int, int]:
    """Gives how many baskets and entries are kept up to the end of these customers. An empty `out` isn't written.

    `starts` has how many are kept before these customers, and then before the next. `cursors[1 + x]` is where the
    next holder of single x goes, and `cursors[0]` is a spare place. No branch depends on an item, so what
    is not kept is written too, and then written over.
    """
    baskets, entries, one = np.uint64(starts[0, 0]), np.uint64(starts[0, 1]), np.uint64(1)
    writes = len(out.basket_starts) > 1
    basket_stop, entry_stop = np.uint64(starts[int(writes), 0]), np.uint64(starts[int(writes), 1])
    basket, is_kept = np.uint64(histories.basket_starts[span[0]]), keep_empty
    entry = np.uint64(histories.item_starts[basket])
    for customer in range(span[0], span[1]):
        stop = np.uint64(histories.item_starts[histories.basket_starts[customer + 1]])
        while entry < stop:
            single = single_of[np.uint32(histories.items[entry])]
            is_single, place = single >= 0, np.uint32(single + 1)
            if entries < entry_stop:
                out.singles.members[entries] = single
                out.baskets.members[np.uint64(cursors[place])] = baskets
            cursors[place] += is_single
            entries, entry = entries + np.uint64(is_single), entry + one
            if baskets < basket_stop:
                out.times[baskets], out.singles.starts[baskets + one] = histories.times[basket], entries
            closes = entry == np.uint64(histories.item_starts[basket + one])
            is_kept |= is_single
            basket, baskets = basket + np.uint64(closes), baskets + np.uint64(closes & is_kept)
            is_kept = keep_empty | is_kept & ~closes
        if writes:
            out.basket_starts[customer + 1] = baskets
    return int(np.int64(baskets)), int(np.int64(entries))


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

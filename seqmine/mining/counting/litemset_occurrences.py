"""One shard's baskets in terms of litemsets: the form in which patterns are counted."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Indexes, Int32s, Int64s, starts_of, transpose
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import Histories

_GRAIN = 50_000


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


class _Kept(NamedTuple):
    """What one thread keeps of its customers. Entries and baskets are numbered from their first."""

    singles: Indexes
    kept_before: Indexes
    """(entries + 1) How many of the entries before each are kept."""
    holders: Int64s
    """(singles) How many baskets hold each."""


def keep_singles(
    histories: Histories, single_of: Int32s, keep_empty: bool, resources: Resources
) -> Occurrences:
    """The occurrences of the singles. `single_of` has each item's litemset, or -1.

    The kernels never branch on an item or a basket's size: what isn't kept is written too, and then written over.
    """
    spans = split(histories.basket_starts, resources)
    holders = np.zeros((len(spans), single_of.max(initial=-1) + 1), np.int64)

    def item_starts(part: int) -> Int64s:
        first, stop = histories.basket_starts[list(spans[part])]
        return histories.item_starts[first : stop + 1]

    def select(part: int) -> tuple[_Kept, int]:
        starts = item_starts(part)
        items = histories.items[starts[0] : starts[-1]]
        kept = _Kept(
            np.empty(len(items) + 1, np.uint32), np.empty(len(items) + 1, np.uint32), holders[part].copy()
        )
        baskets = _select(items, starts, single_of, kept)
        holders[part] = kept.holders
        return kept._replace(singles=kept.singles[: kept.kept_before[-1]]), len(
            starts
        ) - 1 if keep_empty else baskets

    parts = resources.map(select, range(len(spans)))
    firsts = np.cumsum([(0, 0), *((baskets, len(kept.singles)) for kept, baskets in parts)], axis=0).tolist()
    baskets, entries = firsts[-1]
    shard = Occurrences(
        basket_starts=np.empty(len(histories.basket_starts), np.int64),
        times=np.empty(baskets, np.int64),
        weights=histories.weights,
        singles=Lists(np.empty(baskets + 1, np.int64), np.empty(entries, np.uint32)),
        baskets=Lists(starts_of(holders.sum(axis=0)), np.empty(entries, np.uint32)),
    )
    shard.basket_starts[0] = shard.singles.starts[0] = 0
    cursors = shard.baskets.starts[:-1] + np.cumsum(holders, axis=0) - holders

    def place(part: int) -> None:
        kept, baskets = parts[part]
        owners = np.zeros(len(kept.singles) + 1, np.uint32)
        kept = kept._replace(holders=cursors[part].copy())
        where = firsts[part][0], firsts[part][1], baskets
        _place(histories, spans[part], kept, keep_empty, where, owners, shard)

    resources.map(place, range(len(spans)))
    return shard


@lean_kernel
def _select(items: Int32s, item_starts: Int64s, single_of: Int32s, kept: _Kept) -> int:
    """Fill `kept`, and give how many baskets have a single."""
    size = kept.kept_before[0] = np.uint64(0)
    for entry in range(len(items)):
        single = kept.singles[size] = single_of[np.uint32(items[entry])]
        size = kept.kept_before[entry + 1] = size + np.uint64(single >= 0)
    for single in kept.singles[:size]:
        kept.holders[single] += 1
    baskets, start = 0, np.uint32(0)
    for basket in range(1, len(item_starts)):
        stop = kept.kept_before[np.uint64(item_starts[basket] - item_starts[0])]
        baskets, start = baskets + (stop > start), stop
    return baskets


@lean_kernel
def _place(
    histories: Histories,
    span: tuple[int, int],
    kept: _Kept,
    keep_empty: bool,
    where: tuple[int, int, int],
    owners: Indexes,
    out: Occurrences,
) -> None:
    """`where` has the first basket and entry of `out` to write, and how many baskets.

    `kept.holders` has where each single's next holder goes. `owners` is zeroed, to note where each basket begins.
    """
    first_basket, first_entry, baskets = where
    first = histories.basket_starts[span[0]]
    item_ends, times, first_item = (
        histories.item_starts[first + 1 :],
        histories.times[first:],
        histories.item_starts[first],
    )
    kept_times, kept_ends = out.times[first_basket:], out.singles.starts[first_basket + 1 :]
    basket, size, start = np.uint64(0), np.uint64(0), np.uint32(0)
    for customer in range(span[0] + 1, span[1] + 1):
        while basket < np.uint64(histories.basket_starts[customer] - first):
            end = kept.kept_before[np.uint64(item_ends[basket] - first_item)]
            if size < np.uint64(baskets):
                kept_times[size], kept_ends[size], owners[start] = times[basket], first_entry + end, size
            basket, size, start = basket + np.uint64(1), size + np.uint64((end > start) | keep_empty), end
        out.basket_starts[customer] = first_basket + np.int64(size)
    members, owner = out.singles.members[first_entry:], np.uint32(0)
    for entry in range(len(kept.singles)):
        single = members[entry] = kept.singles[entry]
        owner = max(owner, owners[entry])
        out.baskets.members[np.uint64(kept.holders[single])] = first_basket + owner
        kept.holders[single] += 1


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

"""For each of the commonest items, the items that most customers had before it, with it and after it."""

from functools import partial

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Bools, Int32s, Int64s, groups_of, starts_of, to_arrow, to_texts
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.counting.litemset_occurrences import count_items
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks, Histories, Sequences, Shard
from seqmine.sequences.sharding import sum_shards

RELATIONS = ("before", "with", "after")
MOST_ITEMS = 300
_MOST_PARTNERS = 10_000
_LISTED = 10


def count_item_pairs(
    sequences: Sequences, wanted: Bools, gaps: GapTicks, least: int, workers: Workers
) -> tuple[pa.Table, pa.Table]:
    """Of the `wanted` items that `least` customers had: the commonest, and their commonest partners.

    The first table has `item`, `count` and `again`, the customers who had it twice. The second has `item`,
    `relation`, `other` and `count`, which is that of the pattern `other > item`, `item, other` or `item > other`.
    """
    customers = sum_shards(partial(_count_customers, len(wanted)), sequences, workers) * wanted
    ranked = np.argsort(-customers, kind="stable")[: np.count_nonzero(customers >= least)]
    partners, ids = ranked[:_MOST_PARTNERS], sequences.items.ids
    ranks = np.full(len(wanted), -1, np.int32)
    ranks[partners] = np.arange(len(partners))
    counts = sum_shards(partial(_count_pairs, ranks, gaps), sequences, workers)
    own = np.arange(len(counts))
    again = counts[own, RELATIONS.index("after"), own]
    counts[own, :, own] = 0
    # No pair has more customers than its rarer item, so above this no uncounted partner could belong in a list.
    sure = max(least, customers[ranked[_MOST_PARTNERS:]].max(initial=0))
    best = np.argsort(-counts, axis=2, kind="stable")[:, :, :_LISTED]
    item, relation, place = np.nonzero(np.take_along_axis(counts, best, 2) >= sure)
    other = best[item, relation, place]
    items = {
        "item": ids.take(to_arrow(partners[own])),
        "count": to_arrow(customers[partners[own]]),
        "again": to_arrow(again),
    }
    pairs = {
        "item": ids.take(to_arrow(partners[item])),
        "relation": to_texts(RELATIONS).take(to_arrow(relation)),
        "other": ids.take(to_arrow(partners[other])),
        "count": to_arrow(counts[item, relation, other]),
    }
    return pa.table(items), pa.table(pairs)


def _count_customers(items: int, shard: Shard, resources: Resources) -> Int64s:
    return count_items(shard.histories, items, resources)


def _count_pairs(ranks: Int32s, gaps: GapTicks, shard: Shard, resources: Resources) -> Array:
    """(items, relations, partners) By rank."""
    histories, partners = shard.histories, int(ranks.max(initial=-1)) + 1
    counts = np.zeros((min(partners, MOST_ITEMS), len(RELATIONS), partners), np.int32)
    histories = histories._replace(items=ranks[histories.items])
    starts = starts_of(np.bincount(histories.items + 1, minlength=len(counts) + 1)[1 : len(counts) + 1])
    baskets, owners = np.empty(starts[-1], np.int64), groups_of(histories.basket_starts)
    _list_baskets(histories, starts[:-1].copy(), baskets)

    def count(item: int) -> None:
        seen = np.full(counts[item].shape, -1, np.int32)
        _add_partners(histories, owners, baskets[starts[item] : starts[item + 1]], gaps, seen, counts[item])

    resources.map(count, range(len(counts)))
    return counts


@lean_kernel
def _list_baskets(histories: Histories, ends: Int64s, baskets: Int64s) -> None:
    """The baskets of each item that has a place in `ends`, in order."""
    for basket in range(len(histories.times)):
        for item in histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]:
            if 0 <= item < len(ends):
                baskets[ends[item]] = basket
                ends[item] += 1


@lean_kernel
def _add_partners(
    histories: Histories, owners: Int32s, baskets: Int64s, gaps: GapTicks, seen: Array, counts: Array
) -> None:
    """`baskets` are those of one item. The windows before and after them only move on, so no basket is read twice."""
    times, before, after = histories.times, 0, 0
    for basket in baskets:
        customer = owners[basket]
        before, stop = max(before, histories.basket_starts[customer]), histories.basket_starts[customer + 1]
        while before < basket and _is_out_of_reach(times, before, basket, gaps):
            before += 1
        first = before
        while before < basket and not is_too_soon(times, before, basket, gaps):
            before += 1
        _add_items(histories, customer, first, before, seen[0], counts[0])
        _add_items(histories, customer, basket, basket + 1, seen[1], counts[1])
        after = max(after, basket)
        while after < stop and is_too_soon(times, basket, after, gaps):
            after += 1
        first = after
        while after < stop and not _is_out_of_reach(times, basket, after, gaps):
            after += 1
        _add_items(histories, customer, first, after, seen[2], counts[2])


@lean_step
def _is_out_of_reach(times: Int64s, earlier: int, later: int, gaps: GapTicks) -> bool:
    return is_too_late(times, earlier, later, gaps) or is_past_span(times, earlier, later, gaps)


@lean_step
def _add_items(
    histories: Histories, customer: int, first: int, stop: int, seen: Int32s, counts: Array
) -> None:
    """Count the customer once for each item of these baskets. `seen` has the last customer counted for each."""
    for item in histories.items[histories.item_starts[first] : histories.item_starts[stop]]:
        if item >= 0 and seen[item] != customer:
            seen[item] = customer
            counts[item] += histories.weights[customer]

"""Customers a block at a time, with bitmaps of the baskets and customers that hold each step."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bytes, Floats, Indexes, Int32s, Int64s, Words
from seqmine.kernels.bits import below, bit, bit_count, lowest_bit, without_lowest
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.plan import Plan
from seqmine.sequences.constraints import is_too_soon
from seqmine.sequences.model import GapTicks, Histories


class CustomerBlock(NamedTuple):
    """Consecutive customers. Customers and baskets are numbered from the block's first."""

    first_customer: int
    first_basket: int
    """These two are numbered as in the shard."""
    basket_starts: Int64s
    times: Int64s
    weights: Int64s
    weighted: bool
    first_after: Indexes
    """(baskets) The first basket that the minimum gap lets follow, or the end of the history."""
    last_before: Indexes
    """(baskets) The last basket that the minimum gap lets come before. Both are empty without such a gap."""
    basket_bits: Words
    """(steps, words) The baskets with each step. A row ends with a spare word."""
    basket_bytes: Bytes
    """The same memory."""
    customer_bits: Words
    """(steps, words) The customers with each step."""
    ranks: Indexes
    """(item steps, words) Where the purchases of a word of `basket_bits` begin in `values`."""
    values: Floats
    """What each purchase cost, item by item. Both are empty unless values are wanted."""


def index_block(
    histories: Histories, values: Floats | None, plan: Plan, gaps: GapTicks, customers: tuple[int, int]
) -> CustomerBlock:
    start, stop = customers
    first, last = histories.basket_starts[start], histories.basket_starts[stop]
    steps, words, weights = len(plan.item_starts) - 1, (last - first) // 64 + 2, histories.weights[start:stop]
    entries = slice(histories.item_starts[first], histories.item_starts[last])
    bits = np.zeros((steps, words), np.uint64)
    neighbours = np.empty((2, last - first if gaps.min_gap > 1 else 0), np.uint32)
    block = CustomerBlock(
        first_customer=start,
        first_basket=int(first),
        basket_starts=histories.basket_starts[start : stop + 1] - first,
        times=histories.times[first:last],
        weights=weights,
        weighted=bool((weights != 1).any()),
        first_after=neighbours[0],
        last_before=neighbours[1],
        basket_bits=bits,
        basket_bytes=bits.view(np.uint8),
        customer_bits=np.zeros((steps, (stop - start + 63) // 64), np.uint64),
        ranks=np.empty((0 if values is None else plan.item_steps, words), np.uint32),
        values=np.empty(0 if values is None else entries.stop - entries.start),
    )
    owners = np.zeros(last - first + 1, np.uint32)
    purchases = np.zeros((entries.stop - entries.start + 1, 2), np.uint32)
    kept = _mark_items(histories, plan, block, owners, purchases)
    _mark_sets(plan, block, owners)
    if gaps.min_gap > 1:
        _find_neighbours(block, gaps)
    if values is not None:
        _sort_values(histories.items[entries], values[entries], plan, block, purchases[:kept])
    return block


@lean_step
def value_in(block: CustomerBlock, step: int, basket: int) -> float:
    """What the basket's purchase of an item cost. It must hold the item."""
    return float(block.values[_rank(block, np.uint64(step), np.uint64(basket))])


@lean_step
def _rank(block: CustomerBlock, step: np.uint64, basket: np.uint64) -> np.uint64:
    word = basket >> np.uint64(6)
    earlier = block.basket_bits[step, word] & below(basket)
    return np.uint64(block.ranks[step, word] + bit_count(earlier))


@lean_kernel
def _mark_items(
    histories: Histories, plan: Plan, block: CustomerBlock, owners: Indexes, purchases: Indexes
) -> int:
    """Also fill the zeroed `owners` with each basket's customer, and the zeroed `purchases` with the entry and
    basket of each purchase of the plan's items. Returns how many those are.

    Baskets are too short for a loop of their own, whose end would be mispredicted. So each entry gets the
    number of baskets that end just before it, empty ones too, and a running sum gives its basket.
    """
    item_starts, six = histories.item_starts[block.first_basket :], np.uint64(6)
    first, stop = item_starts[0], item_starts[len(block.times)]
    entries, baskets, items = purchases[:, 0], purchases[:, 1], histories.items[first:stop]
    for start in block.basket_starts[1:]:
        owners[np.uint64(start)] += 1
    customer = basket = kept = np.uint64(0)
    for at in range(len(block.times)):
        customer = owners[at] = customer + owners[at]
        baskets[np.uint64(item_starts[at + 1] - first)] += 1
    for entry in range(len(items)):
        basket += baskets[entry]
        entries[kept], baskets[kept] = entry, basket
        kept += np.uint64(plan.step_of_item[np.uint32(min(items[entry], len(plan.step_of_item) - 1))] > 0)
    for at in range(kept):
        step, basket = np.uint32(plan.step_of_item[np.uint32(items[entries[at]])]), np.uint64(baskets[at])
        block.basket_bits[step, basket >> six] |= bit(basket)
        block.customer_bits[step, np.uint64(owners[basket]) >> six] |= bit(owners[basket])
    return int(np.int64(kept))


@lean_kernel
def _sort_values(items: Int32s, values: Floats, plan: Plan, block: CustomerBlock, purchases: Indexes) -> None:
    rank = 0
    for step in range(len(block.ranks)):
        for word in range(block.ranks.shape[1]):
            block.ranks[step, word] = rank
            rank += bit_count(block.basket_bits[step, word])
    for at in range(len(purchases)):
        entry, basket = purchases[at, 0], np.uint64(purchases[at, 1])
        block.values[_rank(block, np.uint64(plan.step_of_item[items[entry]]), basket)] = values[entry]


@lean_kernel
def _mark_sets(plan: Plan, block: CustomerBlock, owners: Indexes) -> None:
    bits, six = block.basket_bits, np.uint64(6)
    for step in range(plan.item_steps, len(bits)):
        items, both = plan.items[plan.item_starts[step] : plan.item_starts[step + 1]], bits[step]
        both[:] = ~np.uint64(0)
        for item in items:
            holders = bits[item]
            for word in range(len(both)):
                both[word] &= holders[word]
        for word in range(len(both)):
            rest = both[word]
            while rest:
                owner = owners[np.uint64(word * 64 + lowest_bit(rest))]
                block.customer_bits[step, np.uint64(owner) >> six] |= bit(owner)
                rest = without_lowest(rest)


@lean_kernel
def _find_neighbours(block: CustomerBlock, gaps: GapTicks) -> None:
    times = block.times
    for customer in range(len(block.weights)):
        start, stop = block.basket_starts[customer], block.basket_starts[customer + 1]
        after, before = start, start - 1
        for basket in range(start, stop):
            while after < stop and is_too_soon(times, basket, after, gaps):
                after += 1
            while not is_too_soon(times, before + 1, basket, gaps):
                before += 1
            block.first_after[basket], block.last_before[basket] = after, before

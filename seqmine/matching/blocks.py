"""Customers a block at a time, with bitmaps of the baskets and customers that hold each step."""

from typing import NamedTuple

import numpy as np

from seqmine.arrays import Bytes, Floats, Indexes, Int64s, Words
from seqmine.bits import bit, bit_count, lowest_bit, without_lowest
from seqmine.compiled import lean_kernel, lean_step
from seqmine.matching.plan import FIRST_ITEM_STEP, Plan
from seqmine.sequences.model import Histories


class Block(NamedTuple):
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
    histories: Histories, values: Floats | None, plan: Plan, min_gap: int, customers: tuple[int, int]
) -> Block:
    start, stop = customers
    first, last = histories.basket_starts[start], histories.basket_starts[stop]
    steps, words, weights = len(plan.item_starts) - 1, (last - first) // 64 + 2, histories.weights[start:stop]
    bits = np.zeros((steps, words), np.uint64)
    neighbours = np.empty((2, last - first if min_gap > 1 else 0), np.uint32)
    block = Block(
        start,
        int(first),
        histories.basket_starts[start : stop + 1] - first,
        histories.times[first:last],
        weights,
        bool((weights != 1).any()),
        neighbours[0],
        neighbours[1],
        bits,
        bits.view(np.uint8),
        np.zeros((steps, (stop - start + 63) // 64), np.uint64),
        np.empty((0 if values is None else plan.item_steps, words), np.uint32),
        np.empty(0 if values is None else histories.item_starts[last] - histories.item_starts[first]),
    )
    _mark_steps(histories, plan, block, np.empty(last - first, np.uint32))
    if min_gap > 1:
        _find_neighbours(block, min_gap)
    if values is not None:
        _sort_values(histories, values, plan, block)
    return block


@lean_step
def value_in(block: Block, step: int, basket: int) -> float:
    """What the basket's purchase of an item cost. It must hold the item."""
    return float(block.values[_rank(block, np.uint64(step), np.uint64(basket))])


@lean_step
def _rank(block: Block, step: np.uint64, basket: np.uint64) -> np.uint64:
    word = basket >> np.uint64(6)
    earlier = block.basket_bits[step, word] & (bit(basket) - np.uint64(1))
    return np.uint64(block.ranks[step, word] + bit_count(earlier))


@lean_step
def _step_of(plan: Plan, item: int) -> np.uint64:
    return np.uint64(np.uint32(plan.step_of_item[np.uint32(min(item, len(plan.step_of_item) - 1))]))


@lean_kernel
def _mark_steps(histories: Histories, plan: Plan, block: Block, owners: Indexes) -> None:
    bits, item_starts, six = block.basket_bits, histories.item_starts[block.first_basket :], np.uint64(6)
    for customer in range(np.uint64(len(block.weights))):
        start, stop = block.basket_starts[customer], block.basket_starts[customer + np.uint64(1)]
        for basket in range(np.uint64(start), np.uint64(stop)):
            owners[basket] = customer
            for entry in range(np.uint64(item_starts[basket]), np.uint64(item_starts[basket + np.uint64(1)])):
                step = _step_of(plan, histories.items[entry])
                bits[step, basket >> six] |= bit(basket)
                block.customer_bits[step, customer >> six] |= bit(customer)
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
def _find_neighbours(block: Block, min_gap: int) -> None:
    times = block.times
    for customer in range(len(block.weights)):
        start, stop = block.basket_starts[customer], block.basket_starts[customer + 1]
        after, before = start, start - 1
        for basket in range(start, stop):
            while after < stop and times[after] - times[basket] < min_gap:
                after += 1
            while times[basket] - times[before + 1] >= min_gap:
                before += 1
            block.first_after[basket], block.last_before[basket] = after, before


@lean_kernel
def _sort_values(histories: Histories, values: Floats, plan: Plan, block: Block) -> None:
    rank, item_starts = 0, histories.item_starts[block.first_basket :]
    for step in range(FIRST_ITEM_STEP, plan.item_steps):
        for word in range(block.ranks.shape[1]):
            block.ranks[step, word] = rank
            rank += bit_count(block.basket_bits[step, word])
    for basket in range(len(block.times)):
        for entry in range(np.uint64(item_starts[basket]), np.uint64(item_starts[basket + 1])):
            item = _step_of(plan, histories.items[entry])
            if item >= FIRST_ITEM_STEP:
                block.values[_rank(block, item, np.uint64(basket))] = values[entry]

"""The steps that match a plan's patterns, one after another, in a block of customers.

A step is tried only on customers who both completed the prefix before it and have the step somewhere. Under a
maximum gap or span every basket at which a prefix can end is kept; otherwise the earliest is enough. The latest
end that may precede a basket also has the latest start, so it is the only one worth testing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from seqmine.kernels.arrays import Bytes, Floats, Indexes, Int64s, Words
from seqmine.kernels.bits import NONE, SURE_BITS, bit, bit_count, lowest_bit, read_word, without_lowest
from seqmine.kernels.compiling import lean_step
from seqmine.matching.blocks import CustomerBlock, value_in
from seqmine.matching.plan import Plan
from seqmine.sequences.constraints import is_past_span, is_too_late
from seqmine.sequences.model import GapTicks

_ONE = np.uint64(1)


class PrefixMatches(NamedTuple):
    """The matches of each prefix of the current pattern, by its last step's depth."""

    gaps: GapTicks
    customers: Words
    """(depth, words) Who completed the prefix."""
    counts: Int64s
    """(depth) The sum of their weights, or -1 for nobody."""
    ends: Indexes
    """(depth, customers) The earliest basket at which each did."""
    marks: Bytes
    """(1 + depth, bytes) A bit for each basket at which the prefix can end. The first row is spare."""
    began: Int64s
    """(depth, baskets) The last basket to start an occurrence that ends there. Both are empty without upper bounds."""
    owners: Indexes
    baskets: Indexes
    later: Indexes
    costs: Floats
    """(matches) While tracing: the customer, the baskets of this step and the next, and the cost so far."""


def allocate_matches(blocks: Sequence[CustomerBlock], depth: int, gaps: GapTicks) -> PrefixMatches:
    customers, bounded = (
        max(len(block.weights) for block in blocks),
        gaps.is_bounded,
    )
    baskets = max(len(block.times) for block in blocks)
    owners, current, later = np.empty((3, customers), np.uint32)
    return PrefixMatches(
        gaps=gaps,
        customers=np.empty((depth, (customers + 63) // 64), np.uint64),
        counts=np.empty(depth, np.int64),
        ends=np.empty((depth, customers), np.uint32),
        marks=np.empty(((1 + depth) * bounded, baskets // 8 + 16), np.uint8),
        began=np.empty((depth * bounded, baskets), np.int64),
        owners=owners,
        baskets=current,
        later=later,
        costs=np.empty(customers),
    )


@lean_step
def match(plan: Plan, pattern: int, known: int, block: CustomerBlock, prefixes: PrefixMatches) -> int:
    """Match a pattern, reusing what it shares with the one before, of which `known` steps were matched.

    Returns how many steps are now matched: all, unless nobody got so far. Then the last has a count of -1.
    In `a b a c | a c`, `a > b` leaves the ends (0, 4) at depth 0 and (1, none) at depth 1. `a > c` then keeps depth 0,
    and seeks each customer's next `c` from there: (3, 5).
    """
    start, steps, depth = plan.starts[pattern], plan.steps, 0
    length = plan.starts[pattern + 1] - start
    while depth < min(known, length) and steps[start + depth] == steps[plan.starts[pattern - 1] + depth]:
        depth += 1
    while depth < length and (depth == 0 or prefixes.counts[depth - 1] >= 0):
        if len(prefixes.began):
            _extend_every_end(block, prefixes, depth, steps[start + depth])
        else:
            _extend_earliest(block, prefixes, depth, steps[start + depth])
        prefixes.counts[depth] = _weigh(block, prefixes.customers[depth])
        depth += 1
    return depth


@lean_step
def add_funnel(prefixes: PrefixMatches, known: int, funnel: Int64s) -> None:
    for depth in range(known):
        funnel[depth] += max(prefixes.counts[depth], 0)


@lean_step
def begin_trace(block: CustomerBlock, prefixes: PrefixMatches, known: int) -> int:
    """List the customers who completed the pattern, with their last baskets. Returns how many they are."""
    size, ends, completed = np.uint64(0), prefixes.ends[known - 1], prefixes.customers[known - 1]
    for word in range(block.customer_bits.shape[1]):
        rest = completed[word]
        while rest:
            customer = np.uint64(word * 64 + lowest_bit(rest))
            prefixes.owners[size], prefixes.baskets[size] = customer, ends[customer]
            rest, size = without_lowest(rest), size + _ONE
    if len(block.ranks):
        prefixes.costs[:size] = 0
    return int(np.int64(size))


@lean_step
def trace_step(
    plan: Plan, pattern: int, depth: int, size: int, block: CustomerBlock, prefixes: PrefixMatches
) -> None:
    """Go back to this step of each occurrence, from the last step down, and add what it cost.

    A step at a time, so that the processor can work on several customers at once.
    """
    step = plan.steps[plan.starts[pattern] + depth]
    if plan.starts[pattern] + depth + 1 < plan.starts[pattern + 1]:
        bits = prefixes.marks[1 + depth] if len(prefixes.began) else block.basket_bytes[step]
        for at in range(size):
            later = prefixes.later[at] = prefixes.baskets[at]
            prefixes.baskets[at] = previous_set(bits, last_before(block, later))
    if len(block.ranks):
        for item in plan.items[plan.item_starts[step] : plan.item_starts[step + 1]]:
            for at in range(size):
                prefixes.costs[at] += value_in(block, item, prefixes.baskets[at])


@lean_step
def _weigh(block: CustomerBlock, customers: Words) -> int:
    count = 0
    for word in range(block.customer_bits.shape[1]):
        count += bit_count(customers[word])
    if not count:
        return -1
    for word in range(block.customer_bits.shape[1] if block.weighted else 0):
        rest = customers[word]
        while rest:
            count += block.weights[word * 64 + lowest_bit(rest)] - 1
            rest = without_lowest(rest)
    return count


@lean_step
def _extend_earliest(block: CustomerBlock, prefixes: PrefixMatches, depth: int, step: int) -> None:
    bits, starts, having = block.basket_bytes[step], block.basket_starts, block.customer_bits[step]
    ends, earlier, before = prefixes.ends[depth], prefixes.ends[depth - 1], prefixes.customers[depth - 1]
    completed = prefixes.customers[depth]
    for word in range(len(having)):
        kept = rest = having[word] & before[word] if depth else having[word]
        while rest:
            place = lowest_bit(rest)
            customer, rest = np.uint64(word * 64 + place), without_lowest(rest)
            stop = starts[customer + _ONE]
            basket = _next(bits, first_after(block, earlier[customer]) if depth else starts[customer], stop)
            ends[customer] = basket
            kept ^= np.uint64(basket >= stop) << np.uint64(place)
        completed[word] = kept


@lean_step
def _extend_every_end(block: CustomerBlock, prefixes: PrefixMatches, depth: int, step: int) -> None:
    """Like `_extend_earliest`, but marks every basket at which the longer prefix can end."""
    bits, times = block.basket_bytes[step], block.times
    ends, began, gaps = prefixes.ends, prefixes.began, prefixes.gaps
    marks, earlier = prefixes.marks[1 + depth], prefixes.marks[depth]
    marks[:] = 0
    for word in range(block.customer_bits.shape[1]):
        kept, rest = NONE, block.customer_bits[step, word]
        if depth:
            rest &= prefixes.customers[depth - 1, word]
        while rest:
            customer = word * 64 + lowest_bit(rest)
            rest = without_lowest(rest)
            earliest = stop = block.basket_starts[customer + 1]
            basket = first_after(block, ends[depth - 1, customer]) if depth else block.basket_starts[customer]
            while basket < stop:
                basket = _next(bits, basket, stop)
                if basket >= stop:
                    break
                start = here = np.uint64(basket)
                if depth:
                    before = previous_set(earlier, last_before(block, basket))
                    start = np.uint64(began[depth - 1, np.uint64(before)])
                    if is_too_late(times, np.uint64(before), here, gaps) or is_past_span(
                        times, start, here, gaps
                    ):
                        before = _next(earlier, before + 1, stop)
                        basket = first_after(block, before) if before < stop else stop
                        continue
                marks[np.uint64(basket >> 3)] |= 1 << (basket & 7)
                began[depth, here] = start
                earliest = min(earliest, basket)
                basket += 1
            ends[depth, customer] = earliest
            kept |= bit(customer) if earliest < stop else NONE
        prefixes.customers[depth, word] = kept


@lean_step
def first_after(block: CustomerBlock, basket: int) -> int:
    return int(
        np.int64(block.first_after[np.uint64(basket)]) if len(block.first_after) else np.int64(basket) + 1
    )


@lean_step
def last_before(block: CustomerBlock, basket: int) -> int:
    return int(
        np.int64(block.last_before[np.uint64(basket)]) if len(block.last_before) else np.int64(basket) - 1
    )


@lean_step
def _next(bits: Bytes, position: int, stop: int) -> int:
    """The first set bit from `position` on, if that is before `stop`; otherwise `stop` or more."""
    while True:
        ahead = read_word(bits, position >> 3) >> np.uint64(position & 7)
        if (ahead != NONE) | (position + SURE_BITS >= stop):
            return position + int(lowest_bit(ahead))
        position += SURE_BITS


@lean_step
def previous_set(bits: Bytes, position: int) -> int:
    """The last set bit up to `position`. There must be one, and a row before this one in memory."""
    while True:
        behind = read_word(bits, (position >> 3) - 7) << np.uint64(~position & 7)
        if behind:
            return position - int(np.int64(leading_zeros(behind)))
        position -= SURE_BITS

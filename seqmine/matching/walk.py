"""The kernels that match a plan's patterns in a block of customers.

Bitmaps say which customers, and which baskets, hold each step. A step is tried only on customers who both
completed the prefix before it and have the step somewhere. Under a maximum gap or span every basket at which
a prefix can end is kept; otherwise the earliest is enough. The latest end that may precede a basket also has
the latest start, so it is the only one worth testing.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from seqmine.arrays import Int32s, Int64s, Words
from seqmine.bits import bit, lowest_bit, without_lowest
from seqmine.compiled import kernel, lean_kernel, lean_step
from seqmine.matching.plan import Plan
from seqmine.sequences.model import UNBOUNDED, GapTicks, Histories

_ONE, _LAST = np.uint64(1), np.uint64(63)


class Block(NamedTuple):
    """Consecutive customers. Customers and baskets are numbered from the block's first."""

    basket_starts: Int64s
    times: Int64s
    weights: Int64s
    first_after: Int32s
    """(baskets) The first basket that the minimum gap lets follow, or the end of the history."""
    last_before: Int32s
    """(baskets) The last basket that the minimum gap lets come before."""
    basket_bits: Words
    """(steps + depth + items, words) The baskets with each step; where each prefix can end; each item's.

    A row has a spare word after the one that holds the end of the last history.
    """
    customer_bits: Words
    """(steps, words) The customers with each step."""


class Trail(NamedTuple):
    """The matches of each prefix of the current pattern, by its last step's depth."""

    customers: Words
    """(depth, words) Who completed the prefix."""
    counts: Int64s
    """(depth) The sum of their weights."""
    ends: Int32s
    """(depth, customers) The earliest basket at which each did."""
    began: Int64s
    """(depth, baskets) The latest start of an occurrence that ends there. Kept only under upper bounds."""


class Found(NamedTuple):
    """Room for matches, which are written pattern by pattern."""

    sizes: Int64s
    """(patterns) How many matches each has."""
    customers: Int32s
    baskets: Int64s


@kernel
def index_block(
    histories: Histories, first: int, slots: Int32s, step_slots: Int32s, step_starts: Int64s, block: Block
) -> None:
    """Fill a zeroed block's bitmaps, from basket `first` on.

    `slots[item]` is an item's row of bits, or 0 if no step has it. `step_slots` has the rows of steps' items.
    """
    bits, item_starts, items = block.basket_bits, histories.item_starts, histories.items
    owners = np.empty(len(block.times), np.int32)
    for customer in range(len(block.weights)):
        for basket in range(block.basket_starts[customer], block.basket_starts[customer + 1]):
            owners[basket] = customer
            for entry in range(item_starts[first + basket], item_starts[first + basket + 1]):
                if items[entry] < len(slots) and slots[items[entry]]:
                    bits[slots[items[entry]], basket >> 6] |= bit(basket)
    for row in range(len(step_starts) - 1):
        for entry in range(step_starts[row], step_starts[row + 1]):
            slot, kept = step_slots[entry], row
            if entry == step_starts[row]:
                kept = slot
            for word in range(bits.shape[1]):
                bits[row, word] = bits[kept, word] & bits[slot, word]
        for word in range(bits.shape[1]):
            rest = bits[row, word]
            while rest:
                owner = owners[word * 64 + lowest_bit(rest)]
                block.customer_bits[row, owner >> 6] |= bit(owner)
                rest = without_lowest(rest)


@kernel
def find_neighbours(block: Block, min_gap: int) -> None:
    times, least = block.times, max(min_gap, 1)
    for customer in range(len(block.weights)):
        start, stop = block.basket_starts[customer], block.basket_starts[customer + 1]
        after, before = start, start - 1
        for basket in range(start, stop):
            while after < stop and times[after] - times[basket] < least:
                after += 1
            while times[basket] - times[before + 1] >= least:
                before += 1
            block.first_after[basket], block.last_before[basket] = after, before


@lean_kernel
def walk(
    plan: Plan, first: int, gaps: GapTicks, block: Block, trail: Trail, funnel: Int64s, found: Found
) -> int:
    """Match the patterns from `first` on, and give the first that was not reached.

    Adds to `funnel` (shaped like `plan.steps`) unless that is empty, and then fills `found` until it is full.
    """
    starts, steps, counts = plan.starts, plan.steps, trail.counts
    bounded = min(gaps.max_gap, gaps.max_span) < UNBOUNDED
    known = matches = filled = previous = 0
    for pattern in range(first, len(plan.rows)):
        start, length = starts[pattern], starts[pattern + 1] - starts[pattern]
        depth = 0
        while depth < min(known, length) and steps[start + depth] == steps[previous + depth]:
            depth += 1
        while depth < length and (depth == 0 or counts[depth - 1] >= 0):
            if bounded:
                counts[depth] = _extend_every_end(block, trail, depth, steps[start + depth], gaps)
            else:
                counts[depth] = _extend_earliest(block, trail, depth, steps[start + depth])
            depth += 1
        known, previous = depth, start
        if len(funnel):
            for reached in range(depth):
                funnel[start + reached] += max(counts[reached], 0)
        elif counts[depth - 1] >= 0:
            room = len(block.weights)
            if matches + room > len(found.customers) or filled + room * length > len(found.baskets):
                return pattern
            size = _trace(block, trail, steps[start : start + length], bounded, found, (matches, filled))
            found.sizes[pattern] = size
            matches, filled = matches + size, filled + size * length
    return len(plan.rows)


@lean_step
def _extend_earliest(block: Block, trail: Trail, depth: int, row: int) -> int:
    """Add a step to the prefix. Gives the weight of those who complete it, or -1 for nobody."""
    bits, starts, ends, earlier = (
        block.basket_bits[row],
        block.basket_starts,
        trail.ends[depth],
        trail.ends[depth - 1],
    )
    count, anyone = 0, np.uint64(0)
    for word in range(trail.customers.shape[1]):
        kept = rest = block.customer_bits[row, word]
        if depth:
            kept = rest = rest & trail.customers[depth - 1, word]
        while rest:
            place = lowest_bit(rest)
            customer, rest = np.uint64(word * 64 + place), without_lowest(rest)
            stop = starts[customer + _ONE]
            basket = _next(
                bits, block.first_after[np.uint32(earlier[customer])] if depth else starts[customer], stop
            )
            ends[customer] = basket
            count += block.weights[customer] * (basket < stop)
            kept ^= np.uint64(basket >= stop) << np.uint64(place)
        trail.customers[depth, word] = kept
        anyone |= kept
    return count if anyone else -1


@lean_step
def _extend_every_end(block: Block, trail: Trail, depth: int, row: int, gaps: GapTicks) -> int:
    """Like `_extend_earliest`, but marks every basket at which the longer prefix can end."""
    bits, ends, times, began = block.basket_bits, trail.ends, block.times, trail.began
    marks = len(block.customer_bits) + depth
    for word in range(bits.shape[1]):
        bits[marks, word] = 0
    count, anyone = 0, np.uint64(0)
    for word in range(trail.customers.shape[1]):
        kept, rest = np.uint64(0), block.customer_bits[row, word]
        if depth:
            rest &= trail.customers[depth - 1, word]
        while rest:
            customer = word * 64 + lowest_bit(rest)
            rest = without_lowest(rest)
            earliest = stop = block.basket_starts[customer + 1]
            basket = block.first_after[ends[depth - 1, customer]] if depth else block.basket_starts[customer]
            while basket < stop:
                basket = _next(bits[row], basket, stop)
                if basket >= stop:
                    break
                start = times[basket]
                if depth:
                    before = _previous(bits[marks - 1], block.last_before[basket])
                    start = began[depth - 1, before]
                    if times[basket] - times[before] > gaps.max_gap or times[basket] - start > gaps.max_span:
                        before = _next(bits[marks - 1], before + 1, stop)
                        basket = block.first_after[before] if before < stop else stop
                        continue
                bits[marks, basket >> 6] |= bit(basket)
                began[depth, basket] = start
                earliest = min(earliest, basket)
                basket += 1
            if earliest < stop:
                ends[depth, customer] = earliest
                count += block.weights[customer]
                kept |= bit(customer)
        trail.customers[depth, word] = kept
        anyone |= kept
    return count if anyone else -1


@lean_step
def _trace(
    block: Block, trail: Trail, steps: Int32s, bounded: bool, found: Found, at: tuple[int, int]
) -> int:
    """Write each customer's occurrence, going back from its earliest end. Gives how many there are."""
    length, size = len(steps), 0
    customers, baskets = found.customers[at[0] :], found.baskets[at[1] :]
    for word in range(trail.customers.shape[1]):
        rest = trail.customers[length - 1, word]
        while rest:
            customer = np.uint64(word * 64 + lowest_bit(rest))
            rest = without_lowest(rest)
            customers[size] = customer
            baskets[np.uint64(size * length + length - 1)] = trail.ends[length - 1, customer]
            size += 1
    # One step at a time, so that the processor can work on several customers at once.
    for depth in range(length - 2, -1, -1):
        bits = block.basket_bits[len(block.customer_bits) + depth if bounded else steps[depth]]
        for match in range(size):
            later = baskets[np.uint64(match * length + depth + 1)]
            baskets[np.uint64(match * length + depth)] = _previous(bits, block.last_before[np.uint64(later)])
    return size


@lean_step
def _next(bits: Words, position: int, stop: int) -> int:
    """The first set bit from `position` on, if that is before `stop`; otherwise `stop` or more."""
    while True:
        # Reading across the end of a word makes a second round rare, and so well predicted.
        word, shift = np.uint64(position >> 6), np.uint64(position & 63)
        ahead = bits[word] >> shift | bits[word + _ONE] << _ONE << (_LAST - shift)
        if ahead or position + 64 >= stop:
            return position + int(lowest_bit(ahead))
        position += 64


@lean_step
def _previous(bits: Words, position: int) -> int:
    """The last set bit up to `position`. There must be one."""
    while True:
        word, shift = np.uint64(position >> 6), np.uint64(position & 63)
        behind = bits[word] << (_LAST - shift) | bits[max(word, _ONE) - _ONE] >> _ONE >> shift
        if behind:
            return position - int(np.int64(leading_zeros(behind)))
        position -= 64

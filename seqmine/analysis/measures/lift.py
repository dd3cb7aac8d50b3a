"""Lift: the customers who took a pattern's last step, over the number expected from their opportunity to.

A customer's opportunity is the number of their purchases that could have been that step: those after the earlier
steps and within the time constraints. Among n purchases, the step comes with the chance `1 - exp(-rate * n)`. Its
rate is the one that makes this right after any basket at all, under the same constraints, with each customer
weighing the same. So habit, activity and the end of the data bear on both sides of the ratio alike.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels import elementary
from seqmine.kernels.arrays import (
    Bytes,
    Floats,
    Int64s,
    from_arrow,
    starts_of,
    take_groups,
    to_arrow,
    with_nulls,
)
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.blocks import CustomerBlock
from seqmine.matching.first_occurrences import (
    PrefixMatches,
    begin_trace,
    first_after,
    last_before,
    match,
    previous_set,
)
from seqmine.matching.plan import Plan, pattern_keys, plan_patterns, prefix_order
from seqmine.matching.scheduling import visit_blocks
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks, Histories, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns, code_patterns, take_patterns
from seqmine.sequences.sharding import sum_shards

_BIN_EDGES = np.concatenate([np.arange(16), np.ceil(2 ** np.arange(4, 16.1, 0.25))]).astype(np.int64)
"""Opportunities are counted in bins: one for each number up to 15, and then four for each doubling."""
_BIN_MIDDLES = (_BIN_EDGES[:-1] + _BIN_EDGES[1:] - 1) / 2
_BIN_OF = np.repeat(np.arange(len(_BIN_MIDDLES), dtype=np.uint8), np.diff(_BIN_EDGES))
_LOG_RATES = np.linspace(math.log(1e-14), math.log(30), 2000)
_FEW_PREFIXES, _BASKETS_PER_PART = 2_000, 100_000
"""With so few prefixes and so many baskets, each thread takes some customers and has counts of its own."""
_CUSTOMER_WEIGHT = 2**20
"""It is shared out among the customer's baskets in whole numbers, so that the order of a sum doesn't matter."""


class _Counts(NamedTuple):
    after_prefix: Int64s
    """(prefixes, bins) The customers who have each prefix, by their opportunity after it."""
    after_any: Int64s
    """(bins) The weight of all baskets, by the opportunity after each."""
    followed: Int64s
    """(last steps) The weight of the baskets that each follows within the constraints."""


def lift_column(
    sequences: Sequences, patterns: CodedPatterns, counts: Int64s, gaps: GapTicks, workers: Workers
) -> pa.Array:
    """Null where nobody is expected, as for a pattern of one step."""
    expected = expected_counts(sequences, patterns, gaps, workers)
    lifts = to_arrow(counts / np.where(expected > 0, expected, 1))
    return with_nulls(lifts, expected <= 0)


def with_lift(table: pa.Table, sequences: Sequences, gaps: GapTicks, workers: Workers) -> pa.Table:
    """The pattern table of these sequences, with its `lift` filled in."""
    patterns, counts = code_patterns(table["pattern"], sequences.items), from_arrow(table["count"], np.int64)
    return with_column(table, "lift", lift_column(sequences, patterns, counts, gaps, workers))


def with_column(table: pa.Table, name: str, column: pa.ChunkedArray) -> pa.Table:
    """In place of any column of that name, or else last."""
    place = table.schema.get_field_index(name)
    return table.append_column(name, column) if place < 0 else table.set_column(place, name, column)


def expected_counts(
    sequences: Sequences,
    patterns: CodedPatterns,
    gaps: GapTicks,
    workers: Workers,
    recode: Callable[[Histories], Histories] | None = None,
) -> Floats:
    """What lift divides each pattern's count by; 0 for one step. The patterns' codes may be those of `recode`."""
    lengths = np.diff(patterns.basket_starts)
    rows, expected = np.flatnonzero(lengths > 1), np.zeros(len(lengths))
    if not len(rows):
        return expected
    is_last = np.zeros(patterns.basket_starts[-1], np.bool_)
    is_last[patterns.basket_starts[1:] - 1] = True
    is_used = np.repeat(lengths > 1, lengths)
    # Every prefix, and then every last step, as a pattern of its own.
    baskets = np.concatenate([np.flatnonzero(is_used & ~is_last), np.flatnonzero(is_used & is_last)])
    item_starts, entries = take_groups(patterns.item_starts, baskets)
    basket_starts = starts_of(np.concatenate([lengths[rows] - 1, np.ones(len(rows), np.int64)]))
    parts = CodedPatterns(basket_starts=basket_starts, item_starts=item_starts, items=patterns.items[entries])
    keys = pattern_keys(parts)
    (prefixes, prefix_of), (lasts, last_of) = (
        np.unique(from_arrow(pc.dictionary_encode(half).indices, np.int64), True, True)[1:]
        for half in (keys[: len(rows)], keys[len(rows) :])
    )
    parts = take_patterns(parts, np.concatenate([prefixes, len(rows) + lasts]))
    workers.resources.require(len(prefixes) * len(_BIN_MIDDLES) * 24, "Lift", "Lower --measure-limit.")
    plans = plan_patterns(parts, prefix_order(parts), workers.resources)
    counts = sum_shards(
        partial(_count_shard, plans, len(prefixes), len(lasts), gaps, recode), sequences, workers
    )

    followed_by_rate = (_chances(elementary.exp(_LOG_RATES)) * counts.after_any).sum(axis=1)
    if followed_by_rate[0]:
        log_followed = elementary.log(np.maximum(counts.followed, 1))
        rates = elementary.exp(np.interp(log_followed, elementary.log(followed_by_rate), _LOG_RATES))
        chances = _chances(np.where(counts.followed > 0, rates, 0))
        _add_expected(counts.after_prefix, chances, prefix_of, last_of, rows, expected)
    return expected


def _chances(rates: Floats) -> Floats:
    """(rates, bins)"""
    return -elementary.expm1(-rates[:, None] * _BIN_MIDDLES)


def _count_shard(
    plans: list[Plan],
    prefixes: int,
    lasts: int,
    gaps: GapTicks,
    recode: Callable[[Histories], Histories] | None,
    shard: Shard,
    resources: Resources,
) -> _Counts:
    histories = recode(shard.histories) if recode else shard.histories

    def count(start: int, stop: int, threads: int = 1) -> _Counts:
        counts = _Counts(
            after_prefix=np.zeros((prefixes, len(_BIN_MIDDLES)), np.int64),
            after_any=np.zeros(len(_BIN_MIDDLES), np.int64),
            followed=np.zeros(lasts, np.int64),
        )
        part = histories._replace(
            basket_starts=histories.basket_starts[start : stop + 1], weights=histories.weights[start:stop]
        )
        visit = partial(_count_block, shard.histories.item_starts, _BIN_OF, counts)
        visit_blocks(part, plans, gaps, replace(resources, threads=threads), visit)
        return counts

    customers, parts = len(histories.weights), len(histories.times) // _BASKETS_PER_PART
    if prefixes > _FEW_PREFIXES or parts < resources.threads:
        return count(0, customers, resources.threads)
    by_part = resources.map_ranges(count, customers, max(customers // parts, 1))
    return _Counts(*(np.sum(field, axis=0) for field in zip(*by_part, strict=True)))


@lean_kernel
def _count_block(
    item_starts: Int64s,
    bin_of: Bytes,
    counts: _Counts,
    plan: Plan,
    block: CustomerBlock,
    matches: PrefixMatches,
) -> None:
    known, prefixes, item_starts = 0, len(counts.after_prefix), item_starts[block.first_basket :]
    for pattern in range(len(plan.rows)):
        known, row = match(plan, pattern, known, block, matches), plan.rows[pattern]
        if row == 0:
            _count_after_any(item_starts, block, matches, bin_of, counts.after_any)
        size = begin_trace(block, matches, known)
        if row < prefixes:
            by_opportunity = counts.after_prefix[row]
            for at in range(size):
                customer, end = matches.owners[at], int(np.int64(matches.baskets[at]))
                purchases = _opportunity(
                    item_starts, block, matches, known - 1, end, block.basket_starts[customer + 1]
                )
                by_opportunity[bin_of[np.uint64(min(purchases, len(bin_of) - 1))]] += block.weights[customer]
            continue
        bits, followed = block.basket_bytes[plan.steps[plan.starts[pattern]]], 0
        for at in range(size):
            customer, end = matches.owners[at], int(np.int64(matches.baskets[at]))
            start, stop = block.basket_starts[customer], block.basket_starts[customer + 1]
            baskets = _baskets_followed(bits, block, matches, start, end, stop)
            followed += baskets * _basket_weight(block.weights[customer], stop - start)
        counts.followed[row - prefixes] += followed


@lean_step
def _count_after_any(
    item_starts: Int64s, block: CustomerBlock, matches: PrefixMatches, bin_of: Bytes, after_any: Int64s
) -> None:
    """This goes along with the first prefix, so that it is done once for each block."""
    for customer in range(len(block.weights)):
        start, stop = block.basket_starts[customer], block.basket_starts[customer + 1]
        weight, low, high = _basket_weight(block.weights[customer], stop - start), start, start
        for basket in range(start, stop):
            if len(matches.began):
                low, high = _window(block.times, basket, basket, low, high, stop, matches.gaps)
            else:
                low, high = first_after(block, basket), stop
            purchases = item_starts[np.uint64(high)] - item_starts[np.uint64(low)]
            after_any[bin_of[np.uint64(min(purchases, len(bin_of) - 1))]] += weight


@lean_step
def _opportunity(
    item_starts: Int64s, block: CustomerBlock, matches: PrefixMatches, depth: int, first_end: int, stop: int
) -> int:
    """The purchases that may follow any of a customer's occurrences of a prefix."""
    if not len(matches.began):
        return int(item_starts[np.uint64(stop)] - item_starts[np.uint64(first_after(block, first_end))])
    purchases, high, marks = 0, first_end, matches.marks[1 + depth]
    for end in range(first_end, stop):
        if _has_bit(marks, end):
            low, high = _window(block.times, matches.began[depth, end], end, high, high, stop, matches.gaps)
            purchases += item_starts[np.uint64(high)] - item_starts[np.uint64(low)]
    return purchases


@lean_step
def _window(
    times: Int64s, first: int, last: int, low: int, high: int, stop: int, gaps: GapTicks
) -> tuple[int, int]:
    """Move `low` and `high` on to the range of baskets that may follow an occurrence from `first` to `last`."""
    low = max(low, last + 1)
    while low < stop and is_too_soon(times, last, low, gaps):
        low += 1
    high = max(low, high)
    while high < stop and not (
        is_too_late(times, last, high, gaps) or is_past_span(times, first, high, gaps)
    ):
        high += 1
    return low, high


@lean_step
def _baskets_followed(
    bits: Bytes, block: CustomerBlock, matches: PrefixMatches, start: int, first: int, stop: int
) -> int:
    """How many of a customer's baskets a step follows. `bits` marks those that have it, from the `first`."""
    if not len(matches.began):
        # With none before the block's first basket, `last_before` is an unsigned -1.
        return int(np.int32(last_before(block, previous_set(bits, stop - 1)))) + 1 - start
    count, basket, times, gaps = 0, start, block.times, matches.gaps
    for later in range(first, stop):
        while _has_bit(bits, later) and not is_too_soon(times, basket, later, gaps):
            count += not (is_too_late(times, basket, later, gaps) or is_past_span(times, basket, later, gaps))
            basket += 1
    return count


@lean_step
def _has_bit(bits: Bytes, position: int) -> bool:
    return bool(bits[np.uint64(position >> 3)] >> (position & 7) & 1)


@lean_step
def _basket_weight(weight: int, baskets: int) -> int:
    return weight * max(int(np.int64(np.uint32(_CUSTOMER_WEIGHT) // np.uint32(baskets))), 1)


@lean_kernel
def _add_expected(
    after_prefix: Int64s, chances: Floats, prefix_of: Int64s, last_of: Int64s, rows: Int64s, expected: Floats
) -> None:
    for at in range(len(rows)):
        customers, chance, total = after_prefix[prefix_of[at]], chances[last_of[at]], 0.0
        for place in range(len(chance)):
            total += customers[place] * chance[place]
        expected[rows[at]] = total

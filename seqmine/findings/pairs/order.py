"""Which of two items comes later, where each of a customer's items has one time, such as that of its first purchase."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.findings.batches import CustomerBatch, customer_draw
from seqmine.findings.pairs.counting import PairCounts, RowBlock, count_below, count_pairs
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import Floats, Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import kernel, lean_kernel, lean_step
from seqmine.sequences.constraints import is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks

LATER, EARLIER, UNTIED, FIRST_KEY = 0, 1, 2, 3
KEYS = 2
"""Fixed, so that the loop over them is unrolled."""


class ItemTimes(NamedTuple):
    """A batch's customers, each with an entry for each of their rows."""

    starts: Indexes
    """(customers + 1) Each customer's entries, by ascending row."""
    rows: Indexes
    positions: Indexes
    """(entries) Indexes into `times`."""
    times: Int64s
    are_baskets: bool
    """Whether the positions are baskets that hold the rows."""
    keys: Floats
    """(entries, KEYS) Other ways to order a customer's items. Read only if they are asked for."""


class PairIndex(NamedTuple):
    """Some ordered pairs of rows, for looking up by the first."""

    starts: Int64s
    """(rows + 1) The pairs that begin with row r are `by_first[starts[r]:starts[r + 1]]`."""
    by_first: Int64s
    seconds: Int64s
    """(pairs) The second row of each of `by_first`."""


def index_pairs(pairs: Int64s, rows: int) -> PairIndex:
    by_first = np.argsort(pairs[:, 0], kind="stable")
    starts = starts_of(np.bincount(pairs[:, 0], minlength=rows))
    return PairIndex(starts=starts, by_first=by_first, seconds=pairs[by_first, 1])


def count_orders(
    scope: Scope,
    item_times: Callable[[CustomerBatch], ItemTimes],
    gaps: GapTicks,
    floor: int,
    *,
    with_keys: bool = False,
) -> Iterator[list[PairCounts]]:
    """The customers in whom each pair's other row comes `LATER` than its row within the gaps, and `EARLIER`.

    `with_keys`, there are also those in whom the two times differ, `UNTIED`; and from `FIRST_KEY` on, how many more
    of them have a higher key for the other row than a lower. The gaps don't bound these, which would bias them.
    """
    fields = FIRST_KEY + KEYS if with_keys else UNTIED
    return count_pairs(scope, floor, partial(_add_orders, gaps), (fields,), item_times)


def list_occurrences(
    scope: Scope,
    item_times: Callable[[CustomerBatch], ItemTimes],
    gaps: GapTicks,
    pairs: Int64s,
    rates: Floats,
) -> Floats:
    """(occurrences, 5) A sample of the customers in whom a pair's second row follows its first, by pair.

    The columns are the pair, the customer's draw from 0 to 1, their weight, the wait in ticks, and the value of
    the second row in the basket at its position. A customer is sampled if their draw is under the pair's rate.
    """
    index = index_pairs(pairs, len(scope.frequent))
    found = scope.batches.concatenate(partial(_list_batch, item_times, index, rates, gaps, scope.frequent))
    return found[np.argsort(found[:, 0], kind="stable")]


@lean_step
def _follows(times: Int64s, earlier: Any, later: Any, gaps: GapTicks) -> bool:
    return (not is_too_soon(times, earlier, later, gaps)) & (not is_too_late(times, earlier, later, gaps))


@lean_kernel
def _add_orders(
    gaps: GapTicks, block: RowBlock, numbers: Int32s, counts: Int32s, batch: CustomerBatch, items: ItemTimes
) -> None:
    times, with_keys = items.times, counts.shape[1] > FIRST_KEY
    for customer in range(len(batch.tested)):
        first, stop, weight = items.starts[customer], items.starts[customer + 1], batch.tested[customer]
        rows, positions, keys = items.rows[first:stop], items.positions[first:stop], items.keys[first:stop]
        for entry in range(count_below(rows, block.first_row), len(rows) if weight else 0):
            row = rows[entry] - block.first_row
            if row >= len(block.limits):
                break
            cells, position = numbers[block.cell_starts[row] :], positions[entry]
            for other in range(np.uint64(count_below(rows[:entry], block.limits[row]))):
                pair = np.uint32(cells[rows[other]])
                later = weight * _follows(times, position, positions[other], gaps)
                earlier = weight * _follows(times, positions[other], position, gaps)
                counts[pair, LATER] += later
                counts[pair, EARLIER] += earlier
                if with_keys:
                    untied = weight * (times[position] != times[positions[other]])
                    counts[pair, UNTIED] += untied
                    for key in range(KEYS):
                        higher, lower = (
                            keys[other, key] > keys[entry, key],
                            keys[other, key] < keys[entry, key],
                        )
                        counts[pair, FIRST_KEY + key] += untied * (int(higher) - int(lower))


def _list_batch(
    item_times: Callable[[CustomerBatch], ItemTimes],
    index: PairIndex,
    rates: Floats,
    gaps: GapTicks,
    codes: Int32s,
    batch: CustomerBatch,
) -> Floats:
    return _list_occurrences(index, rates, gaps, codes, batch, item_times(batch))


@kernel
def _list_occurrences(
    index: PairIndex, rates: Floats, gaps: GapTicks, codes: Int32s, batch: CustomerBatch, items: ItemTimes
) -> Floats:
    found = [0.0]  # This first entry only tells numba the type.
    positions = np.full(len(codes), -1)
    has_values = items.are_baskets and len(batch.values) > 0
    for customer in range(len(batch.tested)):
        if not batch.tested[customer]:
            continue
        draw, entries = (
            customer_draw(batch, customer),
            range(items.starts[customer], items.starts[customer + 1]),
        )
        for entry in entries:
            positions[items.rows[entry]] = items.positions[entry]
        for entry in entries:
            row, earlier = items.rows[entry], items.positions[entry]
            for at in range(index.starts[row], index.starts[row + 1]):
                pair, later = index.by_first[at], positions[index.seconds[at]]
                if later >= 0 and draw < rates[pair] and _follows(items.times, earlier, later, gaps):
                    value = _value(batch, later, codes[index.seconds[at]]) if has_values else np.nan
                    wait = float(items.times[later] - items.times[earlier])
                    found.extend([float(pair), draw, float(batch.tested[customer]), wait, value])
        for entry in entries:
            positions[items.rows[entry]] = -1
    return np.array(found)[1:].reshape(-1, 5)


@lean_step
def _value(batch: CustomerBatch, basket: int, item: int) -> float:
    entry = batch.item_starts[basket]
    while batch.items[entry] != item:
        entry += 1
    return float(batch.values[entry])

"""A pattern's projection with values, and the most that anything it begins can be worth.

A projection is a run of rows. Each history that has the pattern gives a header, and then its entries after the first
occurrence. Under a maximum span, each start of an occurrence gives such a segment of its own.

In `a:2 b:1 a:5 c:4`, the projection of `a` has b, a and c, which follow occurrences worth 2, 2 and 5. So `a > b` is
worth 3, and nothing that it begins is worth more than 3 + 5 + 4: the prefix extension utility of Wang, Huang and Chen.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.mining.depth_first.database import Database

NEVER = -(2**62)
"""Below every utility: there is no such occurrence."""
HEADER = 2**32 - 1
ROW = np.dtype(
    [
        ("item", np.uint32),
        ("entry", np.uint32),
        ("value", np.int64),
        ("after", np.int64),
        ("beside", np.int64),
        ("next_after", np.uint32),
        ("next_beside", np.uint32),
    ]
)
"""An entry, with the worth of the best occurrence that it may come `after`, and of the one that ends `beside` it in its
basket. The two links lead to the same symbol's first row in the segment before, or are 0.

In a header, `item` is `HEADER`, `entry` is the history, `value` is the sum of the segment's positive values, `after`
is the greatest, and `beside` is the most that a longer pattern can be worth there. One more header ends the rows."""
BOUNDS = np.dtype(
    [("owner", np.int32), ("row", np.uint32)]
    + [(name, np.int64) for name in ("count", "utility", "bound", "own_utility", "own_bound")]
)
"""For a symbol: its sums so far; the last history counted, plus one, and that history's part; and its last linked row.
For an item, the count and bound are those of any longer pattern that has it."""


class UtilityScratch(NamedTuple):
    bounds: Array
    """(2 * items) `BOUNDS` records of symbols or of items, which are zero between uses."""
    seen: Indexes
    """(2 * items + 1) Those in use."""
    ends: Int64s
    """(longest history, 2) The entry and worth of each end in a segment."""


@lean_step
def project_empty(database: Database, values: Int64s, entries: Indexes, has_span: bool, rows: Array) -> Any:
    """The empty pattern's projection, for one first item's `entries` alone. Only as much is written as fits.

    Gives the item's last linked row, and the rows needed.
    """
    out, link, stop = np.int64(1), np.int64(0), np.int64(0)
    for first in entries:
        if first < stop and not has_span:
            continue
        stop = np.int64(database.span_stops[first])
        if out + stop - first < len(rows):
            for entry in range(np.int64(first), stop):
                row = rows[out + entry - first]
                row.item, row.entry, row.value = database.items[entry], entry, values[entry]
                row.after, row.next_after = NEVER if has_span and entry > first else 0, link
            rows[out + stop - first].item = HEADER
        link, out = out, out + stop - first + 1
    return link, out


@lean_step
def project(
    database: Database, rows: Array, child: Any, may_go_on: bool, spare_items: int, ends: Int64s
) -> Any:
    """Write the child's projection at its `top`. Without `may_go_on`, only what can join its last step is kept.

    `spare_items` is how many more items it may have. Gives the closing header's row, and the best occurrence's worth.
    """
    item, joins, link, out = child.symbol >> 1, child.symbol & 1, np.uint64(child.first), np.uint64(child.top)
    largest = NEVER
    while link:
        at, link = link, np.uint64(rows[link].next_beside if joins else rows[link].next_after)
        header, out = rows[out], out + np.uint64(1)
        header.item, header.entry = HEADER, database.owners[rows[at].entry]
        low = high = size = total = greatest = 0
        change, after, beside, best, richest = 0, NEVER, NEVER, NEVER, NEVER
        while rows[at].item != HEADER:
            row, at = rows[at], at + np.uint64(1)
            if row.entry >= change:
                low, high, after, beside, change = _in_reach(
                    database, ends, low, high, size, after, row.entry
                )
            if size and (may_go_on or beside > NEVER):
                kept, out = rows[out], out + np.uint64(1)
                kept.item, kept.entry, kept.value, kept.beside = row.item, row.entry, row.value, beside
                kept.after = after if may_go_on else NEVER
                total, greatest = total + max(row.value, 0), max(greatest, row.value)
            if row.item == item and (before := row.beside if joins else row.after) > NEVER:
                ends[size, 0], ends[size, 1], change = row.entry, before + row.value, 0
                best, richest = max(best, ends[size, 1] - total), max(richest, ends[size, 1])
                size += 1
        header.value, header.after, largest = total, greatest, max(largest, richest)
        header.beside = min(best + total, richest + most_added(total, greatest, spare_items))
    rows[out].item = HEADER
    return np.int64(out), largest


@lean_step
def most_added(total: Any, greatest: Any, items: Any) -> Any:
    """By this many more items, out of values with this sum and maximum."""
    return total if float(items) * greatest >= total else items * greatest


@lean_step
def _in_reach(
    database: Database, ends: Int64s, low: Any, high: Any, size: Any, after: Any, entry: Any
) -> Any:
    """Slide the window of ends `low:high` that the entry may follow.

    Gives it, the best worth in it, the worth of an end in the entry's basket, and the entry at which any next changes.
    """
    while high < size and database.reach_starts[ends[high, 0]] <= entry:
        after, high = max(after, ends[high, 1]), high + 1
    if low < high and database.reach_stops[ends[low, 0]] <= entry:
        while low < high and database.reach_stops[ends[low, 0]] <= entry:
            low += 1
        after = NEVER
        for end in range(low, high):
            after = max(after, ends[end, 1])
    beside, change = NEVER, np.int64(HEADER)
    if size and database.basket_stops[ends[size - 1, 0]] > entry:
        beside, change = ends[size - 1, 1], np.int64(database.basket_stops[entry])
    if high < size:
        change = min(change, np.int64(database.reach_starts[ends[high, 0]]))
    if low < high:
        change = min(change, np.int64(database.reach_stops[ends[low, 0]]))
    return low, high, after, beside, change


@lean_step
def bound_items(
    database: Database, rows: Array, start: Any, stop: Any, spare_items: int, scratch: UtilityScratch
) -> Any:
    """Fill the count and bound of each item in a projection. Gives how many are `seen`."""
    bounds, seen, size = scratch.bounds, scratch.seen, np.uint64(0)
    owner, weight, longer, others, richest = np.int64(0), 0, 0, 0, NEVER
    for at in range(np.uint64(start), np.uint64(stop)):
        row = rows[at]
        if row.item == HEADER:
            owner, weight, longer = np.int64(row.entry) + 1, database.weights[row.entry], row.beside
            others, richest = most_added(row.value, row.after, spare_items - 1), NEVER
            continue
        richest = max(richest, row.after, row.beside)
        bound = min(longer, richest + row.value + others)
        own, seen[size] = bounds[row.item], row.item
        size += np.uint64(own.count == 0)
        is_new = np.int64(own.owner != owner)
        had = own.own_bound & (is_new - 1)
        own.owner, own.own_bound = owner, max(bound, had)
        own.count += weight * is_new
        own.bound += weight * (own.own_bound - had)
    return size


@lean_step
def bound_symbols(
    database: Database, rows: Array, start: Any, stop: Any, spare_items: int, scratch: UtilityScratch
) -> Any:
    """Fill the bounds of each symbol in a projection, and link its rows. Gives how many are `seen`."""
    bounds, seen, size = scratch.bounds, scratch.seen, np.uint64(0)
    owner, header, weight, remaining, most = np.int64(0), np.uint64(0), 0, 0, 0
    for at in range(np.uint64(start), np.uint64(stop)):
        row = rows[at]
        if row.item == HEADER:
            owner, weight, header = np.int64(row.entry) + 1, database.weights[row.entry], np.uint64(at)
            remaining, most = row.value, most_added(row.value, row.after, spare_items - 1)
            continue
        remaining -= max(row.value, 0)
        for joins, before in ((0, row.after), (1, row.beside)):
            if before > NEVER:
                symbol, utility = np.uint64(2 * row.item + joins), before + row.value
                own, seen[size] = bounds[symbol], symbol
                size += np.uint64(own.count == 0)
                add_occurrence(own, owner, weight, utility, utility + min(remaining, most))
                if own.row <= header:
                    if joins:
                        row.next_beside = own.row
                    else:
                        row.next_after = own.row
                    own.row = at
    return size


@lean_step
def add_occurrence(own: Any, owner: Any, weight: Any, utility: Any, bound: Any) -> None:
    """Each history counts once, with its best. No bound is negative: a longer pattern may lose that history."""
    same = np.int64(own.owner == owner)
    had_utility, had_bound = own.own_utility * same, own.own_bound * same
    utility, bound = max(utility, had_utility) if same else utility, max(bound, had_bound)
    own.count += weight * (1 - same)
    own.utility += weight * (utility - had_utility)
    own.bound += weight * (bound - had_bound)
    own.owner, own.own_utility, own.own_bound = owner, utility, bound


@lean_step
def is_promising(own: Any, min_count: int, min_value: int) -> bool:
    return bool((own.count >= min_count) & (own.bound >= min_value))


@lean_step
def drop_unpromising(
    rows: Array, start: Any, stop: Any, bounds: Array, min_count: int, min_value: int
) -> Any:
    """Drop the rows of items that no valuable longer pattern can have. Gives the closing header's new row."""
    at = out = np.uint64(start)
    while at < stop:
        header, first, history, bound = rows[out], out, rows[at].entry, rows[at].beside
        at, out, total, greatest, best = at + np.uint64(1), out + np.uint64(1), 0, 0, NEVER
        while rows[at].item != HEADER:
            row, kept, at = rows[at], rows[out], at + np.uint64(1)
            item, entry, value, after, beside = row.item, row.entry, row.value, row.after, row.beside
            kept.item, kept.entry, kept.value, kept.after, kept.beside = item, entry, value, after, beside
            stays = is_promising(bounds[item], min_count, min_value)
            best, gain = max(best, max(after, beside) - total if stays else NEVER), max(value, 0) * stays
            total, greatest, out = total + gain, max(greatest, gain), out + np.uint64(stays)
        header.item, header.entry, header.value, header.after = HEADER, history, total, greatest
        header.beside = min(bound, best + total)
        out = out if best > NEVER else first
    rows[out].item = HEADER
    return np.int64(out)


@lean_step
def clear(scratch: UtilityScratch, size: Any) -> None:
    for at in scratch.seen[:size]:
        own = scratch.bounds[at]
        own.owner = own.row = own.count = own.utility = own.bound = 0

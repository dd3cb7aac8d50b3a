"""A pattern's projection with values, and the most that anything it begins can be worth.

Each history that has the pattern gives the projection a segment of rows: its entries after the first occurrence,
without the items that no valuable longer pattern can have. Under a maximum span, each start gives a segment of its own.

In `a:2 b:1 a:5 c:4`, the projection of `a` has b, a and c, which follow occurrences worth 2, 2 and 5. So `a > b` is
worth 3, and nothing that it begins is worth more than 3 + 5 + 4: the prefix extension utility of Wang, Huang and Chen.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.depth_first.database import Database

NEVER = -(2**62)
"""Below every utility: there is no such occurrence."""
ROW = np.dtype(
    [(name, np.uint32) for name in ("entry", "stop", "owner", "weight", "next_after", "next_beside")]
    + [(name, np.int64) for name in ("value", "after", "beside", "bound")]
)
"""An entry, with the worth of the best occurrence that it may come `after`, and of the one that ends `beside` it in its
basket. Its segment ends at the row `stop`, and `owner` is its history plus one. A symbol's first row in a segment is
linked to that in the segment before, or to row 0, and has the most that the history can add to any pattern that goes on
with the symbol."""
SYMBOL = np.dtype(
    [("owner", np.uint32), ("row", np.uint32)]
    + [(name, np.int64) for name in ("count", "utility", "bound", "own_utility", "own_bound")]
)
"""A symbol's sums so far; the last history counted, plus one, and that history's part; and its last linked row."""
ITEM = np.dtype([("owner", np.uint32), ("count", np.int32), ("bound", np.int64)])
"""The last history counted, plus one, and the most customers and utility of a longer pattern with the item."""
_NO_ENTRY = 2**32 - 1
_LONG, _WORTH_MARKING_AGAIN = 24, 0.7
"""Items are marked again while segments keep more rows than that, and less than this share of the items stay."""
_READS_PER_BOUND = 2


class Projections(NamedTuple):
    rows: Array
    """`ROW` records."""
    items: Indexes
    """Each row's item. It is kept apart because most rows are read for nothing else."""


class UtilityScratch(NamedTuple):
    symbols: Array
    items: Array
    """`SYMBOL` and `ITEM` records, which are zero between uses."""
    seen: Indexes
    """(2 * items + 1) Those in use."""
    kept_at: Int64s
    """(items + 1) The visit at which each item was last promising; then the current visit."""
    chosen: Indexes
    """(longest history + 1) The rows of a segment that matter."""
    ends: Int64s
    """(longest history, 2) The entry and worth of each end in a segment."""


class Room(NamedTuple):
    """How a pattern may still grow."""

    items: int
    may_go_on: bool
    """To another step."""
    limits_steps: bool


def new_scratch(items: int, longest: int) -> UtilityScratch:
    return UtilityScratch(
        symbols=np.zeros(2 * items, SYMBOL),
        items=np.zeros(items, ITEM),
        seen=np.empty(2 * items + 1, np.uint32),
        kept_at=np.zeros(items + 1, np.int64),
        chosen=np.empty(longest + 1, np.uint32),
        ends=np.empty((longest, 2), np.int64),
    )


@lean_kernel
def project_empty(
    database: Database, values: Int64s, max_items: int, target: Projections, scratch: UtilityScratch
) -> None:
    """The empty pattern's projection, in which entry e is row e + 1. The sums are left in `scratch.symbols`."""
    for history in range(len(database.weights)):
        start, stop, total, greatest = database.starts[history], database.starts[history + 1], 0, 0
        for entry in range(start, stop):
            row, target.items[entry + 1] = target.rows[entry + 1], database.items[entry]
            row.entry, row.stop, row.value = entry, database.span_stops[entry] + 1, values[entry]
            row.after, row.beside = 0, NEVER
            total, greatest = total + max(row.value, 0), max(greatest, row.value)
        most, segment = _most_added(total, greatest, max_items - 1), (start + 1, stop + 1)
        _add_segment(target, segment, history + 1, database.weights[history], total, most, scratch, 0)


@lean_step
def mark_promising(
    source: Projections, child: Any, min_count: int, min_value: int, scratch: UtilityScratch
) -> Any:
    """Mark the items that a valuable pattern beginning with the child can have.

    Dropping items lowers the others' bounds, so in long histories this is repeated while it drops many.
    Gives how often a customer has a marked item, the most rows that they can fill, and the rows read.
    """
    is_again, read = False, np.int64(0)
    while True:
        link, size, rows, segments = np.uint64(child.first), np.uint64(0), np.int64(0), 0
        while link:
            row = source.rows[link]
            following = np.uint64(row.next_beside if child.symbol & 1 else row.next_after)
            # Under a span, a row's bound also covers the history's segments that follow.
            is_last = not following or source.rows[following].owner != row.owner
            bound = _marked_bound(source, link, child.symbol, scratch) if is_again and is_last else row.bound
            size = _count_items(source, link, min(bound, row.bound), size, scratch)
            link, rows, segments = following, rows + np.int64(row.stop) - np.int64(link), segments + 1
        before = marked = 0
        for item in scratch.seen[:size]:
            own = scratch.items[item]
            was_marked = not is_again or scratch.kept_at[item] == scratch.kept_at[-1]
            stays = was_marked & is_promising(own, min_count, min_value)
            before, marked = before + own.count * was_marked, marked + own.count * stays
            scratch.kept_at[item] = scratch.kept_at[-1] * stays
            own.owner = own.count = own.bound = 0
        read += rows * (1 + _READS_PER_BOUND * is_again)
        is_long = rows * marked > _LONG * segments * before
        if not (is_long and marked < _WORTH_MARKING_AGAIN * before):
            return marked, rows, read
        is_again = True


@lean_step
def _count_items(source: Projections, link: Any, bound: Any, seen: Any, scratch: UtilityScratch) -> Any:
    """Add a history, once, to each item after the linked row. Gives how many items are now `seen`."""
    row = source.rows[link]
    owner, weight, bound = row.owner, np.int64(row.weight), np.int64(row.weight) * bound
    for at in range(link + np.uint64(1), np.uint64(row.stop)):
        own, scratch.seen[seen] = scratch.items[source.items[at]], source.items[at]
        seen += np.uint64(own.owner == 0)
        is_new = -np.int64(own.owner != owner)
        own.owner, own.count, own.bound = owner, own.count + (weight & is_new), own.bound + (bound & is_new)
    return seen


@lean_step
def _marked_bound(source: Projections, link: Any, symbol: Any, scratch: UtilityScratch) -> Any:
    """The most that the segment can give a pattern that goes on with the symbol, and then only with marked items."""
    best, total, visit = NEVER, 0, scratch.kept_at[-1]
    for at in range(link, np.uint64(source.rows[link].stop)):
        row, item = source.rows[at], source.items[at]
        total += max(row.value, 0) * (scratch.kept_at[item] == visit)
        if item == symbol >> 1 and (before := row.beside if symbol & 1 else row.after) > NEVER:
            best = max(best, before + row.value - total)
    return max(best + total, 0)


@lean_step
def is_promising(own: Any, min_count: int, min_value: int) -> bool:
    return bool((own.count >= min_count) & (own.bound >= min_value))


@lean_step
def project(
    database: Database,
    source: Projections,
    child: Any,
    room: Room,
    target: Projections,
    scratch: UtilityScratch,
) -> Any:
    """Write the child's projection at its `top`, with the marked items, and sum up each symbol that may follow it.

    Gives the new top, how many symbols are `seen`, and the worth of the best occurrence.
    """
    link, out, seen, largest = np.uint64(child.first), np.uint64(child.top), np.uint64(0), NEVER
    while link:
        first, start = source.rows[link], out
        out, total, greatest, richest = _write_segment(
            database, source, link, child.symbol, room, target, out, scratch
        )
        most = _most_added(total, greatest, room.items - 1)
        seen = _add_segment(
            target, (start, out), first.owner, np.int64(first.weight), total, most, scratch, seen
        )
        link = np.uint64(first.next_beside if child.symbol & 1 else first.next_after)
        largest = max(largest, richest)
    return np.int64(out), seen, largest


@lean_step
def _write_segment(
    database: Database,
    source: Projections,
    link: Any,
    symbol: Any,
    room: Room,
    target: Projections,
    out: Any,
    scratch: UtilityScratch,
) -> Any:
    """Gives the next free row, the sum and maximum of the values written, and the best occurrence's worth."""
    item, joins, first, ends = symbol >> 1, symbol & 1, source.rows[link], scratch.ends
    chosen, visit = np.uint64(0), scratch.kept_at[-1]
    for at in range(link + np.uint64(1), np.uint64(first.stop)):
        scratch.chosen[chosen] = at
        chosen += np.uint64((scratch.kept_at[source.items[at]] == visit) | (source.items[at] == item))
    richest = first.value + (first.beside if joins else first.after)
    ends[0, 0], ends[0, 1], size, total, greatest = first.entry, richest, 1, 0, 0
    low, high, after, beside, change = _in_reach(database, ends, 0, 0, size, NEVER, first.entry + 1)
    latest = first.entry
    for at in scratch.chosen[:chosen]:
        row, other = source.rows[at], source.items[at]
        if row.entry >= change:
            low, high, after, beside, change = _in_reach(database, ends, low, high, size, after, row.entry)
        is_near = not room.limits_steps or row.entry < database.reach_stops[latest]
        if (scratch.kept_at[other] == visit) & is_near & (room.may_go_on | (beside > NEVER)):
            kept, target.items[out] = target.rows[out], other
            kept.entry, kept.stop, kept.value, kept.beside = row.entry, _NO_ENTRY, row.value, beside
            kept.after, latest, out = after if room.may_go_on else NEVER, row.entry, out + np.uint64(1)
            total, greatest = total + max(row.value, 0), max(greatest, row.value)
        if other == item and (before := row.beside if joins else row.after) > NEVER:
            ends[size, 0], ends[size, 1], change = row.entry, before + row.value, 0
            richest, latest, size = max(richest, before + row.value), row.entry, size + 1
    return out, total, greatest, richest


@lean_step
def _most_added(total: Any, greatest: Any, items: Any) -> Any:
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
    beside, change = NEVER, np.int64(_NO_ENTRY)
    if database.basket_stops[ends[size - 1, 0]] > entry:
        beside, change = ends[size - 1, 1], np.int64(database.basket_stops[ends[size - 1, 0]])
    if high < size:
        change = min(change, np.int64(database.reach_starts[ends[high, 0]]))
    if low < high:
        change = min(change, np.int64(database.reach_stops[ends[low, 0]]))
    return low, high, after, beside, change


@lean_step
def _add_segment(
    projection: Projections,
    segment: Any,
    owner: Any,
    weight: Any,
    remaining: Any,
    most: Any,
    scratch: UtilityScratch,
    seen: Any,
) -> Any:
    """Finish the rows, link them, and add them to their symbols' sums. Gives how many symbols are now `seen`.

    `remaining` is the sum of the rows' positive values, and `most` a limit on what may follow any one row.
    """
    rows, seen = projection.rows, np.uint64(seen)
    for at in range(np.uint64(segment[0]), np.uint64(segment[1])):
        row, symbol = rows[at], np.uint64(2 * projection.items[at])
        row.stop, row.owner, row.weight, row.bound = min(row.stop, np.uint32(segment[1])), owner, weight, 0
        remaining -= max(row.value, 0)
        if row.after > NEVER:
            own, scratch.seen[seen] = scratch.symbols[symbol], symbol
            seen, row.next_after = seen + np.uint64(own.row == 0), own.row
            _add_occurrence(own, rows, at, owner, weight, row.after + row.value, min(remaining, most))
        if row.beside > NEVER:
            own, scratch.seen[seen] = scratch.symbols[symbol + np.uint64(1)], symbol + np.uint64(1)
            seen, row.next_beside = seen + np.uint64(own.row == 0), own.row
            _add_occurrence(own, rows, at, owner, weight, row.beside + row.value, min(remaining, most))
    return seen


@lean_step
def _add_occurrence(
    own: Any, rows: Array, at: Any, owner: Any, weight: Any, utility: Any, ahead: Any
) -> None:
    """Each history counts once, with its best. No bound is negative: a longer pattern may lose that history."""
    if own.owner != owner:
        own.owner, own.row, own.own_utility, own.own_bound = owner, at, utility, max(utility + ahead, 0)
        own.count += weight
        own.utility += weight * utility
        own.bound += weight * own.own_bound
    else:
        utility, bound = max(utility, own.own_utility), max(utility + ahead, own.own_bound)
        own.utility += weight * (utility - own.own_utility)
        own.bound += weight * (bound - own.own_bound)
        own.own_utility, own.own_bound = utility, bound
        own.row = own.row if rows[own.row].stop == rows[at].stop else at
    rows[own.row].bound = max(rows[own.row].bound, own.own_bound)

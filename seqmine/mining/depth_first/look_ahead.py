"""Max-Miner's look-ahead, for sequences: whether all that frequently follows a pattern lies within one frequent path.

If so, only the pattern and that path together can be maximal, and no other next step need be searched. Where cases
each skip a few of 25 steps, nearly all 2^25 patterns are closed, yet the look-ahead visits only a few hundred.

The path is one history's frequent items. Every history is then laid along it, and a basket that finds no place is a
deviation. A sequence that doesn't lie within the path has a first step that doesn't fit, and that step's items deviate
in each of its customers. So no such sequence is frequent if no item deviates in `min_count` customers.
"""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.mining.depth_first.database import Database
from seqmine.mining.depth_first.projection import is_first_end

NO_SYMBOL = -1
_TALLY = np.dtype([(name, np.int64) for name in ("visit", "last_basket", "deviating")])
"""For an item: the visit at which it was last counted, its last basket in the path, and its deviating customers."""


class LookAhead(NamedTuple):
    """One thread's room. In the first two, row 0 holds the path and row 1 the history that is compared with it."""

    starts: Int64s
    items: Indexes
    """(2, longest history + 1) Baskets, as a ragged array."""
    tallies: Array
    """(items + 1) `_TALLY` records. The last has the current visit."""


def new_look_ahead(items: int, longest: int) -> LookAhead:
    return LookAhead(
        starts=np.zeros((2, longest + 1), np.int64),
        items=np.empty((2, longest + 1), np.uint32),
        tallies=np.zeros(items + 1, _TALLY),
    )


@lean_step
def only_next_step(
    database: Database, ends: Array, extensions: Array, frequent: int, min_count: int, room: LookAhead
) -> Any:
    """The symbol that begins the path, or `NO_SYMBOL` if there is no such path. There may be no time constraints.

    `extensions` are counted after these `ends`, and `frequent` of them may begin a next step.
    """
    baskets = _choose_path(database, ends, extensions, frequent, min_count, room)
    if not baskets:
        return NO_SYMBOL
    for basket in range(baskets):
        for item in room.items[0, room.starts[0, basket] : room.starts[0, basket + 1]]:
            room.tallies[item].last_basket, room.tallies[item].deviating = basket, 0
    count = 0
    for row in range(len(ends)):
        if is_first_end(database, ends, row):
            weight = database.weights[database.owners[ends[row].entry]]
            own = _copy_frequent(database, ends[row].entry, extensions, min_count, 1, room)
            if _add_deviations(own, baskets, weight, room) >= min_count:
                return NO_SYMBOL
            count += weight * _has_path(own, baskets, room)
    return 2 * np.int64(room.items[0, 0]) if count >= min_count else NO_SYMBOL


@lean_step
def _choose_path(
    database: Database, ends: Array, extensions: Array, frequent: int, min_count: int, room: LookAhead
) -> Any:
    """Of the histories with every frequent item, copy the commonest and then shortest. Gives its baskets, or 0."""
    best, most, shortest, count = 0, 0, np.int64(0), 0
    for row in range(len(ends)):
        first, stop = np.int64(database.reach_starts[ends[row].entry]), np.int64(ends[row].span_stop)
        if stop - first < frequent or not is_first_end(database, ends, row):
            continue
        room.tallies[-1].visit += 1
        visit, distinct = room.tallies[-1].visit, 0
        for item in database.items[first:stop]:
            distinct += (extensions[2 * item].count >= min_count) & (room.tallies[item].visit != visit)
            room.tallies[item].visit = visit
        if distinct == frequent:
            weight = database.weights[database.owners[first]]
            count += weight
            if weight > most or (weight == most and stop - first < shortest):
                best, most, shortest = row, weight, stop - first
    return (
        _copy_frequent(database, ends[best].entry, extensions, min_count, 0, room)
        if count >= min_count
        else 0
    )


@lean_step
def _copy_frequent(
    database: Database, end: Any, extensions: Array, min_count: int, side: Any, room: LookAhead
) -> Any:
    """Copy the frequent items of the baskets after this entry's. Gives how many baskets have any."""
    baskets = size = 0
    for entry in range(np.int64(database.basket_stops[end]), np.int64(database.span_stops[end])):
        room.items[side, size] = database.items[entry]
        size += extensions[2 * database.items[entry]].count >= min_count
        if database.basket_stops[entry] == entry + 1 and size > room.starts[side, baskets]:
            baskets += 1
            room.starts[side, baskets] = size
    return baskets


@lean_step
def _add_deviations(own: Any, baskets: Any, weight: Any, room: LookAhead) -> Any:
    """Lay the history along the path. Gives the most customers in which any of its deviating items now deviates."""
    room.tallies[-1].visit += 1
    visit, free, most = room.tallies[-1].visit, 0, 0
    for basket in range(own):
        # Whatever part of the history so far lies within the path, it ends before the basket `free`.
        place = free
        while place < baskets and not _holds(0, place, 1, basket, room):
            place += 1
        if place < baskets:
            free = place + 1
            continue
        for item in room.items[1, room.starts[1, basket] : room.starts[1, basket + 1]]:
            tally = room.tallies[item]
            tally.deviating, tally.visit = tally.deviating + weight * (tally.visit != visit), visit
            free, most = max(free, tally.last_basket + 1), max(most, tally.deviating)
    return most


@lean_step
def _has_path(own: Any, baskets: Any, room: LookAhead) -> bool:
    place = 0
    for basket in range(own):
        place += place < baskets and _holds(1, basket, 0, place, room)
    return bool(place == baskets)


@lean_step
def _holds(side: Any, basket: Any, other_side: Any, other: Any, room: LookAhead) -> bool:
    """Whether a basket has every item of another."""
    wanted, stop = room.starts[other_side, other], room.starts[other_side, other + 1]
    for at in range(room.starts[side, basket], room.starts[side, basket + 1]):
        wanted += wanted < stop and room.items[side, at] == room.items[other_side, wanted]
    return bool(wanted == stop)

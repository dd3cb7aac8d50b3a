"""The null model: worlds in which order means nothing.

Items swap between a customer's own baskets, so visit dates, basket sizes and taste stay as they are. A swap is
accepted by Metropolis's rule on the calendar's weights, so each item keeps its seasons.

The real history is shuffled once into a hub, and every other world is shuffled from the hub (Besag and
Clifford's parallel method). If order means nothing, the real world is then just one among them, however
short the shuffles are. Too short a shuffle costs power, never validity.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.analysis.findings.index import Index
from seqmine.arrays import Int32s, Words
from seqmine.bits import bit
from seqmine.compiled import lean_step, step

MOST_WORLDS = 64


class Calendar(NamedTuple):
    """How readily each item sells in each slot of time, such as a week."""

    origin: int
    width: int
    """Time t lies in slot `(t - origin) // width`."""
    rows: Int32s
    """(items) Frequent items have a row of `weights` each, in the order of their codes; the rest share the last."""
    weights: NDArray[np.float32]
    """(rows, slots)"""


class Worlds(NamedTuple):
    """One customer in every world. World 0 is the real one."""

    present: Words
    """(runs, baskets) Bit w says whether the basket holds the run's item in world w."""
    places: Int32s
    """(worlds, purchases) The basket of each purchase."""
    slots: Int32s
    """(baskets)"""
    calendar_rows: Int32s
    """(purchases)"""


@step
def draw_worlds(index: Index, customer: int, calendar: Calendar, count: int, seed: int) -> Worlds:
    """The same worlds for the same customer and seed, in whichever shard or thread."""
    first_run, stop_run = index.run_starts[customer], index.run_starts[customer + 1]
    start, stop = index.purchase_starts[first_run], index.purchase_starts[stop_run]
    first_basket = index.basket_starts[customer]
    baskets, rows = index.basket_starts[customer + 1] - first_basket, index.rows[start:stop]
    worlds = Worlds(
        np.zeros((stop_run - first_run, baskets), np.uint64),
        np.empty((count, len(rows)), np.int32),
        np.empty(baskets, np.int32),
        np.empty(len(rows), np.int32),
    )
    for basket in range(baskets):
        worlds.slots[basket] = (index.times[first_basket + basket] - calendar.origin) // calendar.width
    hub = count - 1
    for purchase in range(len(rows)):
        place = index.places[start + purchase]
        worlds.calendar_rows[purchase] = calendar.rows[index.run_items[first_run + rows[purchase]]]
        worlds.places[0, purchase] = worlds.places[hub, purchase] = place
        worlds.present[rows[purchase], place] = bit(0) | bit(hub)
    state = _mix(_mix(np.uint64(index.first_customer + customer)) + np.uint64(seed))
    state = _shuffle(worlds, hub, rows, calendar.weights, state)
    # The hub is kept in the last world, which is therefore shuffled last.
    for world in range(1, count):
        for purchase in range(len(rows)):
            place = worlds.places[hub, purchase]
            worlds.places[world, purchase] = place
            worlds.present[rows[purchase], place] |= bit(world)
        state = _shuffle(worlds, world, rows, calendar.weights, state)
    return worlds


@lean_step
def _shuffle(worlds: Worlds, world: int, rows: Int32s, weights: NDArray[np.float32], state: Any) -> Any:
    """Propose a swap for each purchase, and a few more where data is small. Every step is reversible."""
    present, places, mark, size = worlds.present, worlds.places[world], bit(world), np.uint64(len(rows))
    half = np.uint64(32)
    for _ in range(len(rows) + max(8, len(worlds.places) // 2)):
        state += np.uint64(0x9E3779B97F4A7C15)
        choice = _mix(state)
        one, other = ((choice >> half) * size) >> half, ((choice << half >> half) * size) >> half
        here, there = np.uint32(places[one]), np.uint32(places[other])
        one_row, other_row = np.uint32(rows[one]), np.uint32(rows[other])
        one_weights = weights[np.uint32(worlds.calendar_rows[one])]
        other_weights = weights[np.uint32(worlds.calendar_rows[other])]
        now, then = np.uint32(worlds.slots[here]), np.uint32(worlds.slots[there])
        chance = np.float32(np.int32(_mix(choice) >> np.uint64(40))) * np.float32(2.0**-24)
        likely = chance * one_weights[now] * other_weights[then] < one_weights[then] * other_weights[now]
        free = (present[one_row, there] | present[other_row, here]) & mark == 0
        # Acceptance is too unpredictable for a branch, so a refused swap is made with a zero mask.
        accepted = -np.uint64(likely & free)
        present[one_row, here] ^= mark & accepted
        present[one_row, there] ^= mark & accepted
        present[other_row, there] ^= mark & accepted
        present[other_row, here] ^= mark & accepted
        move = (here ^ there) & accepted
        places[one], places[other] = here ^ move, there ^ move
    return state


@lean_step
def _mix(word: Any) -> Any:
    """SplitMix64's output function."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)

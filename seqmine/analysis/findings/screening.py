"""Count every two-step pattern in every window, and shortlist those whose order looks least like chance.

The score here is rough, and only decides what is tested in full. Whatever is left out still counts in the
correction for many tests, so screening can lose a journey but never invent one.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.findings.index import Index, Indexes
from seqmine.analysis.findings.worlds import Calendar
from seqmine.arrays import Array, Bools, Floats, Int32s, Int64s
from seqmine.bits import bit, lowest_bit
from seqmine.compiled import kernel, lean_kernel, lean_step

SHORTLIST = 500
"""Pairs for each window."""
_TABLE_BYTES = 2**24


class Screen(NamedTuple):
    """Items are rows of the calendar here."""

    rows: Int32s
    """(item codes) The row of each."""
    items: Int32s
    """(rows) The code of each."""
    sales: Floats
    """(rows + 1, slots)"""
    windows: Int64s
    """(windows) Ascending ticks."""
    reach: Floats
    """(windows, slots, slots) The chance that a time in the second slot is in the window after one in the first."""
    min_gap: int
    floor: int


class Shortlist(NamedTuple):
    pairs: Int64s
    """(pairs, 3) The first item's code, the second's, and the window's index."""
    tests: int
    """Pairs and windows that could reach the floor in some order of the baskets."""


def screen_of(
    calendar: Calendar, frequent: Bools, sales: Floats, windows: Int64s, min_gap: int, floor: int
) -> Screen:
    slots = np.arange(sales.shape[1])

    def share_within(ticks: int) -> Floats:
        """Two times, each uniform in its slot, differ by a triangular distribution."""
        beyond = np.clip(ticks / calendar.width - (slots - slots[:, None]), -1, 1)
        return np.asarray(0.5 + beyond - beyond * abs(beyond) / 2)

    reach = np.array([share_within(ticks) - share_within(min_gap) + 1e-9 for ticks in windows])
    return Screen(
        calendar.rows, np.flatnonzero(frequent).astype(np.int32), sales, windows, reach, min_gap, floor
    )


def shortlist_pairs(indexes: Indexes, screen: Screen, favoured: Bools, related: Int32s) -> Shortlist:
    """Pairs with a `favoured` item have a shortlist of their own. `related` pairs of codes are left out."""
    rows, resources = len(screen.items), indexes.resources
    shape = rows + 1, 2, len(screen.windows) + 1
    # Each wave of first items reads every shard, so with several the table is as large as it can be.
    room = _TABLE_BYTES if indexes.kept else max(_TABLE_BYTES, resources.free_memory() // 4)
    table = np.zeros((max(1, min(rows, room // (4 * int(np.prod(shape))))), *shape), np.int32)
    barred = np.concatenate([related, related[:, ::-1]]) @ np.array([len(favoured), 1])
    pairs, scores, tests = np.empty((0, 3), np.int64), np.empty(0), 0
    for start in range(0, rows, len(table)):
        wave = range(start, min(rows, start + len(table)))
        shares = [wave[thread :: resources.threads] for thread in range(resources.threads)]
        for index in indexes:
            resources.map(partial(_count_share, index, screen, table), shares)
        found = [
            row for share in resources.map(partial(_score_share, screen, table), shares) for row in share
        ]
        tests += sum(row[2] for row in found)
        pairs = np.concatenate([pairs, *(row[0] for row in found)])
        scores = np.concatenate([scores, *(row[1] for row in found)])
        scores[np.isin(pairs[:, 0] * len(favoured) + pairs[:, 1], barred)] = 0
        best = _best(pairs, scores, 2 * pairs[:, 2] + favoured[pairs[:, :2]].any(1))
        pairs, scores = pairs[best], scores[best]
    return Shortlist(pairs[np.lexsort(pairs.T[::-1])], tests)


def _best(pairs: Int64s, scores: Floats, lists: Int64s) -> Int64s:
    best = [np.empty(0, np.int64)]
    for number in np.flatnonzero(np.bincount(lists)):
        members = np.flatnonzero((lists == number) & (scores > 0))
        if len(members) > SHORTLIST:
            members = members[scores[members] >= np.partition(scores[members], -SHORTLIST)[-SHORTLIST]]
        best.append(members[np.lexsort((*pairs[members].T, -scores[members]))[:SHORTLIST]])
    return np.concatenate(best)


def _count_share(index: Index, screen: Screen, table: Int32s, rows: range) -> None:
    near = np.empty(np.diff(index.basket_starts).max(initial=0), np.uint64)
    flags = np.zeros(np.diff(index.run_starts).max(initial=0), np.uint64)
    for row in rows:
        _count_row(index, screen, screen.items[row], table[row % len(table)], near, flags)


def _score_share(screen: Screen, table: Int32s, rows: range) -> list[tuple[Int64s, Floats, int]]:
    most = 2 * len(screen.items) * len(screen.windows)
    pairs, scores, found = np.empty((most, 3), np.int64), np.empty(most), []
    for row in rows:
        size, tests = _score_row(screen, row, table[row % len(table)], pairs, scores)
        found.append((pairs[:size].copy(), scores[:size].copy(), tests))
    return found


@lean_kernel
def _count_row(index: Index, screen: Screen, item: int, counts: Int32s, near: Array, flags: Array) -> None:
    """Add each of the item's customers to `counts[other, direction, window]`, for the others with higher codes.

    The window is the shortest in which the other follows (direction 0) or precedes it; one past the last for
    none. `flags` is scratch that is zero before and after.
    """
    windows = len(screen.windows)
    for run in index.item_runs[index.item_starts[item] : index.item_starts[item + 1]]:
        customer = index.run_customers[run]
        weight, first_run, stop_run = (
            index.tested[customer],
            index.run_starts[customer],
            index.run_starts[customer + 1],
        )
        if weight == 0:
            continue
        times = index.times[index.basket_starts[customer] : index.basket_starts[customer + 1]]
        _mark_near(
            times, index.places[index.purchase_starts[run] : index.purchase_starts[run + 1]], screen, near
        )
        for purchase in range(
            np.uint64(index.purchase_starts[run + 1]), np.uint64(index.purchase_starts[stop_run])
        ):
            flags[np.uint32(index.rows[purchase])] |= near[np.uint32(index.places[purchase])]
        for other in range(np.uint64(run + 1), np.uint64(stop_run)):
            slot, row = (
                other - np.uint64(first_run),
                np.uint32(screen.rows[np.uint32(index.run_items[other])]),
            )
            counts[row, 0, np.uint64(lowest_bit(flags[slot] | bit(windows)))] += weight
            counts[row, 1, np.uint64(lowest_bit(flags[slot] >> np.uint64(32) | bit(windows)))] += weight
            flags[slot] = 0


@lean_step
def _mark_near(times: Int64s, places: Int32s, screen: Screen, near: Array) -> None:
    """Bit w of `near[basket]` says that window w is the shortest to reach it from a place; bit 32 + w, back."""
    least = max(screen.min_gap, 1)
    before = after = 0
    for basket in range(len(times)):
        while before < len(places) and times[basket] - times[places[before]] >= least:
            before += 1
        while after < len(places) and times[places[after]] - times[basket] < least:
            after += 1
        near[basket] = 0
        if before > 0:
            near[basket] |= bit(_shortest(screen.windows, times[basket] - times[places[before - 1]]))
        if after < len(places):
            near[basket] |= bit(32 + _shortest(screen.windows, times[places[after]] - times[basket]))


@lean_step
def _shortest(windows: Int64s, gap: int) -> int:
    window = 0
    while window < len(windows) and windows[window] < gap:
        window += 1
    return window


@kernel
def _score_row(screen: Screen, row: int, counts: Int32s, pairs: Int64s, scores: Floats) -> tuple[int, int]:
    """Write the row's promising pairs, and empty `counts`. Returns how many there are, and how many tests."""
    windows, slots = len(screen.windows), screen.sales.shape[1]
    following, preceding = np.zeros((windows, slots)), np.zeros((windows, slots))
    for window in range(windows):
        for early in range(slots):
            for late in range(slots):
                following[window, late] += screen.sales[row, early] * screen.reach[window, early, late]
                preceding[window, early] += screen.sales[row, late] * screen.reach[window, early, late]
    size = tests = 0
    for other in range(row + 1, len(screen.items)):
        both = 0
        for window in range(windows + 1):
            both += counts[other, 0, window]
        if both < screen.floor:
            continue
        tests += 2 * windows
        forward = backward = 0
        for window in range(windows):
            forward += counts[other, 0, window]
            backward += counts[other, 1, window]
            if max(forward, backward) < screen.floor:
                continue
            ahead = behind = 1e-12
            for slot in range(slots):
                ahead += following[window, slot] * screen.sales[other, slot]
                behind += preceding[window, slot] * screen.sales[other, slot]
            total, share = forward + backward, ahead / (ahead + behind)
            score = (forward - share * total) / np.sqrt(share * (1 - share) * total + 1)
            if (forward if score > 0 else backward) >= screen.floor:
                first, second = (row, other) if score > 0 else (other, row)
                pairs[size, 0], pairs[size, 1], pairs[size, 2] = (
                    screen.items[first],
                    screen.items[second],
                    window,
                )
                scores[size] = abs(score)
                size += 1
    counts[row + 1 :].fill(0)
    return size, tests

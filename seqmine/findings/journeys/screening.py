"""Shortlist the pairs whose order looks least like chance.

The score here is rough, and only decides what is tested in full. Whatever is left out still counts in the
correction for many tests, so screening can lose a journey but never invent one.
"""

from typing import NamedTuple

import numpy as np

from seqmine.findings.journeys.pair_counts import count_by_window
from seqmine.findings.pairs.counting import PairCounts
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step

SHORTLIST = 500
"""The most pairs for each window."""
_ALWAYS_LISTED, _LEAST_SCORE = 100, 2
"""Beyond the first so many, a pair needs this many standard deviations over its reverse."""


class _ScreeningTables(NamedTuple):
    """Items are rows of the scope here."""

    floor: int
    items: Int32s
    """(rows) The code of each."""
    sales: Floats
    """(rows + 1, slots)"""
    within: Floats
    """(windows, 2, slots, slots) The chance that a time in the second slot is in the window after one in the
    first; and before it."""


def _screening_tables(scope: Scope) -> _ScreeningTables:
    windows, gaps = np.array([window.ticks for window in scope.windows]), scope.evidence_gaps
    slots = np.arange(scope.slots.total)

    def share_within(ticks: int) -> Floats:
        """Two times, each uniform in its slot, differ by a triangular distribution."""
        beyond = np.clip(ticks / scope.slots.width - (slots - slots[:, None]), -1, 1)
        return np.asarray(0.5 + beyond - beyond * abs(beyond) / 2)

    after = np.array([share_within(ticks) - share_within(gaps.min_gap) + 1e-9 for ticks in windows])
    within = np.ascontiguousarray(np.stack([after, after.transpose(0, 2, 1)], 1))
    return _ScreeningTables(floor=scope.floor, items=scope.frequent, sales=scope.sales, within=within)


def shortlist_pairs(scope: Scope) -> tuple[Int64s, int]:
    """(pairs, 3) The first item's code, the second's, and the window's index; and the number of tests.

    Each pair and window that could reach the floor in some order of the baskets is a test. Pairs with an item that
    a filter names have a shortlist of their own. An item isn't paired with its own catalogue levels.
    """
    tables, windows, filters = _screening_tables(scope), len(scope.windows), scope.filters
    masks = [mask for mask in (*filters.contains, filters.starts_with, filters.ends_with) if mask is not None]
    favoured = np.any([np.zeros_like(filters.mined), *masks], axis=0)

    def best(pairs: Int64s, scores: Floats) -> tuple[Int64s, Floats]:
        chosen = _best(pairs, scores, 2 * pairs[:, 2] + (favoured[pairs[:, 0]] | favoured[pairs[:, 1]]))
        return pairs[chosen], scores[chosen]

    def score(counted: PairCounts) -> tuple[Int64s, Floats, int]:
        pairs, scores = (
            np.empty((len(counted.rows) * windows, 3), np.int64),
            np.empty(len(counted.rows) * windows),
        )
        size = _score_pairs(tables, counted, np.empty(tables.within.shape[:3]), pairs, scores)
        pairs, scores = pairs[:size], scores[:size]
        scores[scope.sequences.items.are_related(pairs[:, 0], pairs[:, 1])] = 0
        return *best(pairs, scores), 2 * windows * len(counted.rows)

    pairs, scores, tests = np.empty((0, 3), np.int64), np.empty(0), 0
    for blocks in count_by_window(scope):
        more_pairs, more_scores, more_tests = zip(*scope.workers.resources.map(score, blocks), strict=True)
        pairs, scores = best(np.concatenate([pairs, *more_pairs]), np.concatenate([scores, *more_scores]))
        tests += sum(more_tests)
    return pairs[np.lexsort(pairs.T[::-1])], tests


def _best(pairs: Int64s, scores: Floats, lists: Int64s) -> Int64s:
    best = [np.empty(0, np.int64)]
    for number in np.flatnonzero(np.bincount(lists)):
        members = np.flatnonzero((lists == number) & (scores > 0))
        if len(members) > SHORTLIST:
            members = members[scores[members] >= np.partition(scores[members], -SHORTLIST)[-SHORTLIST]]
        size = np.clip(np.count_nonzero(scores[members] >= _LEAST_SCORE), _ALWAYS_LISTED, SHORTLIST)
        best.append(members[np.lexsort((*pairs[members].T, -scores[members]))[:size]])
    return np.concatenate(best)


@lean_kernel
def _score_pairs(
    tables: _ScreeningTables, counted: PairCounts, near: Floats, pairs: Int64s, scores: Floats
) -> int:
    """Write the pairs and windows that reach the floor the likelier way round, and return how many there are."""
    size, known, floor = 0, -1, tables.floor
    for pair in range(len(counted.rows)):
        row, other = counted.rows[pair], counted.others[pair]
        forward = backward = 0
        for window in range(len(near)):
            forward += counted.counts[pair + 1, 0, window]
            backward += counted.counts[pair + 1, 1, window]
            if max(forward, backward) < floor:
                continue
            if row != known:
                known = row
                _sales_near(tables, row, near)
            ahead = behind = 1e-12
            for slot in range(near.shape[2]):
                ahead += near[window, 0, slot] * tables.sales[other, slot]
                behind += near[window, 1, slot] * tables.sales[other, slot]
            total, share = forward + backward, ahead / (ahead + behind)
            score = (forward - share * total) / np.sqrt(share * (1 - share) * total + 1)
            if (forward if score > 0 else backward) >= floor:
                first, second = (row, other) if score > 0 else (other, row)
                pairs[size, 0], pairs[size, 1] = tables.items[first], tables.items[second]
                pairs[size, 2], scores[size] = window, abs(score)
                size += 1
    return size


@lean_step
def _sales_near(tables: _ScreeningTables, row: int, near: Floats) -> None:
    """For each window and slot, the row's sales that the slot follows, and precedes."""
    for window in range(len(near)):
        for way in range(2):
            sums = near[window, way]
            sums[:] = 0
            for slot in range(len(sums)):
                sold, chances = tables.sales[row, slot], tables.within[window, way, slot]
                if sold:
                    for other in range(len(sums)):
                        sums[other] += sold * chances[other]

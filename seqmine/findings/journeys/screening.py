"""Shortlist the pairs whose order looks least like chance.

The score here is rough, and only decides what is tested in full. Whatever is left out still counts in the
correction for many tests, so screening can lose a journey but never invent one.
"""

from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import Cohorts
from seqmine.findings.journeys.pair_counts import PairRules, Pairs, count_pairs
from seqmine.findings.null_model.permutations import Calendar
from seqmine.kernels.arrays import Bools, Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step

SHORTLIST = 500
"""The most pairs for each window."""
_ALWAYS_LISTED, _LEAST_SCORE = 100, 2
"""Beyond the first so many, a pair needs this many standard deviations over its reverse."""


class Screen(NamedTuple):
    """Items are rows of the calendar here."""

    rules: PairRules
    items: Int32s
    """(rows) The code of each."""
    sales: Floats
    """(rows + 1, slots)"""
    reach: Floats
    """(windows, 2, slots, slots) The chance that a time in the second slot is in the window after one in the
    first; and before it."""


class Shortlist(NamedTuple):
    pairs: Int64s
    """(pairs, 3) The first item's code, the second's, and the window's index."""
    tests: int
    """Pairs and windows that could reach the floor in some order of the baskets."""


def screen_of(
    calendar: Calendar, frequent: Int32s, sales: Floats, windows: Int64s, min_gap: int, floor: int
) -> Screen:
    slots = np.arange(sales.shape[1])

    def share_within(ticks: int) -> Floats:
        """Two times, each uniform in its slot, differ by a triangular distribution."""
        beyond = np.clip(ticks / calendar.width - (slots - slots[:, None]), -1, 1)
        return np.asarray(0.5 + beyond - beyond * abs(beyond) / 2)

    after = np.array([share_within(ticks) - share_within(min_gap) + 1e-9 for ticks in windows])
    reach = np.ascontiguousarray(np.stack([after, after.transpose(0, 2, 1)], 1))
    return Screen(PairRules(calendar.rows, windows, min_gap, floor), frequent, sales, reach)


def shortlist_pairs(cohorts: Cohorts, screen: Screen, favoured: Bools, related: Int32s) -> Shortlist:
    """Pairs with a `favoured` item have a shortlist of their own. `related` pairs of codes are left out."""
    windows = len(screen.rules.windows)
    barred = np.concatenate([related, related[:, ::-1]]) @ np.array([len(favoured), 1])

    def best(pairs: Int64s, scores: Floats) -> tuple[Int64s, Floats]:
        chosen = _best(pairs, scores, 2 * pairs[:, 2] + (favoured[pairs[:, 0]] | favoured[pairs[:, 1]]))
        return pairs[chosen], scores[chosen]

    def score(counted: Pairs) -> tuple[Int64s, Floats, int]:
        pairs, scores = (
            np.empty((len(counted.rows) * windows, 3), np.int64),
            np.empty(len(counted.rows) * windows),
        )
        size = _score_pairs(screen, counted, np.empty(screen.reach.shape[:3]), pairs, scores)
        pairs, scores = pairs[:size], scores[:size]
        scores[np.isin(pairs[:, 0] * len(favoured) + pairs[:, 1], barred)] = 0
        return *best(pairs, scores), 2 * windows * len(counted.rows)

    pairs, scores, tests = np.empty((0, 3), np.int64), np.empty(0), 0
    for waves in count_pairs(cohorts, screen.rules, screen.sales[:-1].sum(1)):
        more_pairs, more_scores, more_tests = zip(*cohorts.resources.map(score, waves), strict=True)
        pairs, scores = best(np.concatenate([pairs, *more_pairs]), np.concatenate([scores, *more_scores]))
        tests += sum(more_tests)
    return Shortlist(pairs[np.lexsort(pairs.T[::-1])], tests)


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
def _score_pairs(screen: Screen, counted: Pairs, near: Floats, pairs: Int64s, scores: Floats) -> int:
    """Write the pairs and windows that reach the floor the likelier way round, and return how many there are."""
    size, known, floor = 0, -1, screen.rules.floor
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
                _sales_near(screen, row, near)
            ahead = behind = 1e-12
            for slot in range(near.shape[2]):
                ahead += near[window, 0, slot] * screen.sales[other, slot]
                behind += near[window, 1, slot] * screen.sales[other, slot]
            total, share = forward + backward, ahead / (ahead + behind)
            score = (forward - share * total) / np.sqrt(share * (1 - share) * total + 1)
            if (forward if score > 0 else backward) >= floor:
                first, second = (row, other) if score > 0 else (other, row)
                pairs[size, 0], pairs[size, 1] = screen.items[first], screen.items[second]
                pairs[size, 2], scores[size] = window, abs(score)
                size += 1
    return size


@lean_step
def _sales_near(screen: Screen, row: int, near: Floats) -> None:
    """For each window and slot, the row's sales that the slot follows, and precedes."""
    for window in range(len(near)):
        for way in range(2):
            sums = near[window, way]
            sums[:] = 0
            for slot in range(len(sums)):
                sold, chances = screen.sales[row, slot], screen.reach[window, way, slot]
                if sold:
                    for other in range(len(sums)):
                        sums[other] += sold * chances[other]

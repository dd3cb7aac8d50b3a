"""Score each trial in every customer's real history and shuffled ones, and add up."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seqmine.findings.batches import Cohort, Cohorts
from seqmine.findings.null_model.permutations import (
    Calendar,
    Deck,
    cell_of,
    deal,
    deck_for,
    draw_world,
    enter,
    lot_of,
    put_away,
)
from seqmine.kernels.arrays import Floats, Int32s, Int64s, starts_of
from seqmine.kernels.bits import NONE, bit, bit_count
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.first_occurrences import ZERO
from seqmine.matching.shuffled_histories import (
    FIRST_PINNED,
    FORMS,
    LAST_PINNED,
    PLAIN,
    REVERSED,
    Sheet,
    match_journey,
    match_pair,
    open_window,
    sheet_for,
)
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import CodedPatterns, patterns_of

Steps = tuple[tuple[int, ...], ...]
"""A pattern in item codes."""

_SEED = ZERO
"""The calendar is fitted on other seeds."""


class Trial(NamedTuple):
    steps: Steps
    window: int
    """An index into the windows."""


class Contrast(NamedTuple):
    """Each customer scores 1, -1 or 0 in each world. These are sums over customers, one for each trial."""

    up: Floats
    down: Floats
    """Customers who score 1, and -1, in the real world."""
    all_up: Floats
    all_down: Floats
    """The same, added over all worlds."""
    variance: Floats
    skew: Floats
    """The second and third central moments across the worlds, times the second and third power of their number."""


class Terms(NamedTuple):
    """What all trials have in common."""

    windows: Int64s
    """(windows) Ticks."""
    gaps: GapTicks
    calendar: Calendar
    worlds: int


class _Trials(NamedTuple):
    patterns: CodedPatterns
    numbers: Int32s
    """(item codes) The trials' items are numbered from 0; the rest have -1."""
    starts: Int64s
    """(windows, numbers + 1)"""
    by_first: Int64s
    """Those in window w that begin with the item numbered n are `by_first[starts[w, n]:starts[w, n + 1]]`."""


class _Room(NamedTuple):
    """For one customer at a time."""

    deck: Deck
    sheet: Sheet
    held: Int64s
    """(trials + 1) Those of which the customer has every item, window by window."""
    held_starts: Int64s
    """(windows + 1)"""


def contrast_trials(
    cohorts: Cohorts, trials: Sequence[Trial], terms: Terms, lots: tuple[float, float] = (0.0, 1.0)
) -> Floats:
    """(forms, fields of a `Contrast`, trials) Over the customers whose lot, from 0 to 1, is in this range.

    For each form, a match scores 1. But for `REVERSED`, the journey alone scores 1 and its reverse alone -1.
    """
    patterns = patterns_of([trial.steps for trial in trials])
    items, windows = np.unique(patterns.items), len(terms.windows)
    numbers = np.full(len(terms.calendar.rows), -1, np.int32)
    numbers[items] = np.arange(len(items))
    keys = np.array([window * (len(items) + 1) + numbers[steps[0][0]] for steps, window in trials])
    starts = starts_of(np.bincount(keys, minlength=windows * (len(items) + 1)))[:-1].reshape(windows, -1)
    coded = _Trials(patterns, numbers, starts, np.argsort(keys))

    def add(cohort: Cohort, totals: Floats) -> None:
        deck, most = deck_for(cohort, terms.calendar), cohort.most
        sheet = sheet_for(deck.rows, len(items), most.baskets, min(most.cells, len(items) * most.baskets))
        room = _Room(deck, sheet, np.empty(len(trials) + 1, np.int64), np.zeros(windows + 1, np.int64))
        _add_cohort(coded, terms, cohort, lots, room, totals)

    return cohorts.add_up(add, (len(trials), len(FORMS), len(Contrast._fields))).transpose(1, 2, 0)


@lean_kernel
def _add_cohort(
    trials: _Trials,
    terms: Terms,
    cohort: Cohort,
    lots: tuple[float, float],
    room: _Room,
    totals: Floats,
) -> None:
    deck, present = room.deck, room.sheet.present
    for customer in range(len(cohort.tested)):
        weight, lot = cohort.tested[customer], (lot_of(cohort, customer) >> np.uint64(11)) * 2.0**-53
        if not weight or not lots[0] <= lot < lots[1]:
            continue
        first, stop = cohort.basket_starts[customer], cohort.basket_starts[customer + 1]
        rows = ZERO
        for item in cohort.items[cohort.item_starts[first] : cohort.item_starts[stop]]:
            rows = enter(deck, item, rows, trials.numbers[np.uint32(item)] >= 0)
        if _list_held(trials, rows, room):
            cells = np.uint32(rows * (stop - first))
            present[:cells] = 0
            hand = deal(deck, cohort, customer, terms.calendar, rows, _SEED)
            for world in range(terms.worlds):
                if world:
                    draw_world(deck, hand, world, terms.worlds, terms.calendar)
                for purchase in range(hand.purchases):
                    # The items of no trial have the later rows, and all fall into one spare cell.
                    cell = cell_of(deck.cards[purchase], deck.places[purchase])
                    present[min(cell, cells)] |= bit(world)
            _add_trials(trials.patterns, terms, cohort.times[first:stop], (rows, weight), room, totals)
            rows = hand.rows
        put_away(deck, rows)


@lean_step
def _list_held(trials: _Trials, rows: int, room: _Room) -> int:
    patterns, deck, count = trials.patterns, room.deck, 0
    for window in range(len(trials.starts)):
        starts = trials.starts[window]
        for item in deck.items[:rows]:
            number = np.uint32(trials.numbers[np.uint32(item)])
            for at in range(np.uint64(starts[number]), np.uint64(starts[number + np.uint32(1)])):
                trial, missing = np.uint64(trials.by_first[at]), 0
                start = patterns.item_starts[np.uint64(patterns.basket_starts[trial])]
                stop = patterns.item_starts[np.uint64(patterns.basket_starts[trial + np.uint64(1)])]
                while start + 1 < stop:
                    start += 1
                    missing |= deck.rows[np.uint32(patterns.items[np.uint64(start)])]
                room.held[np.uint64(count)] = trial
                count += missing >= 0
        room.held_starts[window + 1] = count
    return count


@lean_step
def _add_trials(
    patterns: CodedPatterns,
    terms: Terms,
    times: Int64s,
    customer: tuple[int, int],
    room: _Room,
    totals: Floats,
) -> None:
    (rows, weight), (basket_starts, item_starts, items) = customer, patterns
    # The customers that one stands for share its worlds, and so the error in their mean.
    weights = float(weight), float(weight + weight * (weight - 1) // terms.worlds)
    for window in range(len(terms.windows)):
        held = room.held[room.held_starts[window] : room.held_starts[window + 1]]
        if not len(held):
            continue
        gaps = GapTicks(terms.gaps.min_gap, terms.windows[window], terms.gaps.max_span)
        open_window(room.sheet, rows, times, gaps)
        for trial in held:
            starts = item_starts[basket_starts[trial] : basket_starts[trial + 1] + 1]
            if starts[-1] - starts[0] == 2:
                matched = match_pair(room.sheet, items[starts[0]], items[starts[1]], len(times))
            else:
                matched = match_journey(room.sheet, (starts, items), times, gaps, terms.worlds)
            plain, reverse, first_pinned, last_pinned = matched
            sums = totals[np.uint64(trial)]
            _add_scores(sums[PLAIN], plain, NONE, terms.worlds, weights)
            _add_scores(sums[REVERSED], plain & ~reverse, reverse & ~plain, terms.worlds, weights)
            _add_scores(sums[FIRST_PINNED], first_pinned, NONE, terms.worlds, weights)
            _add_scores(sums[LAST_PINNED], last_pinned, NONE, terms.worlds, weights)


@lean_step
def _add_scores(totals: Floats, up: Any, down: Any, worlds: int, weights: tuple[float, float]) -> None:
    """Add to the fields of a `Contrast`. The second weight is for the variance."""
    ups, downs, weight = bit_count(up), bit_count(down), weights[0]
    mean, square = ups - downs, ups + downs
    totals[0] += weight * np.int64(up & bit(0))
    totals[1] += weight * np.int64(down & bit(0))
    totals[2] += weight * ups
    totals[3] += weight * downs
    totals[4] += weights[1] * (square * worlds - mean * mean)
    totals[5] += weight * mean * (worlds * worlds - 3 * square * worlds + 2 * mean * mean)

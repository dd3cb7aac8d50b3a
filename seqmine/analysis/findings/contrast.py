"""Match journeys, and their reverses, in all of a customer's worlds at once: one bit is one world."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from seqmine.analysis.findings.cohorts import Cohort, Cohorts
from seqmine.analysis.findings.reach import Reach, plan_reach, reach_for, spread
from seqmine.analysis.findings.worlds import (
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
from seqmine.arrays import Bools, Floats, Int32s, Int64s, Words, starts_of
from seqmine.bits import ALL, NONE, bit, bit_count
from seqmine.compiled import lean_kernel, lean_step
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import CodedPatterns, patterns_of

Steps = tuple[tuple[int, ...], ...]
"""A pattern in item codes."""

_SEED = 0
"""The calendar is fitted on other seeds."""

FORMS = PLAIN, REVERSED, FIRST_PINNED, LAST_PINNED = 0, 1, 2, 3
"""How a journey is matched. A pinned step stays in every world where it really was."""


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


class _Table(NamedTuple):
    """Room for one customer in all worlds. A cell is one of the trials' items in one basket."""

    held: Int64s
    """(trials) Those of which the customer has every item, window by window."""
    held_starts: Int64s
    """(windows + 1)"""
    present: Words
    """(cells + 1) The worlds in which the basket has the item."""
    follows: Words
    """(cells) The worlds in which the basket is in the current window after the item."""
    known: Bools
    """(rows) Whether `follows` is filled."""
    ends: Words
    """(2, baskets)"""


def contrast_trials(
    cohorts: Cohorts, trials: Sequence[Trial], terms: Terms, lots: tuple[float, float] = (0, 1)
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
        deck, baskets = (
            deck_for(cohort, terms.calendar),
            np.diff(cohort.basket_starts)[cohort.tested > 0].max(initial=0),
        )
        cells = min(len(deck.held), len(items) * baskets)
        table = _Table(
            np.empty(len(trials) + 1, np.int64),
            np.zeros(windows + 1, np.int64),
            np.empty(cells + 1, np.uint64),
            np.empty(cells, np.uint64),
            np.empty(len(items), np.bool_),
            np.empty((2, baskets), np.uint64),
        )
        _add_cohort(
            coded, terms, cohort, (float(lots[0]), float(lots[1])), (deck, table, reach_for(baskets)), totals
        )

    return cohorts.add_up(add, (len(trials), len(FORMS), len(Contrast._fields))).transpose(1, 2, 0)


@lean_kernel
def _add_cohort(
    trials: _Trials,
    terms: Terms,
    cohort: Cohort,
    lots: tuple[float, float],
    room: tuple[Deck, _Table, Reach],
    totals: Floats,
) -> None:
    deck, table, _ = room
    for customer in range(len(cohort.tested)):
        weight, lot = cohort.tested[customer], (lot_of(cohort, customer) >> np.uint64(11)) * 2.0**-53
        if not weight or not lots[0] <= lot < lots[1]:
            continue
        first, stop = cohort.basket_starts[customer], cohort.basket_starts[customer + 1]
        rows = 0
        for item in cohort.items[cohort.item_starts[first] : cohort.item_starts[stop]]:
            rows = enter(deck, item, rows, trials.numbers[np.uint32(item)] >= 0)
        if _list_held(trials, deck, rows, table):
            cells = np.uint32(rows * (stop - first))
            table.present[:cells] = 0
            hand = deal(deck, cohort, customer, terms.calendar, rows, _SEED)
            for world in range(terms.worlds):
                if world:
                    draw_world(deck, hand, world, terms.worlds, terms.calendar)
                for purchase in range(hand.purchases):
                    # The items of no trial have the later rows, and all fall into one spare cell.
                    cell = cell_of(deck.cards[purchase], deck.places[purchase])
                    table.present[min(cell, cells)] |= bit(world)
            _add_trials(trials.patterns, terms, cohort.times[first:stop], (rows, weight), room, totals)
            rows = hand.rows
        put_away(deck, rows)


@lean_step
def _list_held(trials: _Trials, deck: Deck, rows: int, table: _Table) -> int:
    patterns, count = trials.patterns, 0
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
                table.held[np.uint64(count)] = trial
                count += missing >= 0
        table.held_starts[window + 1] = count
    return count


@lean_step
def _add_trials(
    patterns: CodedPatterns,
    terms: Terms,
    times: Int64s,
    customer: tuple[int, int],
    room: tuple[Deck, _Table, Reach],
    totals: Floats,
) -> None:
    (deck, table, reach), (rows, weight) = room, customer
    # The customers that one stands for share its worlds, and so the error in their mean.
    weights = float(weight), float(weight + weight * (weight - 1) // terms.worlds)
    for window in range(len(terms.windows)):
        held = table.held[table.held_starts[window] : table.held_starts[window + 1]]
        if not len(held):
            continue
        gaps = GapTicks(terms.gaps.min_gap, terms.windows[window], terms.gaps.max_span)
        plan_reach(reach, times, gaps)
        table.known[:rows] = False
        for trial in held:
            starts = patterns.item_starts[
                patterns.basket_starts[trial] : patterns.basket_starts[trial + 1] + 1
            ]
            if starts[-1] - starts[0] == 2:
                first, second = deck.rows[patterns.items[starts[0]]], deck.rows[patterns.items[starts[1]]]
                matched = _match_pair(first, second, len(times), table, reach)
            else:
                matched = _match_journey((starts, patterns.items), times, gaps, room)
            plain, reverse, first_pinned, last_pinned = matched
            sums = totals[np.uint64(trial)]
            _add_scores(sums[PLAIN], plain, NONE, terms.worlds, weights)
            _add_scores(sums[REVERSED], plain & ~reverse, reverse & ~plain, terms.worlds, weights)
            _add_scores(sums[FIRST_PINNED], first_pinned, NONE, terms.worlds, weights)
            _add_scores(sums[LAST_PINNED], last_pinned, NONE, terms.worlds, weights)


@lean_step
def _match_pair(first: int, second: int, baskets: int, table: _Table, reach: Reach) -> Any:
    """The worlds in which the customer has each form. Pairs share what follows each item."""
    for row in (first, second):
        if not table.known[row]:
            table.known[row] = True
            spread(reach, table.present[row * baskets :][:baskets], table.follows[row * baskets :])
    has_first, after_first = table.present[first * baskets :], table.follows[first * baskets :]
    has_second, after_second = table.present[second * baskets :], table.follows[second * baskets :]
    plain = reverse = first_pinned = last_pinned = NONE
    for basket in range(np.uint64(baskets)):
        plain |= after_first[basket] & has_second[basket]
        reverse |= after_second[basket] & has_first[basket]
        first_pinned |= _pinned(after_first[basket]) & has_second[basket]
        last_pinned |= after_first[basket] & _pinned(has_second[basket])
    return plain, reverse, first_pinned, last_pinned


@lean_step
def _match_journey(
    steps: tuple[Int64s, Int32s], times: Int64s, gaps: GapTicks, room: tuple[Deck, _Table, Reach]
) -> Any:
    """Like `_match_pair`, for any steps. A span that binds is met by trying each start in turn."""
    (deck, table, reach), (starts, items), length = room, steps, len(steps[0]) - 1
    spanned = length > 2 and times[-1] - times[0] > gaps.max_span
    plain = reverse = first_pinned = last_pinned = NONE
    stop = 0 if spanned else len(times)
    for start in range(len(times) if spanned else 1):
        if spanned:
            while stop < len(times) and times[stop] - times[start] <= gaps.max_span:
                stop += 1
            plan_reach(reach, times[start:stop], gaps)
        ends, real_ends = table.ends[0, : stop - start], table.ends[1, : stop - start]
        for form in (PLAIN, REVERSED, FIRST_PINNED):
            ends[:] = ALL
            for place in range(length):
                if place:
                    spread(reach, ends, ends)
                if form == PLAIN and place == length - 1:
                    for basket in range(len(ends)):
                        real_ends[basket] = ends[basket]
                step = length - 1 - place if form == REVERSED else place
                for item in items[starts[step] : starts[step + 1]]:
                    has = table.present[deck.rows[item] * len(times) + start :]
                    _narrow(ends, has, form == FIRST_PINNED and place == 0)
                    if form == PLAIN and place == length - 1:
                        _narrow(real_ends, has, True)
            if form == PLAIN:
                plain, last_pinned = plain | _union(ends), last_pinned | _union(real_ends)
            elif form == REVERSED:
                reverse |= _union(ends)
            else:
                first_pinned |= _union(ends)
    if spanned:
        plan_reach(reach, times, gaps)
    return plain, reverse, first_pinned, last_pinned


@lean_step
def _narrow(ends: Words, has: Words, pinned: bool) -> None:
    for basket in range(len(ends)):
        ends[basket] &= _pinned(has[basket]) if pinned else has[basket]


@lean_step
def _union(words: Words) -> Any:
    union = NONE
    for at in range(len(words)):
        union |= words[at]
    return union


@lean_step
def _pinned(worlds: Any) -> Any:
    """Every world as the real one."""
    return -(worlds & bit(0))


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

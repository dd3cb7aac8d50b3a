"""Match journeys, and their reverses, in all of a customer's worlds at once: one bit is one world."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.analysis.findings.index import Index, Indexes
from seqmine.analysis.findings.worlds import Calendar, draw_worlds
from seqmine.arrays import Floats, Int32s, Int64s, Words, starts_of
from seqmine.bits import ALL, NONE, bit, bit_count
from seqmine.compiled import kernel, lean_step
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


class _Trials(NamedTuple):
    patterns: CodedPatterns
    windows: Int64s
    """(trials) Ticks."""
    item_starts: Int64s
    by_item: Int64s
    """The trials that begin with item i are `by_item[item_starts[i]:item_starts[i + 1]]`."""
    gaps: GapTicks


def contrast_trials(
    indexes: Indexes,
    trials: Sequence[Trial],
    windows: Int64s,
    gaps: GapTicks,
    calendar: Calendar,
    worlds: int,
) -> list[Contrast]:
    """For each form, a match scores 1. But for `REVERSED`, the journey alone scores 1 and its reverse alone -1."""
    firsts = np.array([trial.steps[0][0] for trial in trials], np.int64)
    coded = _Trials(
        patterns_of([trial.steps for trial in trials]),
        windows[[trial.window for trial in trials]],
        starts_of(np.bincount(firsts, minlength=len(calendar.rows))),
        np.argsort(firsts),
        gaps,
    )
    shape = len(trials), len(FORMS), len(Contrast._fields)
    totals = indexes.add_up(partial(_add_customers, coded, calendar, worlds, _SEED), shape)
    return [Contrast(*totals[:, form].T) for form in FORMS]


@kernel
def _add_customers(
    trials: _Trials,
    calendar: Calendar,
    worlds: int,
    seed: int,
    index: Index,
    start: int,
    stop: int,
    totals: Floats,
) -> None:
    rows = np.full(len(calendar.rows), -1, np.int32)
    held, matched = np.empty(len(trials.windows), np.int64), np.empty(len(FORMS), np.uint64)
    for customer in range(start, stop):
        weight, items = (
            index.tested[customer],
            index.run_items[index.run_starts[customer] : index.run_starts[customer + 1]],
        )
        for row in range(len(items)):
            rows[items[row]] = row
        count = _trials_held(trials, items, rows, held) if weight else 0
        if count:
            present = draw_worlds(index, customer, calendar, worlds, seed).present
            times = index.times[index.basket_starts[customer] : index.basket_starts[customer + 1]]
            scratch = np.empty((3, len(times)), np.uint64)
            for trial in held[:count]:
                for form in range(len(matched)):
                    matched[form] = _match(trials, trial, form, present, rows, times, scratch)
                for form in range(len(matched)):
                    up, down = matched[form], NONE
                    if form == REVERSED:
                        up, down = matched[PLAIN] & ~up, up & ~matched[PLAIN]
                    _add_scores(totals[trial, form], up, down, worlds, weight)
        for item in items:
            rows[item] = -1


@lean_step
def _trials_held(trials: _Trials, items: Int32s, rows: Int32s, held: Int64s) -> int:
    """List the trials of which the customer has every item, and return their number."""
    patterns, count = trials.patterns, 0
    for item in items:
        for trial in trials.by_item[trials.item_starts[item] : trials.item_starts[item + 1]]:
            entry = patterns.item_starts[patterns.basket_starts[trial]] + 1
            stop = patterns.item_starts[patterns.basket_starts[trial + 1]]
            while entry < stop and rows[patterns.items[entry]] >= 0:
                entry += 1
            held[count] = trial
            count += entry == stop
    return count


@lean_step
def _match(
    trials: _Trials, trial: int, form: int, present: Words, rows: Int32s, times: Int64s, scratch: Words
) -> Any:
    """The worlds in which the customer has this form of the journey."""
    patterns, gaps, window = trials.patterns, trials.gaps, trials.windows[trial]
    first, last = patterns.basket_starts[trial], patterns.basket_starts[trial + 1] - 1
    ends, reached, folded = scratch[0], scratch[1], scratch[2]
    # A span that binds is met by trying each start in turn, within the span from there.
    spanned = last - first > 1 and times[-1] - times[0] > gaps.max_span
    matched, stop = NONE, 0 if spanned else len(times)
    for start in range(len(times) if spanned else 1):
        while stop < len(times) and times[stop] - times[start] <= gaps.max_span:
            stop += 1
        for step in range(last - first + 1):
            if step == 0:
                for basket in range(start, stop):
                    reached[basket] = ALL
            else:
                _reach(ends[start:stop], times[start:stop], gaps.min_gap, window, reached[start:stop], folded)
            basket_of_pattern = last - step if form == REVERSED else first + step
            pinned = form == (FIRST_PINNED if step == 0 else LAST_PINNED if first + step == last else -1)
            for entry in range(
                patterns.item_starts[basket_of_pattern], patterns.item_starts[basket_of_pattern + 1]
            ):
                holders = present[rows[patterns.items[entry]]]
                for at in range(np.uint64(start), np.uint64(stop)):
                    reached[at] &= -(holders[at] & bit(0)) if pinned else holders[at]
            ends, reached = reached, ends
        for at in range(np.uint64(start), np.uint64(stop)):
            matched |= ends[at]
    return matched


@lean_step
def _reach(ends: Words, times: Int64s, min_gap: int, window: int, reached: Words, folded: Words) -> None:
    """For each basket, the worlds with an end from `min_gap` to `window` before it.

    The union over that sliding range has two parts: `folded[i]` covers i up to `split`, and `recent` the rest.
    """
    one, least = np.uint64(1), max(min_gap, 1)
    low = high = split = recent = NONE
    for basket in range(np.uint64(len(times))):
        while times[basket] - times[high] >= least:
            recent |= ends[high]
            high += one
        while times[basket] - times[low] > window:
            low += one
        if low > split:
            split, recent, union = high, NONE, NONE
            for back in range(np.int64(high) - 1, np.int64(low) - 1, -1):
                union |= ends[np.uint64(back)]
                folded[np.uint64(back)] = union
        reached[basket] = recent | folded[low] if low < split else recent


@lean_step
def _add_scores(totals: Floats, up: Any, down: Any, worlds: int, weight: int) -> None:
    """Add to the fields of a `Contrast`."""
    ups, downs = bit_count(up), bit_count(down)
    mean, square = ups - downs, ups + downs
    totals[0] += weight * np.int64(up & bit(0))
    totals[1] += weight * np.int64(down & bit(0))
    totals[2] += weight * ups
    totals[3] += weight * downs
    # The customers that one stands for share its worlds, and so the error in their mean.
    totals[4] += float(weight + weight * (weight - 1) // worlds) * (square * worlds - mean * mean)
    totals[5] += float(weight) * (mean * worlds * worlds - 3 * square * mean * worlds + 2 * mean**3)

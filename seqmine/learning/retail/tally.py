"""Following each customer period by period, and counting the moves between states.

A state is a stage and a recency. The stage is the step that the customer's most lately advanced journey
awaits, as an index into the journeys' baskets; no first step is awaited, so 0 stands for no journey.
"""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.sequences.model import Histories, Sequences
from seqmine.sequences.patterns import CodedPatterns

RECENCIES = (0, 1, 2, 4, 8)
"""The fewest periods without a basket in each class of recency."""
LAPSE = RECENCIES[-1]
"""A journey that has not advanced for this many periods is given up."""
MONEY = 10_000
"""Spend is summed in whole parts of a unit, so that the order of the sums doesn't matter."""
_DORMANT = len(RECENCIES) - 1
_CUSTOMERS_A_CALL = 100_000


class Calendar(NamedTuple):
    """Period `p` begins at tick `origin + p * length`. The last ends with the data."""

    origin: int
    length: int
    periods: int
    first_late: int
    """This period and those after it are for checking the fit."""


class Tally(NamedTuple):
    moves: Int64s
    """(2, states, states, 2) Customer-periods by: late or not, state, next state, took the step or not."""
    spend: Int64s
    """Like `moves`: all that was spent in those periods. Without values, an item counts as one unit."""
    step_spend: Int64s
    """(2, states) What was spent on the awaited step itself."""
    final: Int64s
    """(states) Customers at the end of the data."""


class _Progress(NamedTuple):
    done: Int64s
    """(journeys) Steps taken."""
    advanced: Int64s
    """(journeys) The period of the last."""


def tally_moves(sequences: Sequences, journeys: CodedPatterns, calendar: Calendar) -> Tally:
    states, count = (len(journeys.item_starts) - 1) * len(RECENCIES), len(journeys.basket_starts) - 1
    shapes = (2, states, states, 2), (2, states, states, 2), (2, states), (states,)
    tally = Tally(*(np.zeros(shape, np.int64) for shape in shapes))
    progress = _Progress(np.zeros(count, np.int64), np.zeros(count, np.int64))
    for shard in sequences.shards():
        histories, customers = shard.histories, len(shard.histories.weights)
        values = np.ones(len(histories.items)) if shard.values is None else np.nan_to_num(shard.values)
        amounts = np.rint(values * MONEY).astype(np.int64)
        for first in range(0, customers, _CUSTOMERS_A_CALL):
            stop = min(first + _CUSTOMERS_A_CALL, customers)
            _follow(histories, amounts, journeys, calendar, first, stop, progress, tally)
    return tally


@lean_kernel
def _follow(
    histories: Histories,
    amounts: Int64s,
    journeys: CodedPatterns,
    calendar: Calendar,
    first: int,
    stop: int,
    progress: _Progress,
    tally: Tally,
) -> None:
    for customer in range(first, stop):
        basket, end = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        weight, period = histories.weights[customer], _period_of(histories, basket, calendar)
        for journey in range(len(progress.done)):
            progress.done[journey] = 0
        state, last_active = -1, period  # Nothing is known of a customer before the first basket.
        while period < calendar.periods:
            stage, spent, took, step_spent = max(state, 0) // len(RECENCIES), 0, 0, 0
            while basket < end and _period_of(histories, basket, calendar) == period:
                for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
                    spent += amounts[entry]
                if stage and not took:
                    took, step_spent = _find_step(histories, amounts, basket, journeys, stage)
                _advance(histories, amounts, basket, journeys, progress, period)
                basket, last_active = basket + 1, period
            next_state = _stage(journeys, progress, period) * len(RECENCIES) + _recency(period - last_active)
            is_late, alike = int(period >= calendar.first_late), 1
            if state == next_state == _DORMANT:
                wakes = _period_of(histories, basket, calendar) if basket < end else calendar.periods
                alike = (wakes if is_late else min(wakes, calendar.first_late)) - period
            if state >= 0:
                tally.moves[is_late, state, next_state, took] += weight * alike
                tally.spend[is_late, state, next_state, took] += weight * spent
                tally.step_spend[is_late, state] += weight * step_spent
            state, period = next_state, period + alike
        tally.final[state] += weight


@lean_step
def _advance(
    histories: Histories,
    amounts: Int64s,
    basket: int,
    journeys: CodedPatterns,
    progress: _Progress,
    period: int,
) -> None:
    """The basket that completes a journey may begin it again, and a first step taken again renews it."""
    for journey in range(len(progress.done)):
        first, done = journeys.basket_starts[journey], progress.done[journey]
        if period - progress.advanced[journey] > LAPSE:
            done = 0
        if done and _find_step(histories, amounts, basket, journeys, first + done)[0]:
            done = (done + 1) % (journeys.basket_starts[journey + 1] - first)
            progress.advanced[journey] = period
        if done <= 1 and _find_step(histories, amounts, basket, journeys, first)[0]:
            done, progress.advanced[journey] = 1, period
        progress.done[journey] = done


@lean_step
def _find_step(
    histories: Histories, amounts: Int64s, basket: int, journeys: CodedPatterns, step: int
) -> tuple[int, int]:
    """1 and what was spent on the step's items, if the basket has them all."""
    wanted, spent = journeys.item_starts[step], 0
    for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
        if histories.items[entry] == journeys.items[wanted]:
            wanted, spent = wanted + 1, spent + amounts[entry]
            if wanted == journeys.item_starts[step + 1]:
                return 1, spent
    return 0, 0


@lean_step
def _stage(journeys: CodedPatterns, progress: _Progress, period: int) -> int:
    """Of journeys that advanced in the same period, the one listed first leads."""
    stage, latest = 0, period - LAPSE
    for journey in range(len(progress.done)):
        if progress.done[journey] and progress.advanced[journey] > latest:
            stage, latest = (
                journeys.basket_starts[journey] + progress.done[journey],
                progress.advanced[journey],
            )
    return stage


@lean_step
def _recency(idle: int) -> int:
    recency = -1
    for least in RECENCIES:
        recency += idle >= least
    return recency


@lean_step
def _period_of(histories: Histories, basket: int, calendar: Calendar) -> int:
    return int((histories.times[basket] - calendar.origin) // calendar.length)

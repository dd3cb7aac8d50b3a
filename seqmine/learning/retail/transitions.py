"""Following each customer period by period, and counting the moves between states.

A state is a stage and a recency. The stage is the step that the customer's most lately advanced journey
awaits, as an index into the journeys' baskets; no first step is awaited, so 0 stands for no journey.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks, Histories, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns
from seqmine.sequences.sharding import sum_shards

RECENCIES = (0, 1, 2, 4, 8)
"""The fewest periods without a basket in each class of recency."""
LAPSE = RECENCIES[-1]
"""A journey that has not advanced for this many periods is given up."""
MONEY = 10_000
"""Spend is summed in whole parts of a unit, so that the order of the sums doesn't matter."""
_DORMANT = len(RECENCIES) - 1
_CUSTOMERS_A_CALL = 100_000


class Periods(NamedTuple):
    """Period `p` begins at tick `origin + p * length`. The last ends with the data."""

    origin: int
    length: int
    periods: int
    first_late: int
    """This period and those after it are for checking the fit."""


class TransitionCounts(NamedTuple):
    moves: Int64s
    """(2, states, states, 2) Customer-periods by: late or not, state, next state, took the step or not."""
    spend: Int64s
    """Like `moves`: all that was spent in those periods. Without values, an item counts as one unit."""
    step_spend: Int64s
    """(2, states) What was spent on the awaited step itself."""
    final: Int64s
    """(states) Customers at the end of the data."""


class _JourneyProgress(NamedTuple):
    done: Int64s
    """(journeys) Steps taken."""
    advanced: Int64s
    """(journeys) The period of the last."""
    first_basket: Int64s
    last_basket: Int64s
    """(journeys) Where the first step and the last were taken."""


def count_transitions(
    sequences: Sequences, journeys: CodedPatterns, gaps: GapTicks, grid: Periods, workers: Workers
) -> TransitionCounts:
    return sum_shards(partial(_count_shard, journeys, gaps, grid), sequences, workers)


def _count_shard(
    journeys: CodedPatterns, gaps: GapTicks, grid: Periods, shard: Shard, resources: Resources
) -> TransitionCounts:
    states, count = (len(journeys.item_starts) - 1) * len(RECENCIES), len(journeys.basket_starts) - 1
    counted = TransitionCounts(
        moves=np.zeros((2, states, states, 2), np.int64),
        spend=np.zeros((2, states, states, 2), np.int64),
        step_spend=np.zeros((2, states), np.int64),
        final=np.zeros(states, np.int64),
    )
    progress = _JourneyProgress(*np.zeros((len(_JourneyProgress._fields), count), np.int64))
    histories, customers = shard.histories, len(shard.histories.weights)
    values = np.ones(len(histories.items)) if shard.values is None else np.nan_to_num(shard.values)
    amounts = np.rint(values * MONEY).astype(np.int64)
    for first in range(0, customers, _CUSTOMERS_A_CALL):
        stop = min(first + _CUSTOMERS_A_CALL, customers)
        _follow(histories, amounts, journeys, gaps, grid, first, stop, progress, counted)
    return counted


@lean_kernel
def _follow(
    histories: Histories,
    amounts: Int64s,
    journeys: CodedPatterns,
    gaps: GapTicks,
    grid: Periods,
    first: int,
    stop: int,
    progress: _JourneyProgress,
    counted: TransitionCounts,
) -> None:
    for customer in range(first, stop):
        basket, end = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        weight, period = histories.weights[customer], _period_of(histories, basket, grid)
        for journey in range(len(progress.done)):
            progress.done[journey] = 0
        state, last_active = -1, period  # Nothing is known of a customer before the first basket.
        while period < grid.periods:
            stage, spent, took, step_spent = max(state, 0) // len(RECENCIES), 0, 0, 0
            while basket < end and _period_of(histories, basket, grid) == period:
                for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
                    spent += amounts[entry]
                if _advance(histories, basket, journeys, gaps, progress, period, stage) and not took:
                    took, step_spent = 1, _step_spend(histories, amounts, basket, journeys, stage)
                basket, last_active = basket + 1, period
            next_state = _stage(journeys, progress, period) * len(RECENCIES) + _recency(period - last_active)
            is_late, alike = int(period >= grid.first_late), 1
            if state == next_state == _DORMANT:
                wakes = _period_of(histories, basket, grid) if basket < end else grid.periods
                alike = (wakes if is_late else min(wakes, grid.first_late)) - period
            if state >= 0:
                counted.moves[is_late, state, next_state, took] += weight * alike
                counted.spend[is_late, state, next_state, took] += weight * spent
                counted.step_spend[is_late, state] += weight * step_spent
            state, period = next_state, period + alike
        counted.final[state] += weight


@lean_step
def _advance(
    histories: Histories,
    basket: int,
    journeys: CodedPatterns,
    gaps: GapTicks,
    progress: _JourneyProgress,
    period: int,
    stage: int,
) -> bool:
    """Take the basket into each journey, and say whether it is the step that `stage` awaits.

    The basket that completes a journey may begin it again, and a first step taken again renews it.
    """
    times, is_awaited = histories.times, False
    for journey in range(len(progress.done)):
        first, done, last = (
            journeys.basket_starts[journey],
            progress.done[journey],
            progress.last_basket[journey],
        )
        if done and (
            period - progress.advanced[journey] > LAPSE
            or is_too_late(times, last, basket, gaps)
            or is_past_span(times, progress.first_basket[journey], basket, gaps)
        ):
            done = 0
        if (
            done
            and not is_too_soon(times, last, basket, gaps)
            and _has_step(histories, basket, journeys, first + done)
        ):
            is_awaited |= first + done == stage
            done = (done + 1) % (journeys.basket_starts[journey + 1] - first)
            progress.advanced[journey], progress.last_basket[journey] = period, basket
        if done <= 1 and _has_step(histories, basket, journeys, first):
            done, progress.advanced[journey] = 1, period
            progress.first_basket[journey] = progress.last_basket[journey] = basket
        progress.done[journey] = done
    return is_awaited


@lean_step
def _has_step(histories: Histories, basket: int, journeys: CodedPatterns, step: int) -> bool:
    wanted, stop = journeys.item_starts[step], journeys.item_starts[step + 1]
    for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
        wanted += histories.items[entry] == journeys.items[wanted]
        if wanted == stop:
            return True
    return False


@lean_step
def _step_spend(
    histories: Histories, amounts: Int64s, basket: int, journeys: CodedPatterns, step: int
) -> int:
    spent = 0
    for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
        for item in journeys.items[journeys.item_starts[step] : journeys.item_starts[step + 1]]:
            spent += amounts[entry] * (histories.items[entry] == item)
    return spent


@lean_step
def _stage(journeys: CodedPatterns, progress: _JourneyProgress, period: int) -> int:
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
def _period_of(histories: Histories, basket: int, grid: Periods) -> int:
    return int((histories.times[basket] - grid.origin) // grid.length)

"""Matching one pattern as a person writes it, with `|` and `not`, in every history.

`a > not b > c` has no b between that a and that c, and `not b > a` none before that a. `a > not b` has none after
that a, within the maximum gap. A stage is a step with the `not` steps before it, or the `not` steps at the end.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bools, Int64s
from seqmine.kernels.compiling import kernel, lean_step
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import UNBOUNDED, GapTicks, Histories
from seqmine.sequences.notation import PatternStep


class StageProgress(NamedTuple):
    """Each customer's occurrence of the longest beginning of a pattern that they have.

    Of the whole pattern, that is the first to be completed; of less, the latest. Earlier steps are as late as can be.
    """

    stages: Int64s
    """(customers) How many they got through; 0 for those who never began."""
    baskets: Int64s
    """(customers, steps without `not`) The basket of each step that they took."""
    in_time: Bools
    """(customers) Whether the constraints would still let their next step come at the time asked about."""


def stages_of(steps: Sequence[PatternStep]) -> list[list[PatternStep]]:
    stages: list[list[PatternStep]] = [[]]
    for step in steps:
        stages[-1].append(step)
        stages += [] if step.negated else [[]]
    return [stage for stage in stages if stage]


def entries_with(histories: Histories, codes: Sequence[int]) -> Bools:
    """(entries) Whether each is one of these items."""
    found = np.zeros(len(histories.items), np.bool_)
    for code in codes:
        found |= histories.items == code
    return found


def baskets_with(histories: Histories, step: PatternStep) -> Bools:
    """(baskets) Whether each has the step's items. Its `not` is left to the caller."""
    found = np.ones(len(histories.times), np.bool_)
    for choice in step.choices:
        chosen = np.zeros_like(found)
        chosen[
            np.searchsorted(histories.item_starts, np.flatnonzero(entries_with(histories, choice)), "right")
            - 1
        ] = True
        found &= chosen
    return found


def trace_stages(
    histories: Histories, steps: Sequence[PatternStep], gaps: GapTicks, now: int
) -> StageProgress:
    stages, customers = stages_of(steps), len(histories.weights)
    wanted = np.array([baskets_with(histories, step) for step in steps if not step.negated])
    barred = np.zeros((len(stages), len(histories.times)), np.bool_)
    for row, stage in zip(barred, stages, strict=True):
        for step in stage:
            if step.negated:
                row |= baskets_with(histories, step)
    progress = StageProgress(
        stages=np.zeros(customers, np.int64),
        baskets=np.zeros((customers, len(wanted)), np.int64),
        in_time=np.zeros(customers, np.bool_),
    )
    _trace(histories, wanted, barred, gaps, gaps._replace(max_skip=UNBOUNDED), now, progress)
    return progress


@kernel
def _trace(
    histories: Histories,
    wanted: Bools,
    barred: Bools,
    gaps: GapTicks,
    final_gaps: GapTicks,
    now: int,
    progress: StageProgress,
) -> None:
    steps, longest = len(wanted), np.diff(histories.basket_starts).max()
    # For each basket, the first and the previous basket of the latest occurrence that ends there, or -1.
    firsts, previous = np.empty((steps, longest), np.int64), np.empty((steps, longest), np.int64)
    until_now = np.empty(longest + 1, np.int64)
    for customer in range(len(histories.weights)):
        start, stop = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        times, size, done, end = histories.times[start:stop], stop - start, 0, -1
        while done < steps:
            earliest, latest = _extend(
                times, wanted[done, start:stop], barred[done, start:stop], done, gaps, firsts, previous
            )
            if latest < 0:
                break
            done += 1
            end = earliest if done == len(barred) else latest
        if done == steps < len(barred):
            clear = _first_clear_end(times, firsts[steps - 1], barred[steps, start:stop], final_gaps)
            if clear >= 0:
                done, end = done + 1, clear
        elif 0 < done < steps:
            until_now[:size], until_now[size] = times, now
            progress.in_time[customer] = not (
                is_too_late(until_now, end, size, gaps)
                or is_past_span(until_now, firsts[done - 1, end], size, gaps)
                or barred[done, start + end + 1 : stop].any()
            )
        progress.stages[customer] = done
        for step in range(min(done, steps) - 1, -1, -1):
            progress.baskets[customer, step], end = start + end, previous[step, end]


@lean_step
def _extend(
    times: Int64s, wanted: Bools, barred: Bools, step: int, gaps: GapTicks, firsts: Int64s, previous: Int64s
) -> tuple[int, int]:
    """Fill the step's rows, and give the earliest and latest basket at which it can be taken, or -1.

    The latest end that may come before a basket also has the latest start, so it is the only one worth testing.
    """
    earliest = latest = before = last_barred = -1
    passed = 0
    for basket in range(len(times)):
        while step and not is_too_soon(times, passed, basket, gaps):
            before = passed if firsts[step - 1, passed] >= 0 else before
            passed += 1
        fits = wanted[basket] and last_barred <= before
        if step and fits:
            fits = before >= 0 and not (
                is_too_late(times, before, basket, gaps)
                or is_past_span(times, firsts[step - 1, before], basket, gaps)
            )
        firsts[step, basket] = (firsts[step - 1, before] if step else basket) if fits else -1
        previous[step, basket] = before
        if fits:
            earliest, latest = basket if earliest < 0 else earliest, basket
        last_barred = basket if barred[basket] else last_barred
    return earliest, latest


@lean_step
def _first_clear_end(times: Int64s, firsts: Int64s, barred: Bools, gaps: GapTicks) -> int:
    """The first end of an occurrence that no barred basket follows in time, or -1."""
    found = next_barred = -1
    for basket in range(len(times) - 1, -1, -1):
        if firsts[basket] >= 0 and (next_barred < 0 or is_too_late(times, basket, next_barred, gaps)):
            found = basket
        next_barred = basket if barred[basket] else next_barred
    return found

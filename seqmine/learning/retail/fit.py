"""What the transactions say, before any assumption: how customers move between states, and what they spend."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import PATTERN, Array, from_arrow, to_arrow, to_column
from seqmine.learning.retail.transitions import MONEY, RECENCIES, Periods, TransitionCounts, count_transitions
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.patterns import code_patterns
from seqmine.sequences.sharding import sum_shards
from seqmine.text.tables import pattern_text
from seqmine.text.words import duration_in_words, time_in_words

Pattern = list[list[str]]

_LONGEST_JOURNEY = 5
_CANDIDATES = 2000
_USUAL_PERIODS = (28 * 86400, 7 * 86400, 86400, 3600, 60)
_FEWEST_PERIODS, _ENOUGH_PERIODS = 4, 24
_LATE_SHARE = 0.25


class State(BaseModel):
    progress: str
    """The steps taken, or nothing outside a journey."""
    step: str
    """The step awaited."""
    recency: int
    """An index into `RECENCIES`."""
    customers: int
    """At the end of the data."""
    step_spend: float
    """The mean spend on the step, when it is taken."""
    moves: list[tuple[int, bool, int, float]]
    """The next state, whether the step was taken, how often, and the mean spend of such a period."""


class Check(BaseModel):
    """A rate for each customer and period, predicted from the earlier periods for the later ones."""

    measure: str
    predicted: float
    actual: float
    error: float
    """The mean distance between the two, state by state."""
    error_without_states: float
    """The same, were one rate predicted for everybody."""


class Fit(BaseModel):
    states: list[State]
    journeys: list[str]
    period: str
    periods: int
    checked_from: str
    checks: list[Check]
    has_dates: bool
    has_values: bool
    basket_spend: float


def fit_customers(
    sequences: Sequences,
    patterns: pa.Table,
    gaps: GapTicks,
    journeys: int,
    period: str | None,
    workers: Workers,
    proven: Sequence[Pattern] = (),
) -> Fit:
    """Follow the `proven` journeys, then the patterns that most exceed chance."""
    chosen = to_column(_choose_journeys(patterns, proven, journeys), PATTERN)
    grid, clock = _periods(sequences, period, workers), sequences.clock
    counted = count_transitions(sequences, code_patterns(chosen, sequences.items), gaps, grid, workers)
    if not counted.moves.any():
        raise InputError("Every customer's first basket is in the last period. Give a shorter --period.")

    def in_words(pattern: Pattern) -> str:
        return str(pattern_text(to_column([pattern], PATTERN), sequences.items)[0].as_py())

    stages = [
        (in_words(journey[:done]), in_words([step])) if done else ("", "")
        for journey in chosen.to_pylist()
        for done, step in enumerate(journey)
    ]
    moves, spend = counted.moves.sum(axis=0), counted.spend.sum(axis=0)
    return Fit(
        states=_states(counted, stages),
        journeys=list(map(in_words, chosen.to_pylist())),
        period=duration_in_words(grid.length / clock.ticks_per_unit, clock),
        periods=grid.periods,
        checked_from=time_in_words(grid.origin + grid.first_late * grid.length, clock),
        checks=_checks(counted),
        has_dates=clock.kind == "timestamp",
        has_values=sequences.parts[0].load().values is not None,
        basket_spend=spend.sum() / MONEY / max(moves[:, :: len(RECENCIES)].sum(), 1),
    )


def _choose_journeys(patterns: pa.Table, proven: Sequence[Pattern], most: int) -> list[Pattern]:
    """No two begin alike, since a customer who took that step would be on both."""
    lengths = from_arrow(patterns["length"], np.int32)
    rows = np.flatnonzero((lengths > 1) & (lengths <= _LONGEST_JOURNEY))
    counts, lifts = (
        from_arrow(patterns[name].take(to_arrow(rows)), np.float64) for name in ("count", "lift")
    )
    beyond_chance = counts * (1 - 1 / lifts)
    ranked = patterns["pattern"].take(to_arrow(rows[np.argsort(-beyond_chance, kind="stable")[:_CANDIDATES]]))
    chosen: list[Pattern] = []
    for pattern in (*proven, *ranked.to_pylist()):
        is_new = not any(set(pattern[0]) & set(other[0]) for other in chosen)
        if is_new and len(pattern) <= _LONGEST_JOURNEY and len(chosen) < most:
            chosen.append(pattern)
    if not chosen:
        raise InputError(
            f"The mining run has no pattern of 2 to {_LONGEST_JOURNEY} baskets, so there is no next step to "
            "offer. Mine again with a lower threshold, or with --max-length 3."
        )
    return chosen


def _periods(sequences: Sequences, period: str | None, workers: Workers) -> Periods:
    first, last = sequences.period
    span = last - first + 1
    length = sequences.clock.ticks(period, "--period") if period else _usual_period(sequences, span, workers)
    if length < 1 or span // length < _FEWEST_PERIODS:
        raise InputError(
            f"The data must span at least {_FEWEST_PERIODS} periods, to fit on some and check on the rest. "
            "Give a shorter --period, above 0."
        )
    periods = span // length
    return Periods(last + 1 - periods * length, length, periods, periods - round(periods * _LATE_SHARE))


def _usual_period(sequences: Sequences, span: int, workers: Workers) -> int:
    """The longest round period that is within the mean gap between baskets, and leaves enough periods."""
    waited, gaps = sum_shards(_add_up_gaps, sequences, workers)
    longest, unit = min(waited // max(gaps, 1), span // _ENOUGH_PERIODS), sequences.clock.ticks_per_unit
    if sequences.clock.kind == "number":
        return max(longest, 1)
    return unit * next((seconds for seconds in _USUAL_PERIODS if seconds * unit <= longest), 1)


def _add_up_gaps(shard: Shard, resources: Resources) -> tuple[int, int]:
    """The total time between consecutive baskets, and the number of such gaps."""
    starts, times, weights = (
        shard.histories.basket_starts,
        shard.histories.times,
        shard.histories.weights.astype(object),
    )
    return int((times[starts[1:] - 1] - times[starts[:-1]]) @ weights), int((np.diff(starts) - 1) @ weights)


def _states(counted: TransitionCounts, stages: list[tuple[str, str]]) -> list[State]:
    """Those that occur. One that nobody was seen to leave moves as all customers do together."""
    moves, spend = counted.moves.sum(axis=0), counted.spend.sum(axis=0)
    occurring = np.flatnonzero(moves.any(axis=(1, 2)) | moves.any(axis=(0, 2)) | (counted.final > 0))
    states = []
    for state in occurring.tolist():
        counts, spent = moves[state, occurring], spend[state, occurring]
        if not counts.any():
            counts[:, 0], spent[:, 0] = (part[:, occurring].sum(axis=(0, 2)) for part in (moves, spend))
        stage, recency = divmod(state, len(RECENCIES))
        states.append(
            State(
                progress=stages[stage][0],
                step=stages[stage][1],
                recency=recency,
                customers=counted.final[state],
                step_spend=counted.step_spend[:, state].sum() / MONEY / max(counts[:, 1].sum(), 1),
                moves=[
                    (to, bool(took), counts[to, took], spent[to, took] / MONEY / counts[to, took])
                    for to, took in np.argwhere(counts).tolist()
                ],
            )
        )
    return states


def _checks(counted: TransitionCounts) -> list[Check]:
    seen = counted.moves.sum(axis=(2, 3))
    on_journey = seen * (np.arange(seen.shape[1]) >= len(RECENCIES))
    measures = (
        ("buys", counted.moves[:, :, :: len(RECENCIES)].sum(axis=(2, 3)), seen),
        ("takes the next step", counted.moves[..., 1].sum(axis=2), on_journey),
        ("spends", counted.spend.sum(axis=(2, 3)) / MONEY, seen),
    )
    return [_check(name, totals, among) for name, totals, among in measures if among.any(axis=1).all()]


def _check(measure: str, totals: Array, periods: Array) -> Check:
    """Both arrays are (early and late, states)."""
    overall = totals[0].sum() / periods[0].sum()
    rates = np.where(periods[0] > 0, totals[0] / np.maximum(periods[0], 1), overall)
    late = periods[1].sum()
    return Check(
        measure=measure,
        predicted=rates @ periods[1] / late,
        actual=totals[1].sum() / late,
        error=np.abs(rates * periods[1] - totals[1]).sum() / late,
        error_without_states=np.abs(overall * periods[1] - totals[1]).sum() / late,
    )

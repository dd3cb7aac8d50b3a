"""How long customers are followed, with defaults that suit the rhythm of the data."""

from typing import NamedTuple

import numpy as np

from seqmine.errors import InputError
from seqmine.findings.drivers.customers import CustomerRecords
from seqmine.findings.drivers.outcomes import OutcomeDefinition
from seqmine.kernels.arrays import Array, groups_of
from seqmine.sequences.model import DAY_SECONDS, FEWEST_SHOWN, UNBOUNDED, Clock, Sequences
from seqmine.settings.drivers import DriverSettings
from seqmine.text.words import duration_in_words, limit_in_words

_ROUND_DURATIONS = [
    f"{amount}{unit}"
    for unit, amounts in {
        "s": (1, 2, 5, 10, 30),
        "m": (1, 2, 5, 10, 30),
        "h": (1, 2, 4, 8, 12),
        "d": (1, 2, 3, 7, 14, 30, 60, 90, 180, 365, 730),
    }.items()
    for amount in amounts
]
_ROUND_NUMBERS = [f"{digit * 10.0**power:.15g}" for power in range(-6, 15) for digit in (1, 2, 5)]
_LONGEST_SHARE_OF_PERIOD = 0.3


class TooLittleDataError(InputError):
    """The outcome makes sense, but the data can say nothing about it."""


class StudyDesign(NamedTuple):
    """All times are in ticks."""

    outcome: OutcomeDefinition
    clock: Clock
    period: tuple[int, int]
    horizon: int
    """How soon the outcome must come. `UNBOUNDED` for a label, and by default where time is a position."""
    within: str | None
    """The horizon as it is typed."""
    first: int | None
    """With `--first`, how long after a customer's first basket the evidence ends."""
    early: int
    """What counts as soon after the first basket."""
    pause: float
    """The usual time between baskets."""
    same_visit: int
    """Baskets closer than this are one visit, so the second is no coming back."""
    new_after: int
    """Those first seen by then may have been customers before the data. It is before the period if that is unknown."""
    is_positional: bool
    """Whether time only numbers the baskets. Then there is no calendar, and every history is complete."""
    customers_come_back: bool
    """Whether histories run through the period, as in a shop. Sessions and cases are soon over."""

    @property
    def has_one_moment(self) -> bool:
        """Whether each customer is looked at once, and not after every basket."""
        return self.first is not None or self.outcome.kind == "label"

    @property
    def last_time(self) -> int:
        """The latest moment whose horizon ends within the data."""
        return UNBOUNDED if self.horizon == UNBOUNDED else self.period[1] - self.horizon

    def in_words(self, ticks: float) -> str:
        return limit_in_words(ticks / self.clock.ticks_per_unit, self.clock)


def design_study(
    sequences: Sequences, records: CustomerRecords, outcome: OutcomeDefinition, settings: DriverSettings
) -> StudyDesign:
    clock, histories = sequences.clock, records.histories
    period = sequences.period[1] - sequences.period[0]
    day = DAY_SECONDS * clock.ticks_per_unit if clock.kind == "timestamp" else 0
    starts, ends = histories.times[records.first_baskets], histories.times[records.last_baskets]
    owners = groups_of(histories.basket_starts)
    is_pause = owners[1:] == owners[:-1]
    pauses = np.diff(histories.times)[is_pause]

    # Numbered periods are even too, but there customers join at different times, and many are still present at the end.
    is_panel = np.mean(starts > sequences.period[0]) > 0.1 and np.mean(ends == sequences.period[1]) > 0.05
    is_even = np.count_nonzero(pauses == pauses.min(initial=UNBOUNDED)) >= 0.9 * len(pauses)
    is_positional = bool(not day and is_even and not is_panel)
    spans = (ends - starts)[ends > starts]
    customers_come_back = (
        not is_positional
        and period >= 28 * day
        and len(spans) >= max(len(starts) / 50, 1)
        and _quantile(spans, 0.9) >= min(period / 4, 120 * day or period)
    )
    same_visit = day // 2 if customers_come_back else 0
    later_visits = np.bincount(owners[1:][is_pause][pauses > same_visit], minlength=len(starts))
    mean_pauses = (ends - starts)[later_visits > 0] / later_visits[later_visits > 0]
    longest = _LONGEST_SHARE_OF_PERIOD * period
    time_to_come_back = _round_duration(_quantile(mean_pauses, 0.75), longest, clock)

    within = settings.within
    if outcome.kind == "label":
        within = None
    elif within is None and not is_positional:
        waits = (records.outcome_times - starts)[records.outcome_times < UNBOUNDED]
        waits = waits[waits > 0]
        is_known = len(waits) >= FEWEST_SHOWN
        within = _round_duration(_quantile(waits, 0.9), longest, clock) if is_known else time_to_come_back
    horizon = UNBOUNDED if within is None else clock.ticks(within, "--within")
    first = None if settings.first is None else clock.ticks(settings.first, "--first")
    if first and is_positional:
        first -= 1  # The first 5 positions are 0 to 4, whereas day 30 is within 30 days.
    third = clock.ticks(time_to_come_back, "") / 3
    soon = clock.ticks(_round_duration(third, third, clock), "")
    has_new = customers_come_back and np.mean(starts > sequences.period[0] + soon) >= 0.5
    design = StudyDesign(
        outcome=outcome,
        clock=clock,
        period=sequences.period,
        horizon=horizon,
        within=within,
        first=first,
        early=soon if first is None else first,
        pause=_quantile(pauses[pauses > same_visit], 0.5),
        same_visit=same_visit if horizon >= day else 0,
        new_after=sequences.period[0] + (soon if has_new else -1),
        is_positional=is_positional,
        customers_come_back=customers_come_back,
    )
    if not horizon:
        raise InputError(f"--within {within} leaves no time for the outcome. Give a longer one.")
    if within is not None and horizon + (first or 0) > period:
        given = f"--within {within}" + (f" after --first {settings.first}" if first else "")
        covered = duration_in_words(period / clock.ticks_per_unit, clock)
        raise TooLittleDataError(f"Nobody can be followed for {given}: the data covers {covered}.")
    return design


def round_durations(clock: Clock) -> dict[int, str]:
    """Durations that people would choose, by their ticks, ascending."""
    names = _ROUND_DURATIONS if clock.kind == "timestamp" else _ROUND_NUMBERS
    durations = {clock.ticks(name, ""): name for name in names}
    return {ticks: name for ticks, name in durations.items() if 0 < ticks < UNBOUNDED}


def _round_duration(least: float, most: float, clock: Clock) -> str:
    """The shortest round duration of at least `least` ticks, or else the longest of at most `most`."""
    durations = round_durations(clock)
    allowed = [ticks for ticks in durations if ticks <= most] or [min(durations)]
    return durations[next((ticks for ticks in allowed if ticks >= least), allowed[-1])]


def _quantile(values: Array, share: float) -> float:
    return float(np.quantile(values, share)) if len(values) else 1.0

"""A first look at the data, and the windows that suit its rhythm."""

import math
from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import Cohort, Cohorts
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import UNBOUNDED, Clock, Sequences
from seqmine.settings import Settings

ANY = "any"
DAY = 86400
_BINS_PER_DOUBLING = 8
_SHOPPING_WINDOWS = ("7d", "14d", "30d")
_RHYTHMS_PER_WINDOW = (1, 3, 10)
_ROUND_AMOUNTS = {
    "ms": (1, 10, 100),
    "s": (1, 2, 5, 10, 30),
    "m": (1, 2, 5, 10, 30),
    "h": (1, 2, 4, 8, 12),
    "d": (1, 2, 3, 7, 14, 31, 62, 92, 183, 366, 731),
}
_ROUND_DURATIONS = [f"{amount}{unit}" for unit, amounts in _ROUND_AMOUNTS.items() for amount in amounts]


class Survey(NamedTuple):
    buyers: Int64s
    """(items) Customers who have each."""
    purchases: int
    pauses: Floats
    """How many of the times between one basket and the next are under 2^((bin + 1) / 8) ticks."""
    start_together: bool
    """Whether most customers begin at the very first time, as they do where time is a position."""
    untested: int
    """Customers whose histories are too long to test."""
    weighted: bool

    def pause(self, quantile: float) -> float:
        """In ticks, rounded down by less than a tenth."""
        reached = int(np.searchsorted(self.pauses, quantile * self.pauses[-1]))
        return float(2 ** (reached / _BINS_PER_DOUBLING))


class Window(NamedTuple):
    """The most time between a journey's steps."""

    name: str
    ticks: int


def survey(sequences: Sequences, cohorts: Cohorts) -> Survey:
    parts = [len(sequences.items), len(sequences.items) + 64 * _BINS_PER_DOUBLING]

    def add(cohort: Cohort, totals: Floats) -> None:
        buyers, pauses, others = np.split(totals, parts)
        _add_histories(cohort, np.full(len(buyers), -1, np.int32), buyers, pauses)
        first = cohort.times[cohort.basket_starts[:-1]] == sequences.period[0]
        untested = (cohort.tested == 0) & (np.diff(cohort.basket_starts) > 1)
        purchases = np.diff(cohort.item_starts[cohort.basket_starts])
        counted = purchases, cohort.weights[first], cohort.weights[untested], cohort.weights != 1
        others += [values.sum() for values in counted]

    buyers, pauses, others = np.split(cohorts.add_up(add, (parts[1] + 4,)), parts)
    purchases, first, untested, weighted = map(int, others)
    return Survey(
        buyers.astype(np.int64),
        purchases,
        pauses.cumsum(),
        2 * first > sequences.customers,
        untested,
        weighted > 0,
    )


@lean_kernel
def _add_histories(cohort: Cohort, last_buyers: Int32s, buyers: Floats, pauses: Floats) -> None:
    for customer in range(len(cohort.weights)):
        first, stop = cohort.basket_starts[customer], cohort.basket_starts[customer + 1]
        weight = cohort.weights[customer]
        for item in cohort.items[cohort.item_starts[first] : cohort.item_starts[stop]]:
            buyers[np.uint32(item)] += weight * (last_buyers[np.uint32(item)] != customer)
            last_buyers[np.uint32(item)] = customer
        for basket in range(first + 1, stop):
            pause = cohort.times[basket] - cohort.times[basket - 1]
            pauses[int(math.log2(pause) * _BINS_PER_DOUBLING)] += weight


def choose_windows(sequences: Sequences, settings: Settings, seen: Survey) -> list[Window]:
    """From the shortest to the longest, which is any distance unless the gaps bound it."""
    clock, gaps = sequences.clock, sequences.clock.gaps(settings)
    longest = Window(ANY, UNBOUNDED)
    for name, ticks in ((settings.max_gap, gaps.max_gap), (settings.max_span, gaps.max_span)):
        if name and ticks < longest.ticks:
            longest = Window(name, ticks)
    names = {clock.ticks(name, "--windows"): name for name in settings.windows or _to_scale(clock, seen)}
    room = min(longest.ticks, sequences.period[1] - sequences.period[0])
    return [Window(names[ticks], ticks) for ticks in sorted(names) if gaps.min_gap <= ticks < room] + [
        longest
    ]


def _to_scale(clock: Clock, seen: Survey) -> list[str]:
    """A week, a fortnight and a month where people come back in days; else multiples of the usual pause."""
    rhythm = seen.pause(0.5) / clock.ticks_per_unit
    wanted = [rhythm * multiple for multiple in _RHYTHMS_PER_WINDOW]
    if clock.kind == "number":
        units = [10.0 ** math.floor(math.log10(amount)) for amount in wanted]
        return [f"{round(amount / unit) * unit:.15g}" for amount, unit in zip(wanted, units, strict=True)]
    if _returns_in_days(clock, seen):
        return list(_SHOPPING_WINDOWS)
    seconds = [clock.ticks(name, "--windows") / clock.ticks_per_unit for name in _ROUND_DURATIONS]
    return [_ROUND_DURATIONS[at] for at in np.searchsorted(seconds[:-1], wanted)]


def same_trip(clock: Clock, settings: Settings, seen: Survey, windows: list[Window]) -> int:
    """Where customers come back in days, two receipts closer than this many ticks are one errand.

    Their order, such as the kiosk and then the pump, is no evidence of a journey. `--min-gap` overrules it.
    """
    hour = 3600 * clock.ticks_per_unit
    applies = _returns_in_days(clock, seen) and seen.pause(1e-9) < hour
    return hour if applies and not settings.min_gap and windows[0].ticks >= 24 * hour else 0


def _returns_in_days(clock: Clock, seen: Survey) -> bool:
    day = DAY * clock.ticks_per_unit
    return clock.kind == "timestamp" and seen.pause(0.5) >= day / 2 and seen.pause(0.05) <= 14 * day

"""The windows in which one step must follow another, scaled to how often customers come."""

import math
import re
from typing import NamedTuple

import numpy as np

from seqmine.findings.profile import DataProfile
from seqmine.sequences.model import DAY_SECONDS, UNBOUNDED, Clock, Sequences
from seqmine.settings.findings import FindingSettings

ANY = "any"
_SHOPPING_WINDOWS = ("7d", "14d", "30d")
_GAPS_PER_WINDOW = (1, 3, 10)
_ROUND_AMOUNTS = {
    "ms": (1, 10, 100),
    "s": (1, 2, 5, 10, 30),
    "m": (1, 2, 5, 10, 30),
    "h": (1, 2, 4, 8, 12),
    "d": (1, 2, 3, 7, 14, 31, 62, 92, 183, 366, 731),
}
_ROUND_DURATIONS = [f"{amount}{unit}" for unit, amounts in _ROUND_AMOUNTS.items() for amount in amounts]


class Window(NamedTuple):
    """The most time between a finding's steps."""

    name: str
    ticks: int


def choose_windows(sequences: Sequences, settings: FindingSettings, profile: DataProfile) -> list[Window]:
    """From the shortest to the longest, which is any distance unless the gaps bound it."""
    clock, gaps = sequences.clock, sequences.clock.gaps(settings)
    longest = Window(ANY, UNBOUNDED)
    for name, ticks in ((settings.max_gap, gaps.max_gap), (settings.max_span, gaps.max_span)):
        if name and ticks < longest.ticks:
            longest = Window(name, ticks)
    names = {
        clock.ticks(name, "--windows"): name for name in settings.windows or default_windows(clock, profile)
    }
    limit = min(longest.ticks, sequences.period[1] - sequences.period[0])
    return [Window(names[ticks], ticks) for ticks in sorted(names) if gaps.min_gap <= ticks < limit] + [
        longest
    ]


def followup_window(clock: Clock, settings: FindingSettings, profile: DataProfile, limit: Window) -> Window:
    """The longest of `--windows`, or else twice the longest default one; but no longer than the limit."""
    given = [Window(name, clock.ticks(name, "--windows")) for name in settings.windows]
    doubled = re.sub(
        r"^[\d.e+-]+", lambda amount: f"{2 * float(amount[0]):.15g}", default_windows(clock, profile)[-1]
    )
    window = max(given or [Window(doubled, clock.ticks(doubled, "--windows"))], key=lambda each: each.ticks)
    return window if clock.gaps(settings).min_gap <= window.ticks < limit.ticks else limit


def default_windows(clock: Clock, profile: DataProfile) -> list[str]:
    """A week, a fortnight and a month where people come back in days; else multiples of the usual gap."""
    usual_gap = profile.gap_quantile(0.5) / clock.ticks_per_unit
    wanted = [usual_gap * multiple for multiple in _GAPS_PER_WINDOW]
    if clock.kind == "number":
        units = [10.0 ** math.floor(math.log10(amount)) for amount in wanted]
        return [f"{round(amount / unit) * unit:.15g}" for amount, unit in zip(wanted, units, strict=True)]
    if returns_in_days(clock, profile):
        return list(_SHOPPING_WINDOWS)
    seconds = [clock.ticks(name, "--windows") / clock.ticks_per_unit for name in _ROUND_DURATIONS]
    return [_ROUND_DURATIONS[at] for at in np.searchsorted(seconds[:-1], wanted)]


def same_visit_gap(
    clock: Clock, settings: FindingSettings, profile: DataProfile, windows: list[Window]
) -> int:
    """Where customers come back in days, two receipts closer than this many ticks are one visit.

    Their order, such as the kiosk and then the pump, is no evidence of a journey. `--min-gap` overrules it.
    """
    hour = 3600 * clock.ticks_per_unit
    applies = returns_in_days(clock, profile) and profile.gap_quantile(1e-9) < hour
    return hour if applies and not settings.min_gap and windows[0].ticks >= 24 * hour else 0


def returns_in_days(clock: Clock, profile: DataProfile) -> bool:
    day = DAY_SECONDS * clock.ticks_per_unit
    return (
        clock.kind == "timestamp"
        and profile.gap_quantile(0.5) >= day / 2
        and profile.gap_quantile(0.05) <= 14 * day
    )

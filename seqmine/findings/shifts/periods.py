"""The periods in which rates are counted: days, or hours for short data, or weeks and more for long."""

import math
from datetime import UTC, timedelta
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Int64s
from seqmine.sequences.model import Sequences

_MOST_PERIODS = 800
_FEWEST_DAYS = 14


class Periods(NamedTuple):
    edges: Int64s
    """(periods + 1) The tick at which each begins, and the last ends."""
    hours: int
    """The length of one."""

    @property
    def cycle(self) -> int:
        """After this many periods, the same hour of the day or day of the week comes round."""
        return {1: 24, 24: 7}.get(self.hours, 1)


def choose_periods(sequences: Sequences) -> Periods:
    """Days begin at midnight in the data's time zone, and weeks on Monday."""
    first, last = map(sequences.clock.to_datetime, sequences.period)
    days = (last.date() - first.date()).days + 1
    hours = (
        1
        if days < _FEWEST_DAYS
        else 24
        if days <= _MOST_PERIODS
        else 168 * math.ceil(days / 7 / _MOST_PERIODS)
    )
    start = first.replace(hour=0, minute=0, second=0, microsecond=0)
    start = start.astimezone(UTC) if hours == 1 else start - timedelta(days=start.weekday() * (hours > 24))
    moments = (start + timedelta(hours=hours * number) for number in range((days + 7) * 24 // hours + 2))
    edges = np.array([int(moment.timestamp()) for moment in moments]) * sequences.clock.ticks_per_unit
    low, high = np.searchsorted(edges, sequences.period, "right")
    return Periods(edges=edges[low - 1 : high + 1], hours=hours)

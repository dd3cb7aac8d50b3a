"""Shifts as a table, each with a sentence. docs/paths.md describes the columns."""

from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import Int64s, to_arrow, to_column, to_texts, with_nulls
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import pairs_of, pattern_column
from seqmine.text.nouns import nouns_of
from seqmine.text.words import percent


class Shift(NamedTuple):
    first: int
    second: int
    """Item codes."""
    since: int
    until: int
    """The run's first and last tick."""
    counts: Int64s
    """(2, 2) The customers at the first item and those who took the step: in the run, and at usual times."""
    ongoing: bool
    """Whether it lasts for as long as the data can tell."""
    segment: str | None
    q_value: float
    proven: bool


def shift_table(shifts: list[Shift], hours: int, sequences: Sequences) -> pa.Table:
    """`shifts` come surest first. `hours` is the length of the periods that they were counted in."""
    clock = sequences.clock
    # The first period may be a week that began before the data.
    shifts = [shift._replace(since=max(shift.since, sequences.period[0])) for shift in shifts]
    counts = np.array([shift.counts for shift in shifts], np.int64).reshape(-1, 2, 2)
    ends = np.array([(shift.since, shift.until) for shift in shifts], np.int64).reshape(-1, 2)
    segments = to_texts([shift.segment or "" for shift in shifts])
    is_everyone = np.array([shift.segment is None for shift in shifts], np.bool_)
    steps = pairs_of(np.array([(shift.first, shift.second) for shift in shifts]))
    leading = [
        not any(_same_event(shift, other) for other in shifts[:place]) for place, shift in enumerate(shifts)
    ]
    return pa.table(
        {
            "pattern": pattern_column(steps, sequences.items),
            "since": clock.to_arrow(ends[:, 0]),
            "until": clock.to_arrow(ends[:, 1]),
            "rate": to_arrow(counts[:, 0, 1] / counts[:, 0, 0]),
            "usual_rate": to_arrow(counts[:, 1, 1] / counts[:, 1, 0]),
            "customers": to_arrow(counts[:, 0, 0]),
            "count": to_arrow(counts[:, 0, 1]),
            "usual_customers": to_arrow(counts[:, 1, 0]),
            "usual_count": to_arrow(counts[:, 1, 1]),
            "segment": with_nulls(segments, is_everyone),
            "q_value": to_column([shift.q_value for shift in shifts], pa.float64()),
            "proven": to_column([shift.proven for shift in shifts], pa.bool_()),
            "ongoing": to_column([shift.ongoing for shift in shifts], pa.bool_()),
            "leading": to_column(leading, pa.bool_()),
            "sentence": to_texts([_sentence(shift, hours, sequences) for shift in shifts]),
        }
    )


def _same_event(one: Shift, other: Shift) -> bool:
    """When one step from an item becomes commoner the others become rarer, and a broken page follows many."""
    shared = min(one.until, other.until) - max(one.since, other.since)
    shorter = min(one.until - one.since, other.until - other.since)
    return (one.first == other.first or one.second == other.second) and 2 * shared >= shorter


def _sentence(shift: Shift, hours: int, sequences: Sequences) -> str:
    since, until = map(sequences.clock.to_datetime, (shift.since, shift.until))
    first, second = (sequences.items.names[item].as_py() for item in shift[:2])
    rate, usual = (percent(hits / trials) for trials, hits in shift.counts)
    period = _period(since, None if shift.ongoing else until, hours)
    where = f" in the segment {shift.segment}," if shift.segment else ""
    return (
        f"{period},{where} {rate} of the {nouns_of(sequences).customer.many} at {first} went on to {second}, "
        f"against {usual} {'before' if shift.ongoing else 'at other times'}."
    )


def _period(since: datetime, until: datetime | None, hours: int) -> str:
    """
    >>> [_period(datetime(2024, 3, 3), datetime(2024, 3, day, 9, 59), hours) for day, hours in ((20, 24), (3, 1))]
    ['From 3 to 20 March 2024', 'On 3 March 2024 from 00:00 to 09:59']
    """
    start, end = (f"{moment.day} {moment:%B %Y}" for moment in (since, until or since))
    if until is None:
        return f"Since {start}" + (f" at {since:%H:%M}" if hours == 1 else "")
    if start == end:
        return f"On {end}" + (f" from {since:%H:%M} to {until:%H:%M}" if hours == 1 else "")
    if hours == 1:
        return f"From {start} at {since:%H:%M} to {end} at {until:%H:%M}"
    if since.year == until.year:
        start = str(since.day) if since.month == until.month else f"{since.day} {since:%B}"
    return f"From {start} to {end}"

"""Dates that can't be true: those that systems write for "unknown", and a few that lie far from all others."""

from datetime import date
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.ingest.baskets.periods import is_duration, show_time
from seqmine.ingest.baskets.scanning.scanner import Scanner
from seqmine.ingest.sql import literal
from seqmine.ingest.values.dates import DAY
from seqmine.kernels.arrays import Bools, Int64s, from_arrow
from seqmine.sequences.model import Clock
from seqmine.settings.baskets import Grouping

PLACEHOLDER, STRAY = "placeholder date", "stray time"
_PLACEHOLDER_DAYS = (
    np.array(
        [
            date(year, 1, 1).toordinal()
            for year in (1, 1601, 1753, 1800, 1900, 1901, 1904, 1970, 2100, 3000, 9999)
        ]
        + [date.max.toordinal()]
    )
    - date(1970, 1, 1).toordinal()
)
_PLACEHOLDER_SLACK = 3
"""Days. Time zones move a placeholder by one, and spreadsheets count from 30 December 1899."""
_YEAR = 366
_REMOTE = 5 * _YEAR
_SHORT_PAUSE, _LONG_PAUSE = 30, 300
_PACE_DAYS = 30
_THINNER = 200
_MOST_STRAY_SHARE = 0.05
_OPEN_FOR_BUSINESS = 5
"""So many customers on one day are a reopening. After a long pause, it takes two such days."""
_MOST_SHOWN = 3


class FalseTimes(NamedTuple):
    tests: dict[str, str]
    """The SQL condition for each reason that some rows meet."""

    @property
    def test(self) -> str:
        return " OR ".join(f"({test})" for test in self.tests.values()) or "false"


def find_false_times(scanner: Scanner, rows: str, clock: Clock, settings: Grouping) -> FalseTimes:
    """Every row with a time shows that the business was open, even one that is set aside for another reason."""
    if clock.kind != "timestamp":
        return FalseTimes({})
    timed = f"FROM ({rows}) WHERE time IS NOT NULL"
    scanner.total("days", timed, [f"time // {DAY} AS day"], first="min(time)", last="max(time)")
    found = scanner.database.sql("SELECT first, last FROM days ORDER BY day").to_arrow_table()
    firsts, lasts = (from_arrow(column, np.int64) for column in found.columns)
    days, tests = firsts // DAY, {}
    placeholders = _placeholders(days)
    if placeholders.any():
        spans = zip(firsts[placeholders], lasts[placeholders], strict=True)
        tests[PLACEHOLDER] = " OR ".join(f"time BETWEEN {first} AND {last}" for first, last in spans)
    real = ~placeholders
    firsts, lasts, days = firsts[real], lasts[real], days[real]
    if np.any(np.diff(days) >= _SHORT_PAUSE):
        customers = scanner.run(partial(_customers_by_day, timed))[real]
        outside = []
        # A date that the user gave says where the data begins or ends.
        if not settings.since or is_duration(settings.since):
            early = stray_days(-days[::-1], customers[::-1], _LONG_PAUSE)
            outside += [f"time < {firsts[early]}"] if early else []
        if not settings.until:
            late = stray_days(days, customers, _SHORT_PAUSE)
            outside += [f"time > {lasts[-1 - late]}"] if late else []
        if outside:
            tests[STRAY] = " OR ".join(outside)
    return FalseTimes(tests)


def _customers_by_day(rows: str, scanner: Scanner) -> Int64s:
    query = f"SELECT greatest(count(DISTINCT customer), 1) FROM ({rows}) GROUP BY time // {DAY} ORDER BY min(time)"
    return from_arrow(scanner.database.sql(query).to_arrow_table().column(0), np.int64)


def _placeholders(days: Int64s) -> Bools:
    """The usual ones, and any other New Year that is years from all ordinary days.

    One is real if other days lie within a year of it, or if there are no others.
    """
    years = (days + _PLACEHOLDER_SLACK).astype("datetime64[D]").astype("datetime64[Y]")
    new_years = years.astype("datetime64[D]").astype(np.int64)
    is_new_year = days - new_years <= _PLACEHOLDER_SLACK
    ordinary, found = days[~is_new_year], np.zeros(len(days), np.bool_)
    remote = [
        day for day in set(new_years[is_new_year]) if len(ordinary) and np.abs(ordinary - day).min() > _REMOTE
    ]
    for placeholder in (*_PLACEHOLDER_DAYS, *remote):
        distances = np.abs(days - placeholder)
        if not np.any((distances > _PLACEHOLDER_SLACK) & (distances <= _YEAR)):
            found |= distances <= _PLACEHOLDER_SLACK
    return found & ~found.all()


def stray_days(days: Int64s, customers: Int64s, least_pause: int) -> int:
    """How many of the last days are stray. `days` ascend, and each has that many customers.

    >>> year, busy = np.arange(365), np.full(365, 40)
    >>> [stray_days(np.append(year, 480), np.append(busy, came), 30) for came in (1, 25)]
    [1, 0]
    """
    totals = np.cumsum(customers)
    for edge in np.flatnonzero(np.diff(days) >= least_pause):
        since, came = days[edge + 1 :] - days[edge], totals[edge + 1 :] - totals[edge]
        if came[-1] > _MOST_STRAY_SHARE * totals[-1]:
            continue
        pace = (
            customers[np.searchsorted(days, days[edge] - _PACE_DAYS, "right") : edge + 1].sum() / _PACE_DAYS
        )
        busy = since[customers[edge + 1 :] >= _OPEN_FOR_BUSINESS]
        reopened = np.any(busy < _LONG_PAUSE) or np.count_nonzero(busy < _REMOTE) > 1
        if not reopened and np.all(came * _THINNER <= pace * since):
            return len(since)
    return 0


def false_time_notes(scanner: Scanner, reason: str, names: list[str], clock: Clock) -> list[str]:
    """`reason` is the SQL for why a row of `input` is set aside."""
    kinds = f"({literal(PLACEHOLDER)}, {literal(STRAY)})"
    rows = f"FROM input WHERE {reason} IN {kinds}"
    keys = [f"{reason} AS reason", f"time // {DAY} AS day"]
    scanner.total("false_days", rows, keys, first="min(time)", file="min(file)", rows="count(*)")
    found = scanner.database.execute(
        "SELECT reason, first, file, rows FROM false_days ORDER BY first"
    ).fetchall()
    notes = []
    for kind, opening, advice in (
        (PLACEHOLDER, "Dates that stand for an unknown one", ""),
        (
            STRAY,
            "Times far from all the others",
            " If they are true, give --since or --until a date beyond them.",
        ),
    ):
        days = [
            f"{show_time(time, clock).split()[0]} ({rows:,} in {names[file]})"
            for why, time, file, rows in found
            if why == kind
        ]
        more = f" and {len(days) - _MOST_SHOWN:,} more days" if len(days) > _MOST_SHOWN else ""
        notes += [f"{opening} are set aside: {', '.join(days[:_MOST_SHOWN])}{more}.{advice}"] if days else []
    return notes

"""SQL for times: the period, buckets and sessions. Every time here is in ticks of the `Clock`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from math import ceil, floor
from zoneinfo import ZoneInfo

from seqmine.errors import InputError
from seqmine.ingest.values.dates import DAY
from seqmine.sequences.model import EPOCH, Clock
from seqmine.settings.baskets import Grouping
from seqmine.settings.values import parse_duration

_TICK = timedelta(microseconds=1)
_LONGEST = 2**63 - 1
_FIRST_DAY, _LAST_DAY = ((day - EPOCH.date()).days for day in (date.min, date.max))


def period_of(settings: Grouping, clock: Clock, end: Callable[[], int]) -> tuple[int | None, int | None]:
    """The first and last tick to keep. `end` gives the last tick of the data."""
    last = _bounds(settings.until, "--until", clock)[1] if settings.until else None
    first = None
    if settings.since and is_duration(settings.since):
        first = (end() if last is None else last) - clock.ticks(settings.since, "--since")
    elif settings.since:
        first = _bounds(settings.since, "--since", clock)[0]
    if first is not None and last is not None and first > last:
        raise InputError(f"--since {settings.since} is after --until {settings.until}.")
    return first, last


def show_time(tick: int, clock: Clock) -> str:
    if clock.kind == "number":
        return f"{Decimal(tick) / clock.ticks_per_unit:f}"
    # At either end of the calendar, a zone's offset would lead off it.
    shown = clock if _FIRST_DAY < tick // DAY < _LAST_DAY else replace(clock, timezone="UTC")
    moment = shown.to_datetime(min(max(tick, _FIRST_DAY * DAY), _LAST_DAY * DAY))
    return moment.replace(tzinfo=None).isoformat(" ", "seconds").removesuffix(" 00:00:00")


def basket_clock(settings: Grouping, clock: Clock) -> Clock:
    if settings.bucket and clock.kind == "number":
        raise InputError(
            f"--bucket {settings.bucket} needs dates, and the times are plain numbers. "
            "If they stand for dates, give --date-format unix or --date-format excel."
        )
    return replace(clock, timezone="UTC") if settings.has_calendar_buckets else clock


def with_basket_times(rows: str, settings: Grouping, clock: Clock) -> str:
    """A query like `rows`, in which `time` is when the row's bucket or session starts."""
    if settings.session_gap:
        gap = clock.ticks(settings.session_gap, "--session-gap")
        return f"""
            WITH visits AS (
                SELECT customer, time, coalesce(time - lag(time) OVER history > {gap}, true) AS opens
                FROM (SELECT DISTINCT customer, time FROM ({rows}))
                WINDOW history AS (PARTITION BY customer ORDER BY time)
            ), sessions AS (
                SELECT customer, time, max(CASE WHEN opens THEN time END)
                    OVER (PARTITION BY customer ORDER BY time ROWS UNBOUNDED PRECEDING) AS start
                FROM visits
            )
            SELECT * EXCLUDE (start) REPLACE (start AS time) FROM ({rows}) JOIN sessions USING (customer, time)
        """
    return f"SELECT * REPLACE ({bucket_start(settings, clock)} AS time) FROM ({rows})"


def bucket_start(settings: Grouping, clock: Clock) -> str:
    if not settings.bucket:
        return "time"
    local = f"make_timestamp({'time' if clock.timezone == 'UTC' else 'to_wall_clock(time)'})"
    start = f"epoch_us(date_trunc('{settings.bucket}', {local}))"
    return start if settings.has_calendar_buckets else f"time - (epoch_us({local}) - {start})"


def is_duration(text: str) -> bool:
    with suppress(ValueError):
        return parse_duration(text).has_unit
    return False


def _bounds(text: str, option: str, clock: Clock) -> tuple[int, int]:
    """The first and last tick of the day, moment or number that the text names."""
    text = text.strip()
    if clock.kind == "number":
        with suppress(ArithmeticError, ValueError):
            ticks = min(max(Decimal(text) * clock.ticks_per_unit, Decimal(-_LONGEST)), Decimal(_LONGEST))
            return ceil(ticks), floor(ticks)
        raise InputError(f"{option} {text} must be a plain number, since times are numbers.")

    def tick(moment: datetime) -> int:
        return (moment.replace(tzinfo=moment.tzinfo or ZoneInfo(clock.timezone)) - EPOCH) // _TICK

    with suppress(ValueError):
        day = datetime.combine(date.fromisoformat(text), datetime.min.time())
        return tick(day), tick(datetime.combine(day, datetime.max.time()).replace(fold=1))
    with suppress(ValueError):
        return (tick(datetime.fromisoformat(text)),) * 2
    durations = ", or a duration like 90d" if option == "--since" else ""
    raise InputError(f"{option} {text} is not a date. Write one like 2024-01-31{durations}.")

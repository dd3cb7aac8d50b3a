"""A time zone's rules as SQL. They come from `zoneinfo`, which also reads and shows every other time.

DuckDB has its own copy of the rules, which may be older or newer than the machine's.
"""

from bisect import bisect_left
from datetime import datetime
from zoneinfo import ZoneInfo

from seqmine.sequences.model import DAY_SECONDS, MICROSECONDS

_EARLIEST, _LATEST = -2_208_988_800, 4_102_444_800
"""1900 and 2100, in seconds. Times beyond them get the offset in force there."""


def zone_macros(zone: str, first: int, last: int) -> str:
    """SQL that makes the macros `to_wall_clock(tick)` and `from_wall_clock(tick)`, for ticks from `first` to `last`.

    A wall-clock time that comes twice is the later one, and one that is skipped keeps the earlier offset.
    """
    start, stop = (min(max(tick // MICROSECONDS, _EARLIEST), _LATEST) for tick in (first, last))
    changes = _offset_changes(ZoneInfo(zone), start - 2 * DAY_SECONDS, stop + 2 * DAY_SECONDS)
    on_wall_clock = [(moment + offset, offset) for moment, offset in changes]
    return f"""
        CREATE MACRO to_wall_clock(tick) AS tick + {_offset_at_tick(changes)};
        CREATE MACRO from_wall_clock(tick) AS tick - {_offset_at_tick(on_wall_clock)}
    """


def _offset_changes(zone: ZoneInfo, start: int, stop: int) -> list[tuple[int, int]]:
    """Each offset from UTC, after the second from which it holds.

    >>> _offset_changes(ZoneInfo("Europe/Berlin"), 1_711_000_000, 1_712_000_000)
    [(1711000000, 3600), (1711846800, 7200)]
    """

    def offset(second: int) -> int:
        elapsed = datetime.fromtimestamp(second, zone).utcoffset()
        return int(elapsed.total_seconds()) if elapsed else 0

    changes = [(start, offset(start))]
    for day in range(start, stop, DAY_SECONDS):
        if (new := offset(day + DAY_SECONDS)) != changes[-1][1]:
            seconds = range(day, day + DAY_SECONDS + 1)
            changes.append((seconds[bisect_left(seconds, True, key=lambda at: offset(at) == new)], new))
    return changes


def _offset_at_tick(changes: list[tuple[int, int]]) -> str:
    """A binary search."""
    if len(changes) == 1:
        return f"({changes[0][1] * MICROSECONDS})::BIGINT"
    half = len(changes) // 2
    earlier, later = _offset_at_tick(changes[:half]), _offset_at_tick(changes[half:])
    return f"CASE WHEN tick < {changes[half][0] * MICROSECONDS} THEN {earlier} ELSE {later} END"

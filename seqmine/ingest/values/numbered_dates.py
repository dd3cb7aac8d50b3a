"""Numbers that stand for dates: yyyymmdd, Unix time and Excel's day numbers."""

from statistics import median_high

import numpy as np

from seqmine.errors import InputError
from seqmine.ingest.values.dates import DAY, NONE, SECOND, read_head
from seqmine.kernels.arrays import Bools, Floats, Int64s
from seqmine.sequences.model import DAY_SECONDS

PLAIN = "numbers"
EXCEL = "Excel day numbers"
_UNIX_SECONDS = (300_000_000, 4_200_000_000)
"""From 1979 to 2103. Milliseconds, microseconds and nanoseconds are told by the same span."""
_UNIX_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_EXCEL_EPOCH = 25_569
_EXCEL_DAYS = (29_221, 73_051)
"""From 1980 to 2100."""
_LAST_EXCEL_DAY = 401_768
_UNKNOWN = (
    *(-1, 0, 1, 2, _EXCEL_EPOCH, 2_958_465),
    *(1_01_01, 1753_01_01, 1899_12_30, 1899_12_31, 2999_12_31, 9999_12_31, 9999_99_99, 9999_12_31_235959),
    *(seconds * unit for seconds in (-2_208_988_800, 253_402_214_400, 253_402_300_799) for unit in (1, 1000)),
)
"""What systems write for an unknown date, as an Excel day, as yyyymmdd, and as Unix time."""
_MOSTLY = 0.95
"""If this share of the numbers are dates, the rest are slips."""


def as_dates(
    numbers: Int64s, fractions: Floats | None, given: str, named_date: bool
) -> tuple[str, Int64s | None]:
    """What the numbers stand for and, unless they are plain, each one's date or `NONE`.

    `given` is "number", "unix", "excel" or empty. `named_date` says that the column's name speaks of a date.
    """
    if given == "number":
        return PLAIN, None
    parts = np.zeros(len(numbers)) if fractions is None else fractions
    if given:
        return (
            _excel(numbers, parts, 1, _LAST_EXCEL_DAY) if given == "excel" else _unix(numbers, parts, False)
        )
    usual = median_high(numbers[:: max(len(numbers) // 1000, 1)].tolist())
    digits = len(str(usual))
    if named_date and _EXCEL_DAYS[0] <= usual <= _EXCEL_DAYS[1]:
        kind, dates = _excel(numbers, parts, *_EXCEL_DAYS)
    elif digits in (8, 12, 14) and 1900 <= usual // 10 ** (digits - 4) <= 2100 and not parts.any():
        kind, dates = "yyyymmddhhmmss"[:digits], _compact(numbers, digits)
    elif usual >= _UNIX_SECONDS[0]:
        kind, dates = _unix(numbers, parts, True)
    elif named_date and usual > 10_100 and np.mean(_could_be_dates(numbers)) >= _MOSTLY:
        raise InputError(
            f"{usual} looks like a date without its separators. Say which with --date-format, such as "
            f"{'%d%m%Y or %m%d%Y' if digits > 6 else '%d%m%y, %m%d%y or %y%m%d'}, or give --date-format number."
        )
    else:
        return PLAIN, None
    slips = np.count_nonzero(~is_unknown(numbers[dates == NONE]))
    return (kind, dates) if len(numbers) - slips >= _MOSTLY * len(numbers) else (PLAIN, None)


def is_unknown(numbers: Int64s) -> Bools:
    return np.isin(numbers, _UNKNOWN)


def _could_be_dates(numbers: Int64s) -> Bools:
    """Whether each is a day and a month in either order and then a year, or is yymmdd."""
    short = numbers < 10**6
    first, second = np.divmod(np.where(short, numbers // 100, numbers // 10**4), 100)
    year = numbers % 10**4
    year_last = (np.maximum(first, second) <= 31) & np.isin(np.minimum(first, second), range(1, 13))
    year_first = np.isin(second, range(1, 13)) & np.isin(numbers % 100, range(1, 32))
    return np.where(short, year_last | year_first, year_last & (year >= 1900) & (year <= 2100))


def _excel(numbers: Int64s, parts: Floats, first: int, last: int) -> tuple[str, Int64s]:
    """A fraction of a day is taken to the nearest second: exports keep too few digits for more."""
    dates = (numbers - _EXCEL_EPOCH) * DAY + np.round(parts * DAY_SECONDS).astype(np.int64) * SECOND
    return EXCEL, np.where((first <= numbers) & (numbers <= last), dates, NONE)


def _unix(numbers: Int64s, parts: Floats, doubtful: bool) -> tuple[str, Int64s]:
    low, high = _UNIX_SECONDS
    units = np.array(list(_UNIX_UNITS.values()))
    unit = np.searchsorted(units[:-1] * high, np.abs(numbers))
    per_second = units[unit]
    seconds, rest = np.divmod(numbers, per_second)
    dates = (
        seconds * SECOND
        + rest * SECOND // per_second
        + np.round(parts * SECOND / per_second).astype(np.int64)
    )
    if doubtful:
        dates[(seconds < low) | (seconds > high)] = NONE
    return f"Unix {list(_UNIX_UNITS)[np.bincount(unit).argmax()]}", dates


def _compact(numbers: Int64s, digits: int) -> Int64s:
    days, clocks = np.divmod(numbers, 10 ** (digits - 8))
    clocks *= 10 ** (14 - digits)
    found, rows = np.unique(days, return_inverse=True)
    plausible = (found >= 19_000_101) & (found <= 21_001_231)
    dates = np.full(len(found), NONE)
    dates[plausible] = [read_head(str(day), False, "").first for day in found[plausible]]
    hours, minutes, seconds = clocks // 10**4, clocks // 100 % 100, clocks % 100
    valid = (dates[rows] != NONE) & (hours < 24) & (minutes < 60) & (seconds < 60)
    return np.where(valid, dates[rows] + ((hours * 60 + minutes) * 60 + seconds) * SECOND, NONE)

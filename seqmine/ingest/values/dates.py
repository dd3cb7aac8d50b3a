"""One date or time of day, as people write it.

A time is cut at its first colon. A file has few different heads (`31/01/2024 17`) and few different tails
(`45:00 +0100`), however many rows it has, so each is read here once.
"""

import re
import unicodedata
from datetime import date
from functools import lru_cache
from typing import NamedTuple

NONE = -(2**62)
"""No such reading."""
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
AM, PM = 1, 2

_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = (
    "january januar janner janvier enero gennaio janeiro januari",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz maerz mrz mars marzo marco maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_ZONES = {"z": 0, "ut": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "mez": 1, "mesz": 2, "eet": 2}
_ZONES |= {"eest": 3, "jst": 9, "est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+")
_FILLER = re.compile(r"(?<=[0-9])(st|nd|rd|th|er)\b|\b(of|de|at|um)\b|[年月日]")
_DATE = re.compile(
    r"([0-9]{1,4}|[a-z]{3,})[-/.,\s]*?([-/.\s])[-/.,\s]*([0-9]{1,2}|[a-z]{3,})[-/.,\s']+([0-9]{1,4})"
)
_HOUR = re.compile(r"(.*?)(?:[\s,_@-]+|(?<=[0-9])t)([0-9]{1,2})")
_TAIL = re.compile(
    r"([0-5][0-9])(?::([0-5][0-9]|60))?\s*(?:([ap])\.?\s?m\.?|uhr|h)?"
    r"\s*([a-z]{1,4})?\s*(?:([-+])([01]?[0-9]):?([0-5][0-9])?)?(?:\s*(?:\(.*\)|\[.*\]|[a-z]{3,4}))?"
)


class Head(NamedTuple):
    """Times are in microseconds from 1970."""

    first: int = NONE
    """The day, if the day comes before the month or the order is plain."""
    second: int = NONE
    """The day, if the month comes first or the order is plain."""
    hour: int = 0
    year_if_first: int = -1
    year_if_last: int = -1
    """Of a date like 24-01-15 that was read with the year last, the number at each end that could be a year."""
    dashed: bool = False
    """Whether such a date has dashes, with which either end is usual for the year."""


class Tail(NamedTuple):
    past_hour: int = NONE
    half: int = 0
    """AM, PM or 0."""
    offset: int = NONE


@lru_cache(maxsize=1 << 17)
def read_head(text: str, timed: bool, order: str) -> Head:
    """A date, followed by an hour if `timed`. `order` is like "dmy", or empty when the user gave none.

    >>> read_head("2 Jan 1970 5", True, "") == Head(DAY, DAY, 5)
    True
    """
    if not timed:
        return _read_date(text, order)
    match = _HOUR.fullmatch(text.lower()) if len(text) < 100 else None
    return _read_date(match[1], order)._replace(hour=int(match[2])) if match else Head()


@lru_cache(maxsize=1 << 17)
def read_tail(text: str) -> Tail:
    """What follows the hour and its colon, without any fraction of a second."""
    match = _TAIL.fullmatch(text.lower().replace("−", "-")) if len(text) < 100 else None
    if not match:
        return Tail()
    minutes, seconds, half, zone, sign, zone_hours, zone_minutes = match.groups()
    past_hour = int(minutes) * MINUTE + int(seconds or 0) * SECOND
    offset = NONE
    if sign:
        offset = int(sign + "1") * (int(zone_hours) * HOUR + int(zone_minutes or 0) * MINUTE)
    elif zone in _ZONES:
        offset = _ZONES[zone] * HOUR
    elif zone or (text[-1].isalpha() and not half and not text.lower().endswith(("uhr", "h"))):
        return Tail()
    return Tail(past_hour, {"a": AM, "p": PM, None: 0}[half], offset)


@lru_cache(maxsize=1 << 16)
def _read_date(text: str, order: str) -> Head:
    if len(text) >= 100:
        return Head()
    text = "".join(
        part for part in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(part)
    )
    text = _FILLER.sub(" ", _WEEKDAY.sub("", text)).strip(" ,.")
    if match := re.fullmatch(r"([0-9]{4})([0-9]{2})([0-9]{2})", text):
        return _plain(*match.groups()) if order in ("", "ymd") else Head()
    if match := re.fullmatch(r"([0-9]{4})[-/]([0-9]{1,2})", text):
        return _plain(match[1], match[2], "1")
    if match := re.fullmatch(r"([a-z]{3,}|[0-9]{1,2})[-/.\s]+([0-9]{4})", text):
        return _plain(match[2], match[1], "1")
    match = _DATE.fullmatch(re.sub(r"^([0-9]{1,2})([a-z]{3})([0-9]{2,4})$", r"\1 \2 \3", text))
    if not match:
        return Head()
    one, mark, two, three = match.groups()
    if one.isalpha():
        return _plain(three, one, two)
    if len(one) == 4 or (order.startswith("y") and len(three) < 4):
        return _plain(one, three, two) if order == "ydm" else _plain(one, two, three)
    if order == "dmy" or (two.isalpha() and (order or mark != "-")):
        return _plain(three, two, one)
    if order:
        return _plain(three, one, two) if order == "mdy" else Head()
    head = _plain(three, two, one) if two.isalpha() else Head(_day(three, two, one), _day(three, one, two))
    if len(three) != 2 or head == Head():
        return head
    could_be_first = len(one) == 2 and int(three) <= 31
    return head._replace(
        year_if_first=int(one) if could_be_first else -1, year_if_last=int(three), dashed=mark == "-"
    )


def _plain(year: str, month: str, day: str) -> Head:
    reading = _day(year, month, day)
    return Head(reading, reading)


def _day(year: str, month: str, day: str) -> int:
    if len(year) not in (2, 4) or not day.isdigit():
        return NONE
    try:
        return (date(year_number(year), month_number(month), int(day)).toordinal() - _EPOCH) * DAY
    except ValueError:
        return NONE


def year_number(text: str) -> int:
    """A two-digit year lies from 1969 to 2068, as in POSIX."""
    return 1969 + (int(text) - 69) % 100 if len(text) == 2 else int(text)


@lru_cache(maxsize=1 << 10)
def month_number(text: str) -> int:
    """0 unless it is a number or begins the name of just one month."""
    if text.isdigit():
        return int(text)
    months = [month for month, names in enumerate(_MONTH_NAMES, 1) if f" {text}" in f" {names}"]
    return months[0] if len(months) == 1 else 0

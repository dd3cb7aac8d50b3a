"""A column of times: dates in any usual spelling, or numbers, which may stand for dates."""

import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.arrays import Bools, Floats, Int64s, from_arrow, to_arrow, to_texts
from seqmine.errors import InputError
from seqmine.ingest.amounts import AmountReader, readings
from seqmine.ingest.dates import DAY, HOUR, NONE, PM, Head, Tail, read_head, read_tail, respell
from seqmine.ingest.numbered_dates import PLAIN, as_dates
from seqmine.ingest.text import (
    BLANK_WORDS,
    as_text,
    cast_if_possible,
    distinct,
    is_present,
    numbers_of,
    plain_name,
)

TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|sum|summe|gesamt(summe)?|totaal|totale)\b", re.IGNORECASE)
NUMBER_FORMATS = ("number", "unix", "excel")
_EARLIEST, _LATEST = (int(np.datetime64(year, "us").astype(np.int64)) for year in ("1000", "3000"))
_ORDER_NUMBER = re.compile(r"(order|invoice|transaction|basket|receipt)(id|no|num|number)?")
_SPELLED_OUT = {
    "yyyy": "%Y",
    "yy": "%y",
    "mmmm": "%B",
    "mmm": "%b",
    "mm": "%m",
    "m": "%m",
    "dd": "%d",
    "d": "%d",
}
_KIND_SAMPLE = 1_000
_NOT_IN_NUMBER = r"[A-DF-Za-df-z$€£:]"
"""An amount may have a currency. A time may not: JAN-24 is not minus 24."""
_DOTTED_DATE = re.compile(r"\d\d\.\d\d|\d\d?\.(19|20)\d\d")


class Times(NamedTuple):
    """One entry for each row. Dates are microseconds from 1970, and `NONE` where there is none."""

    dates: Int64s
    """The only reading, or else the one with the day first."""
    unreadable: Bools
    zoned: Bools | None = None
    """Whether the date is in UTC, and not on the local wall clock."""
    month_first: Int64s | None = None
    """Where a date has two different readings, the one with the month first."""
    numbers: Int64s | None = None
    """The whole part, rounded down."""
    fractions: Floats | None = None


@dataclass
class TimeFacts:
    """What one table's times show, for settling how to read them together with other tables'."""

    kind: str = ""
    """"dates", "numbers", what numbers stand for (such as "Unix seconds"), or empty if there are no times."""
    examples: dict[str, tuple[int, str]] = field(default_factory=dict)
    """A line and its text for each of "any", "day first", "month first" and "either" that there is."""
    zoned: bool = False
    unzoned: bool = False
    has_clock: bool = False
    has_fractions: bool = False
    largest: int = 0
    short_years: list[int] = field(default_factory=list)
    """Of dates in three two-digit numbers: the least and greatest first number, and likewise last."""
    days_among_others: list[str] = field(default_factory=list)
    """The days, as 2024-01-31, of year-first dates in a column that also has other spellings."""


def date_format_of(text: str | None) -> str:
    """The option as a `strptime` format or one of `NUMBER_FORMATS`.

    >>> date_format_of("DD/MM/YYYY"), date_format_of("month-first")
    ('%d/%m/%Y', '%m/%d/%Y')
    """
    text = (text or "").strip()
    text = {"day-first": "%d/%m/%Y", "month-first": "%m/%d/%Y", "%s": "unix"}.get(text.lower(), text)
    if not text or text.lower() in NUMBER_FORMATS:
        return text.lower()
    if "%" not in text:
        day = re.split(r"[ t]h", text.lower())[0]
        text = re.sub("|".join(_SPELLED_OUT), lambda part: _SPELLED_OUT[part[0]], day)
    text = text.replace("%-", "%").replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%e", "%d")
    with suppress(ValueError, re.error):
        if datetime.strptime(datetime(2001, 2, 3).astimezone().strftime(text), text).year == 2001:
            return text
    raise InputError(
        f"--date-format {text!r} is not a format with a year. Write one like %d/%m/%Y, or number, unix or excel."
    )


class TimeReader:
    """Reads one table's times, a batch after another."""

    def __init__(self, name: str, date_format: str | None, amounts: AmountReader) -> None:
        """`name` is the column's. It tips the balance for numbers that might be dates."""
        counts_orders = _ORDER_NUMBER.fullmatch(plain_name(name))
        self.format = date_format_of(date_format) or ("number" if counts_orders else "")
        self.named_date = re.search("date|datum|stamp", plain_name(name)) is not None
        self.named_calendar = re.search("date|datum|month|monat", plain_name(name)) is not None
        self.guessing = not date_format
        letters = re.findall(r"%([dmbByY])", self.format)
        self.order = "".join(letters).lower().replace("b", "m")
        self.amounts = amounts
        self.facts = TimeFacts()

    def read(self, column: pa.Array, lines: Int64s, wanted: Bools) -> Times:
        """Rows that are not `wanted`, such as totals, are never unreadable."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            times = _typed(column)
        else:
            is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            column = column if is_number and "%" not in self.format else as_text(column)
            if self._holds_numbers(column):
                times = self._numbers(column, wanted)
            else:
                times = self._dates(as_text(column), lines)
        if times.numbers is None:
            outside = (times.dates != NONE) & ((times.dates < _EARLIEST) | (times.dates >= _LATEST))
            times.dates[outside] = NONE
            times.unreadable[outside] = True
        self._note(times, column, lines)
        return times._replace(unreadable=times.unreadable & wanted)

    def _note(self, times: Times, column: pa.Array, lines: Int64s) -> None:
        facts, dated = self.facts, times.dates != NONE
        if times.numbers is None and dated.any():
            facts.kind = "dates"
        if "any" not in facts.examples:
            self._example("any", dated if times.numbers is None else times.numbers != NONE, column, lines)
        zoned = np.count_nonzero(dated & times.zoned) if times.zoned is not None else 0
        facts.zoned |= bool(zoned)
        facts.unzoned |= bool(zoned < np.count_nonzero(dated))
        facts.has_clock = facts.has_clock or bool(np.any(times.dates[dated] % DAY))

    def _example(self, kind: str, rows: Bools, column: pa.Array, lines: Int64s) -> None:
        if kind not in self.facts.examples and rows.any():
            row = int(rows.argmax())
            self.facts.examples[kind] = int(lines[row]), column.slice(row, 1).cast(pa.string())[0].as_py()

    def _holds_numbers(self, column: pa.Array) -> bool:
        if self.facts.kind or "%" in self.format:
            return self.facts.kind not in ("", "dates")
        if column.type != pa.string() or not self.guessing:
            return True
        sample = column.drop_null().slice(0, _KIND_SAMPLE).to_pylist()
        texts = Counter(text for text in sample if text.lower() not in BLANK_WORDS)
        return 2 * sum(rows for text, rows in texts.items() if self._is_number(text)) > texts.total()

    def _is_number(self, text: str) -> bool:
        if re.search(_NOT_IN_NUMBER, text) or (self.named_calendar and _DOTTED_DATE.fullmatch(text)):
            return False
        return not all(map(math.isnan, readings(text)))

    def _numbers(self, column: pa.Array, wanted: Bools) -> Times:
        column = cast_if_possible(column, pa.int64())
        fractions = None
        if column.type == pa.int64():
            numbers, present = numbers_of(column, np.int64), is_present(column)
            unreadable = present & (np.abs(numbers) >= -NONE // 2)
        else:
            amounts, unreadable = self.amounts.read(column)
            unreadable |= np.abs(amounts) >= -NONE // 2
            if column.type == pa.string():
                lettered = pc.match_substring_regex(column, _NOT_IN_NUMBER).cast(pa.int8())
                unreadable |= numbers_of(lettered, np.bool_) & ~np.isnan(amounts)
            present = ~np.isnan(amounts) & ~unreadable
            amounts[~present] = 0
            numbers, fractions = np.floor(amounts).astype(np.int64), amounts % 1
            _restore_digits(numbers, column)
            self.facts.has_fractions |= bool(fractions.any())
        present &= ~unreadable & wanted
        self.facts.largest = max(self.facts.largest, int(np.abs(numbers).max(where=present, initial=0)))
        numbers[~present] = NONE
        times = Times(np.full(len(numbers), NONE), unreadable, None, None, numbers, fractions)
        if self.facts.kind == PLAIN or not present.any():
            return times
        parts = None if fractions is None else fractions[present]
        self.facts.kind, dates = as_dates(numbers[present], parts, self.format, self.named_date)
        if dates is None:
            return times
        times.dates[present] = dates
        unreadable |= present & (times.dates == NONE) & (numbers != 0)
        return times._replace(zoned=present if self.facts.kind.startswith("Unix") else None)

    def _dates(self, column: pa.Array, lines: Int64s) -> Times:
        for zone in () if self.order == "ydm" else (None, "UTC"):
            if (typed := cast_if_possible(column, pa.timestamp("us", zone))) is not column:
                return _typed(typed)
        coded = column.fill_null(to_texts([""])[0]).dictionary_encode()
        rows, parsed = from_arrow(coded.indices, np.int32), _parse(coded.dictionary, self.order)
        failed = np.flatnonzero((parsed[0] == NONE) & (parsed[1] == NONE))
        texts = coded.dictionary.take(to_arrow(failed)).to_pylist()
        blank = np.zeros(len(coded.dictionary), np.bool_)
        blank[failed] = [text.lower() in BLANK_WORDS or text.startswith("0000-00-00") for text in texts]
        if texts:
            order = self.order.replace("ydm", "ymd")
            parsed[:, failed] = _parse(to_texts([self._respell(text) for text in texts]), order)
        first, second, zoned, short_year = parsed
        has_first, has_second = first != NONE, second != NONE
        two_readings = has_first & has_second & (first != second)
        for kind, found in (
            ("day first", has_first & ~has_second),
            ("month first", has_second & ~has_first),
            ("either", two_readings),
        ):
            self._example(kind, found[rows], column, lines)
        self._note_year_first(coded.dictionary)
        self._note_short_years(coded.dictionary.take(to_arrow(np.flatnonzero(short_year))))
        return Times(
            np.where(has_first, first, second)[rows],
            (~has_first & ~has_second & ~blank)[rows],
            zoned.astype(np.bool_)[rows],
            np.where(two_readings, second, NONE)[rows] if two_readings.any() else None,
        )

    def _respell(self, text: str) -> str:
        if "%" in self.format:
            # A number has lost any leading zero.
            digits = len(datetime(2001, 2, 3).strftime(self.format)) if text.isdigit() else 0
            with suppress(ValueError):
                return datetime.strptime(text.zfill(digits), self.format).isoformat()
        return respell(text)

    def _note_year_first(self, texts: pa.Array) -> None:
        found = texts.filter(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d"))
        days = pc.unique(pc.utf8_slice_codeunits(found, 0, 10)).to_pylist()
        self.facts.days_among_others = sorted({*self.facts.days_among_others, *days})

    def _note_short_years(self, texts: pa.Array) -> None:
        parts = pc.extract_regex(
            pc.unique(pc.utf8_slice_codeunits(texts, 0, 8)), r"^(?P<a>\d\d)\D\d\d?\D(?P<b>\d\d)"
        )
        parts = parts.drop_null()
        if len(parts):
            first, last = (from_arrow(part.cast(pa.int64()), np.int64) for part in parts.flatten())
            known = self.facts.short_years
            firsts, lasts = [*known[:2], *first.tolist()], [*known[2:], *last.tolist()]
            self.facts.short_years = [min(firsts), max(firsts), min(lasts), max(lasts)]


def _typed(column: pa.Array) -> Times:
    zone = getattr(column.type, "tz", None)
    dates = numbers_of(column.cast(pa.timestamp("us", zone), safe=False).view(pa.int64()), np.int64)
    if column.null_count:
        dates[~is_present(column)] = NONE
    return Times(dates, np.zeros(len(dates), np.bool_), np.ones(len(dates), np.bool_) if zone else None)


def _parse(texts: pa.Array, order: str) -> Int64s:
    """(4, texts) The day-first and month-first readings, whether they are in UTC, and `Head.short_year`."""
    pieces = pc.split_pattern(texts, ":", max_splits=1)
    starts = from_arrow(pieces.offsets, np.int64)
    timed, flat = np.diff(starts) == 2, pieces.flatten()
    heads = np.empty((len(texts), len(Head._fields)), np.int64)
    tails = np.tile(np.array(Tail(0), np.int64), (len(texts), 1))
    for has_time in (False, True):
        if len(chosen := np.flatnonzero(timed == has_time)):
            found, places = distinct(flat.take(to_arrow(starts[chosen])))
            heads[chosen] = np.array([read_head(text, has_time, order) for text in found], np.int64)[places]
    if timed.any():
        found, places = distinct(flat.take(to_arrow(starts[:-1][timed] + 1)))
        tails[timed] = np.array([read_tail(text) for text in found], np.int64)[places]
    (first, second, hour, short_year), (past_hour, half, offset) = heads.T, tails.T
    valid = (
        (past_hour != NONE)
        & ((hour < 24) | (hour == 24) & (past_hour == 0))
        & ((half == 0) | (hour <= 12) | (half == PM))
    )
    hour = np.where(half == 0, hour, hour % 12 + 12 * (half == PM))
    zoned = offset != NONE
    clock = hour * HOUR + past_hour - np.where(zoned, offset, 0)
    days = [np.where(valid & (day != NONE), day + clock, NONE) for day in (first, second)]
    return np.array([*days, zoned, short_year], np.int64)


def _restore_digits(numbers: Int64s, column: pa.Array) -> None:
    """Whole numbers written as text keep the digits that a float loses."""
    if column.type == pa.string():
        long = np.flatnonzero(np.abs(numbers) > 2**53)
        for row, text in zip(long, column.take(to_arrow(long)).to_pylist(), strict=True):
            with suppress(ValueError):
                numbers[row] = int(text)

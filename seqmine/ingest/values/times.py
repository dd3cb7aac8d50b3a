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

from seqmine.ingest.values.amounts import AmountReader, readings
from seqmine.ingest.values.date_format import date_format_of
from seqmine.ingest.values.dates import DAY, NONE
from seqmine.ingest.values.numbered_dates import EXCEL, PLAIN, as_dates, is_unknown
from seqmine.ingest.values.spelled_dates import read_dates, respelled
from seqmine.ingest.values.text import (
    BLANK_WORDS,
    as_text,
    cast_if_possible,
    is_present,
    matches,
    numbers_of,
    plain_name,
)
from seqmine.ingest.values.time_of_day import joined
from seqmine.ingest.values.zones import in_utc, without_zones
from seqmine.kernels.arrays import Bools, Floats, Int64s, from_arrow, masked, to_arrow, to_texts

_SPANS = np.array(["0001", "0001-01-04", "1000", "3000-01-04", "9999", "10000"], "datetime64[us]").astype(
    np.int64
)
"""Where each span of readable dates begins and ends. The first and last hold what systems write for "unknown"."""
_ORDER_NUMBER = re.compile(r"(order|invoice|transaction|basket|receipt)(id|no|num|number)?")
_KIND_SAMPLE = 1_000
_NOT_IN_NUMBER = r"[A-DF-Za-df-z$€£:]"
"""An amount may have a currency. A time may not: JAN-24 is not minus 24."""
_ZERO_DATE = r"0000-00-00|00[/.-]00[/.-]0000|1900-01-00|(0?0[/.-]0?1|0?1/0?0)[/.-]1900"
"""As databases and spreadsheets write it."""
_BLANK = f"(?i)^(?:{'|'.join(map(re.escape, sorted(BLANK_WORDS)))})$|^(?:{_ZERO_DATE})"
_EXCEL_DAY = re.compile(r"\d{5}([.,]\d+)?")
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
    """A line and its text for each of "any", "day first", "month first", "either" and "dashed" that there is."""
    zoned: bool = False
    unzoned: bool = False
    has_clock: bool = False
    has_fractions: bool = False
    largest: int = 0
    short_years: list[int] = field(default_factory=list)
    """The least and greatest `Head.year_if_first`, and likewise `year_if_last`."""
    days_among_others: list[str] = field(default_factory=list)
    """The days, as 2024-01-31, of year-first dates in a column that also has other spellings."""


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

    def read(self, column: pa.Array, clocks: pa.Array | None, lines: Int64s, wanted: Bools) -> Times:
        """`clocks` are times of day. Rows that are not `wanted`, such as totals, are never unreadable."""
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if clocks is not None and self._holds_excel_days(column):
            times = self._excel_days_at(as_text(column), clocks, lines, wanted)
        elif clocks is None and (pa.types.is_timestamp(column.type) or pa.types.is_date(column.type)):
            times = _typed(column)
        else:
            column = column if clocks is None else joined(column, clocks)
            is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            column = column if is_number and "%" not in self.format else as_text(column)
            if self._holds_numbers(column):
                times = self._numbers(column, wanted)
            else:
                times = self._dates(as_text(column), lines)
        if times.numbers is None:
            odd = np.flatnonzero(
                (times.dates != NONE) & ((times.dates < _SPANS[2]) | (times.dates >= _SPANS[3]))
            )
            outside = odd[np.searchsorted(_SPANS, times.dates[odd], side="right") % 2 == 0]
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
        first = column.drop_null().slice(0, _KIND_SAMPLE)
        if matches(first, rf"{_NOT_IN_NUMBER}|^\d{{4}}-\d\d-").all():  # The usual case, told far quicker.
            return False
        texts = Counter(text for text in first.to_pylist() if text.lower() not in BLANK_WORDS)
        return 2 * sum(rows for text, rows in texts.items() if self._is_number(text)) > texts.total()

    def _holds_excel_days(self, column: pa.Array) -> bool:
        if self.facts.kind or not self.guessing:
            return self.facts.kind == EXCEL or self.format == "excel"
        sample = as_text(column.slice(0, _KIND_SAMPLE)).drop_null().to_pylist()
        return self.named_date and 2 * sum(bool(_EXCEL_DAY.fullmatch(text)) for text in sample) > len(sample)

    def _excel_days_at(self, column: pa.Array, clocks: pa.Array, lines: Int64s, wanted: Bools) -> Times:
        days = self._numbers(column, wanted)
        dated = days.dates != NONE
        written = masked(days.dates, dated).view(pa.timestamp("us")).cast(pa.string())
        times = self._dates(joined(written, clocks), lines)
        unreadable = times.unreadable | days.unreadable | (days.numbers != NONE) & ~dated
        return times._replace(unreadable=unreadable, numbers=days.numbers)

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
            amounts, unreadable = self.amounts.read(column, is_time=True)
            unreadable |= np.abs(amounts) >= -NONE // 2
            if column.type == pa.string():
                unreadable |= matches(column, _NOT_IN_NUMBER) & ~np.isnan(amounts)
            present = ~np.isnan(amounts) & ~unreadable
            amounts[~present] = 0
            numbers, fractions = np.floor(amounts).astype(np.int64), amounts % 1
            _restore_digits(numbers, column)
            self.facts.has_fractions |= bool(fractions.any())
        present &= ~unreadable & wanted
        self.facts.largest = max(self.facts.largest, int(np.abs(numbers).max(where=present, initial=0)))
        numbers[~present] = NONE
        times = Times(np.full(len(numbers), NONE), unreadable, numbers=numbers, fractions=fractions)
        if self.facts.kind == PLAIN or not present.any():
            return times
        parts = None if fractions is None else fractions[present]
        self.facts.kind, dates = as_dates(numbers[present], parts, self.format, self.named_date)
        if dates is None:
            return times
        times.dates[present] = dates
        undated = np.flatnonzero(present & (times.dates == NONE))
        unreadable[undated] = ~is_unknown(numbers[undated])
        return times._replace(zoned=present if self.facts.kind.startswith("Unix") else None)

    def _dates(self, column: pa.Array, lines: Int64s) -> Times:
        bare, zones = without_zones(column)
        times = self._bare_dates(bare, lines)
        return _in_zones(times, zones) if zones else times

    def _bare_dates(self, column: pa.Array, lines: Int64s) -> Times:
        for zone in () if self.order == "ydm" else (None, "UTC"):
            if (typed := cast_if_possible(column, pa.timestamp("us", zone))) is not column:
                return _typed(typed)
        coded = column.fill_null(to_texts([""])[0]).dictionary_encode()
        rows, parsed = from_arrow(coded.indices, np.int32), read_dates(coded.dictionary, self.order)
        failed = np.flatnonzero((parsed[0] == NONE) & (parsed[1] == NONE))
        blank = np.zeros(len(coded.dictionary), np.bool_)
        if len(failed):
            texts = coded.dictionary.take(to_arrow(failed))
            blank[failed] = matches(texts, _BLANK)
            if "%" in self.format:
                texts = to_texts([self._by_format(text) for text in texts.to_pylist()])
            parsed[:, failed] = read_dates(respelled(texts), self.order.replace("ydm", "ymd"))
        first, second, zoned, year_if_first, year_if_last, dashed = parsed
        has_first, has_second = first != NONE, second != NONE
        two_readings = has_first & has_second & (first != second)
        for kind, found in (
            ("day first", has_first & ~has_second),
            ("month first", has_second & ~has_first),
            ("either", two_readings),
            ("dashed", dashed > 0),
        ):
            self._example(kind, found[rows], column, lines)
        self._note_year_first(coded.dictionary)
        self._note_short_years(year_if_first[year_if_last >= 0], year_if_last[year_if_last >= 0])
        return Times(
            dates=np.where(has_first, first, second)[rows],
            unreadable=(~has_first & ~has_second & ~blank)[rows],
            zoned=zoned.astype(np.bool_)[rows],
            month_first=np.where(two_readings, second, NONE)[rows] if two_readings.any() else None,
        )

    def _by_format(self, text: str) -> str:
        """In ISO form, if it fits `--date-format`. A number has lost any leading zero."""
        digits = len(datetime(2001, 2, 3).strftime(self.format)) if text.isdigit() else 0
        with suppress(ValueError):
            return datetime.strptime(text.zfill(digits), self.format).isoformat()
        return text

    def _note_year_first(self, texts: pa.Array) -> None:
        found = texts.filter(pc.match_substring_regex(texts, r"^\d{4}-\d\d-\d\d"))
        days = pc.unique(pc.utf8_slice_codeunits(found, 0, 10)).to_pylist()
        self.facts.days_among_others = sorted({*self.facts.days_among_others, *days})

    def _note_short_years(self, first: Int64s, last: Int64s) -> None:
        if len(first):
            known = self.facts.short_years
            firsts, lasts = {*known[:2], *first.tolist()}, {*known[2:], *last.tolist()}
            self.facts.short_years = [min(firsts), max(firsts), min(lasts), max(lasts)]


def _in_zones(times: Times, zones: dict[str, Int64s]) -> Times:
    """A time that has an offset as well keeps to that."""
    zoned = np.zeros(len(times.dates), np.bool_) if times.zoned is None else times.zoned
    for zone, named in zones.items():
        rows = named[~zoned[named]]
        for dates in (times.dates, times.month_first):
            if dates is not None:
                dates[rows] = in_utc(dates[rows], zone)
        zoned[rows] = True
        times.unreadable[rows] |= times.dates[rows] == NONE
    return times._replace(zoned=zoned)


def _typed(column: pa.Array) -> Times:
    zone = getattr(column.type, "tz", None)
    dates = numbers_of(column.cast(pa.timestamp("us", zone), safe=False).view(pa.int64()), np.int64)
    if column.null_count:
        dates[~is_present(column)] = NONE
    return Times(dates, np.zeros(len(dates), np.bool_), np.ones(len(dates), np.bool_) if zone else None)


def _restore_digits(numbers: Int64s, column: pa.Array) -> None:
    """Whole numbers written as text keep the digits that a float loses."""
    if column.type == pa.string():
        long = np.flatnonzero(np.abs(numbers) > 2**53)
        for row, text in zip(long, column.take(to_arrow(long)).to_pylist(), strict=True):
            with suppress(ValueError):
                numbers[row] = int(text)

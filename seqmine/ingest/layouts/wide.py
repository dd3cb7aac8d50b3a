"""Wide tables: a column for each of a basket's items (`Item 1`, `Item 2`), or for each period (`Jan.24`, `Feb.24`)."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.ingest.columns import likeliest, matching
from seqmine.ingest.formats.table import Table, sample
from seqmine.ingest.layouts.unfolding import POSITION, Unfolding, unfolded
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.dates import month_number, year_number
from seqmine.ingest.values.text import (
    NULL_WORDS,
    as_text,
    is_among,
    is_present,
    matches,
    numbers_of,
    plain_name,
)
from seqmine.kernels.arrays import Int64s, to_arrow, to_texts, with_nulls
from seqmine.settings import Parsing

STATE, PERIOD = "state", "period"
_NUMBERED = re.compile(r"(\D*?[^\W\d_])[\W_]*(\d{1,4})(\D*)")
_PERIOD_WORD = re.compile(
    r"period|week|month|year|day|quarter|wave|age|time|semester|term|round|stage|state|status|visit|[apqstvwxy]"
)
_ITEM_WORDS = ("item", "product", "article")
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_MONTH_WORD = r"(?P<month>[^\W\d_]{3,10})"
_CALENDAR = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"x?{_YEAR}(?:[-/._ ]?m?(?P<month>[01]?\d))?",
        rf"(?P<month>[01]?\d)[-/._]{_YEAR}",
        rf"{_MONTH_WORD}[\W_]*(?:{_YEAR}|(?P<short_year>\d\d))?",
        rf"{_YEAR}[\W_]*{_MONTH_WORD}",
        rf"{_YEAR}[\W_]*q(?P<quarter>[1-4])",
        rf"q(?P<quarter>[1-4])[\W_]*{_YEAR}",
    )
]
_DATE = r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2})(?:[ T].*)?"


def item_columns(table: Table, settings: Parsing) -> Table | None:
    """Columns with the same numbers, such as `Qty 1` beside `Item 1`, go along. Numbered events are in order."""
    groups = _numbered_groups(table.columns)
    groups = {stem: places for stem, places in groups.items() if max(places) - min(places) < len(places)}
    if settings.item:
        stems = [stem for stem in groups if plain_name(stem) == plain_name(settings.item)]
    else:
        scores = {stem: max(likelihood(stem, "item"), likelihood(stem, "activity")) for stem in groups}
        stems = [stem for stem, score in scores.items() if score and score == max(scores.values())]
    singles = matching(table.columns, settings.item) if settings.item else likeliest(table.columns, "item")
    singles = [place for place in singles if not any(place in places.values() for places in groups.values())]
    if not stems or (singles and (settings.item or likelihood(table.columns[singles[0]], "item") > 1)):
        return None
    stem, numbers = stems[0], sorted(groups[stems[0]])
    names = [
        stem,
        *(
            other
            for other, places in groups.items()
            if other != stem and sorted(places) == numbers and not matching(table.columns, other)
        ),
    ]
    has_times = any(likelihood(name, "time") > 1 for name in names[1:])
    is_ordered = likelihood(stem, "activity") > 0 or plain_name(stem) in ("page", "url")
    sources = [groups[name][number] for name in names for number in numbers]
    unfold = partial(_unfold, to_arrow(np.array(numbers, np.int64)))
    unfolding = Unfolding(sources, [*names, POSITION], unfold, is_history=is_ordered and not has_times)
    defaults = {"item": stem} | ({"time": POSITION, "date_format": "number"} if unfolding.is_history else {})
    found = unfolded(table, unfolding, settings, defaults)
    if not unfolding.is_history and not settings.time:
        # An item's place in its basket is no time.
        return replace(found, columns=found.columns[:-1])
    return found


def period_columns(table: Table, settings: Parsing) -> Table | None:
    """Each cell is the state that the customer was in, or the item that they had, in its column's period."""
    columns = table.columns
    if (
        settings.item not in (None, STATE)
        or settings.time not in (None, PERIOD)
        or (matching(columns, STATE) and settings.item)
    ):
        return None
    if likeliest(columns, "item") or not (periods := _periods(columns)):
        return None
    has_customer = settings.customer or likeliest(columns, "customer") or matching(columns, "id")
    cells = pa.concat_arrays([as_text(column) for column in sample(table, list(periods))])
    if (len(periods) < 3 and not has_customer) or matches(cells, f"^{_DATE}$").any():
        return None
    if matches(cells, r"^\W*\d+[.,]\d*[1-9]\d*\W*$").any():
        raise InputError("it has a column for each period, with amounts in them. Items or states are needed.")
    own = [f"{name} (column)" if plain_name(name) in (STATE, PERIOD) else name for name in columns]
    unfolding = Unfolding(
        list(periods), [STATE, PERIOD], partial(_unfold, to_texts([*periods.values()])), is_history=True
    )
    is_numbered = all(period.isdigit() for period in periods.values())
    defaults = {"item": STATE, "time": PERIOD} | ({"date_format": "number"} if is_numbered else {})
    return unfolded(replace(table, columns=own), unfolding, settings, defaults)


def _numbered_groups(columns: list[str]) -> dict[str, dict[int, int]]:
    """The columns that differ only in a number, by the rest of their name, and then by the number."""
    groups: defaultdict[str, dict[int, int]] = defaultdict(dict)
    stems: dict[str, str] = {}
    for place, name in enumerate(columns):
        if match := _NUMBERED.fullmatch(name):
            stem = stems.setdefault(plain_name(match[1] + match[3]), match[1] + match[3])
            groups[stem][int(match[2])] = place
    for stem, places in groups.items():
        # The first may have no number, as in Item, Item 2; and pandas reads a repeated name as Item.1.
        if (
            plain_name(stem) in _ITEM_WORDS
            and min(places) in (1, 2)
            and len(first := matching(columns, stem)) == 1
        ):
            places[min(places) - 1] = first[0]
    return {stem: places for stem, places in groups.items() if len(places) > 1}


def _periods(columns: list[str]) -> dict[int, str]:
    """The columns that are named after periods, each with its date or number."""
    dates = {place: name for place, name in enumerate(columns) if re.fullmatch(_DATE, name)}
    months = {place: month for place, name in enumerate(columns) if (month := _month_of(name))}
    if len(dates) > 1:
        return dates
    if len(months) > 1:
        return _calendar_periods(months, columns)
    groups = [
        places
        for stem, places in _numbered_groups(columns).items()
        if _PERIOD_WORD.fullmatch(plain_name(stem))
    ]
    return {place: str(number) for number, place in max(groups, key=len, default={}).items()}


def _month_of(name: str) -> tuple[int, int] | None:
    """The year and the month, each 0 if the name has none. A quarter is its first month.

    >>> [_month_of(name) for name in ("Jul.93", "2024-Q2", "2021", "March", "margin")]
    [(1993, 7), (2024, 4), (2021, 0), (0, 3), None]
    """
    found = next((match.groupdict() for pattern in _CALENDAR if (match := pattern.fullmatch(name))), {})
    month = (
        3 * int(found["quarter"]) - 2
        if found.get("quarter")
        else month_number((found.get("month") or "0").lower())
    )
    if not found or month > 12 or (found.get("month") and not month):
        return None
    return year_number(found.get("year") or found.get("short_year") or "0"), month


def _calendar_periods(months: dict[int, tuple[int, int]], columns: list[str]) -> dict[int, str]:
    """`Jan 24` may be a day, and `Jan` has no year. Unless such names give even steps, the columns' order stands."""
    if not any(month for _, month in months.values()):
        return {place: str(year) for place, (year, _) in months.items()}
    months = {place: each for place, each in months.items() if each[1]}
    steps = {
        later - earlier
        for earlier, later in pairwise(sorted(12 * year + month for year, month in months.values()))
    }
    has_years = all(re.search(r"\d{4}", columns[place]) for place in months)
    if all(year for year, _ in months.values()) and (has_years or steps in ({1}, {3}, {6})):
        return {place: f"{year}-{month:02}-01" for place, (year, month) in months.items()}
    names = [columns[place] for place in months]
    if len(names) > 2 and names == sorted(names) and not any(year for year, _ in months.values()):
        return {place: str(month) for place, (_, month) in months.items()}
    return {place: str(number) for number, place in enumerate(months, 1)}


def _unfold(labels: pa.Array, cells: list[pa.Array], lines: Int64s) -> tuple[Int64s, list[pa.Array]]:
    """A row for each filled cell of the first group of columns, or one if none is, with its column's label."""
    width, count = len(labels), len(lines)
    stacks = [_stacked(cells[start : start + width]) for start in range(0, len(cells), width)]
    filled = is_present(stacks[0]).reshape(width, count).T.copy()
    filled[:, 0] |= ~filled.any(axis=1)
    rows, places = np.nonzero(filled)
    return rows, [
        *(stack.take(to_arrow(places * count + rows)) for stack in stacks),
        labels.take(to_arrow(places)),
    ]


def _stacked(columns: list[pa.Array]) -> pa.Array:
    """One after another. R and pandas write an empty cell of a short row as NA."""
    if len({column.type for column in columns}) == 1 and (
        pa.types.is_floating(columns[0].type) or pa.types.is_temporal(columns[0].type)
    ):
        stack = pa.concat_arrays(columns)
        return (
            with_nulls(stack, ~is_present(stack) | np.isnan(numbers_of(stack, np.float64)))
            if pa.types.is_floating(stack.type)
            else stack
        )
    texts = pa.concat_arrays([as_text(column) for column in columns])
    return with_nulls(texts, is_among(texts, (*NULL_WORDS, "NA", "NaN")))

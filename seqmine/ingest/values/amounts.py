"""Numbers as people write them: `1.234,50 €`, `$1,234.50`, `(3)`, `3-`."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.values.text import (
    BLANK_WORDS,
    as_text,
    cast_if_possible,
    distinct,
    is_present,
    numbers_of,
    widened,
)
from seqmine.kernels.arrays import Bools, Floats, letters_of

CURRENCY = r"(?:[A-Z]{0,3}[$€£¥₹₩₽₺₪₫฿¢₴₦₱]|[A-Z]{3}|kr\.?|zł|Kč|Ft|Fr\.|Rs\.?|lei|円|元)"
_AMOUNT = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])?(?:{CURRENCY}(?P<late_sign>[-+(])?)?"
    r"(?P<digits>[0-9.,']*[0-9][.,]?)(?P<exponent>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<end_sign>-)?\)?{CURRENCY}?\)?"
)
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:(?:[{group}'][0-9]{{3}})*|(?:{group}[0-9]{{2}})*)[{group}'][0-9]{{3}})"
        rf"(?:{decimal}[0-9]*)?"
    )
    for mark, decimal, group in (("point", r"\.", ","), ("comma", ",", r"\."))
}
_PLAIN = {
    "point": str.maketrans("", "", ",'"),
    "comma": str.maketrans(",", ".", ".'"),
}
MINUS_SIGNS = "-−–"
_SIGNS = str.maketrans(dict.fromkeys(MINUS_SIGNS, "-") | {"’": "'"})
_USUAL_SIGNS = "$€£ \xa0"
_FIRST_LOOK = 500


@lru_cache(maxsize=1 << 16)
def readings(text: str) -> tuple[float, float]:
    """The amount if the decimal mark is a point, and if it is a comma; NaN where it can't be.

    >>> readings("1,234"), readings("-1.234,50 €")
    ((1234.0, 1.234), (nan, -1234.5))
    """
    match = (
        _AMOUNT.fullmatch(
            "".join(unicodedata.normalize("NFKC", text).split()).translate(_SIGNS).removeprefix("'")
        )
        if len(text) < 100
        else None
    )
    if not match:
        return math.nan, math.nan
    negative = {match["open"], match["sign"], match["late_sign"], match["end_sign"]} & {"(", "-"}
    point, comma = (
        float(match["digits"].translate(_PLAIN[mark]) + (match["exponent"] or "")) * (-1 if negative else 1)
        if pattern.fullmatch(match["digits"])
        else math.nan
        for mark, pattern in _DIGITS.items()
    )
    return point, comma


@dataclass
class AmountReader:
    """Reads one table's numbers, learning its decimal mark from those that have only one reading."""

    given: str | None
    point_by_default: bool
    shown: dict[str, str] = field(default_factory=dict)
    """An amount that shows each mark."""
    assumed: dict[str, str] = field(default_factory=dict)
    """An amount with two readings, for each mark by which one was read."""
    suggests_thousands: bool = False
    """Whether a column has an amount like 1.234 with a currency, or beside whole numbers."""

    def read(self, column: pa.Array, *, exact: bool = True, is_time: bool = False) -> tuple[Floats, Bools]:
        """The amounts, NaN where blank or unreadable, and which are unreadable. Inexact is right in sign."""
        column = widened(column.dictionary_decode() if pa.types.is_dictionary(column.type) else column)
        if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
            column = self._cast(as_text(column))
        if column.type == pa.string():
            amounts, unreadable = self._read_text(column, exact, is_time)
        else:
            amounts = numbers_of(column.cast(pa.float64(), safe=False), np.float64)
            amounts[~is_present(column)] = np.nan
            unreadable = np.zeros(len(column), np.bool_)
        endless = np.isinf(amounts)
        amounts[endless] = np.nan
        return amounts, unreadable | endless

    def learn(self, column: pa.Array) -> None:
        """Look for the mark in a column before any is read, since one column may settle another."""
        for part in (column[:_FIRST_LOOK], column):
            if not self.shown and not self.given:
                self.read(part, exact=False)

    def finish(self) -> list[str]:
        """Refuse a reading that nothing supports. Give a note on one that only custom does."""
        for mark, text in self.assumed.items():
            if self.shown.keys() == {mark}:
                continue
            point, comma = readings(text)
            if self.shown or not self.point_by_default or self.suggests_thousands:
                raise InputError(
                    f"the amount {text!r} could be {point:g} or {comma:g}. "
                    "Give --decimal point for the first, or --decimal comma."
                )
            return [f"Amounts have a decimal point: {text} is {point:g}. If not, give --decimal comma."]
        return []

    def _cast(self, texts: pa.Array) -> pa.Array:
        """As numbers, if none needs more than the mark that is known. Otherwise as they are."""
        marks = [self.given] if self.given else [*self.shown]
        if len(marks) != 1:
            return cast_if_possible(texts, pa.int64())
        bare = pc.utf8_trim(texts, _USUAL_SIGNS)
        if marks == ["comma"]:
            if ord(".") in letters_of(bare):
                return texts
            bare = pc.replace_substring(bare, ",", ".")
        numbers = cast_if_possible(bare, pa.float64())
        return texts if numbers is bare else numbers

    def _read_text(self, column: pa.Array, exact: bool, is_time: bool) -> tuple[Floats, Bools]:
        texts, rows = distinct(column)
        point, comma = np.array([readings(text or "") for text in texts]).reshape(-1, 2).T
        if self.given:
            amounts = point if self.given == "point" else comma
        else:
            for mark, own, other in (("point", point, comma), ("comma", comma, point)):
                for place in np.flatnonzero(np.isnan(other) & ~np.isnan(own))[:1]:
                    self.shown.setdefault(mark, texts[place])
            mark, first, second = (
                ("comma", comma, point) if self.shown.keys() == {"comma"} else ("point", point, comma)
            )
            for place in np.flatnonzero((point < comma) | (point > comma))[: int(exact)]:
                self.assumed.setdefault(mark, texts[place])
            if exact and not is_time and len(dotted := np.flatnonzero(point < comma)):
                has_currency = re.search(CURRENCY, texts[dotted[0]]) is not None
                self.suggests_thousands |= has_currency or bool(np.any((point == comma) & (point != 0)))
            amounts = np.where(np.isnan(first), second, first)
        blank = np.array(
            [(text or "").lower().strip(_USUAL_SIGNS) in BLANK_WORDS for text in texts], np.bool_
        )
        return amounts[rows], (np.isnan(amounts) & ~blank)[rows]

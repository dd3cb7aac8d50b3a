"""Ids and items as text: trimmed, NFC-normalised, and otherwise as written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date, datetime, time
from decimal import Context, Decimal
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.limits import LONGEST_FIELD
from seqmine.kernels.arrays import (
    Array,
    Bools,
    Int32s,
    from_arrow,
    letters_of,
    to_arrow,
    to_texts,
    with_nulls,
)

BLANK_WORDS = frozenset({"", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "-", "--", "–", "—"})
"""What stands for no time or no amount."""
NULL_WORDS = ("\\N", "NULL", "null", "(null)", "<NA>", "#N/A", "(not set)")
"""What programs write for a missing name. `NA` and `None` may be names."""
COLLECTIONS = (list, tuple, set, frozenset, np.ndarray, range)
TOTAL = re.compile(r"\W*((grand |sub-?)?totals?|sum|summe|gesamt(summe)?|totaal|totale)\b", re.IGNORECASE)
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
_SPREADSHEET_FORM = r'^(?:(0|-?[1-9][0-9]*)[.,]0|="(.*)")$'
"""A whole number stored as a fraction, and text that an export shields from Excel as a formula."""
_INEXACT_IDS = "it holds ids as floating-point numbers too long to be exact. Store them as text."
_ALL_DIGITS = Context(prec=100)


class WrittenNumber(str):
    """A number that keeps its spelling, in case it is an id."""


_NO_KEYS = (bool, np.bool_, np.float16, np.float32, WrittenNumber, tuple)
"""These may equal values that are written otherwise, as True equals 1, or may have no hash."""


def cell_text(cell: object) -> str:
    """A value of any type as a person would write it, and nothing for a missing one.

    >>> [cell_text(cell) for cell in (17850.0, 2.5, None, float("nan"), "007")]
    ['17850', '2.5', '', '', '007']
    """
    if isinstance(cell, str):
        return cell
    if isinstance(cell, int):
        return str(cell)
    if isinstance(cell, float) and 1e-4 <= abs(cell) < 1e16:  # These print without an exponent.
        return str(cell).removesuffix(".0")
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, Real | Decimal):
        return "" if cell != cell else f"{Decimal(str(cell)).normalize(_ALL_DIGITS):f}"
    if isinstance(cell, bytes):
        return cell.hex()
    return cell.isoformat().replace("T", " ") if isinstance(cell, date | time) else str(cell)


def id_text(cell: object, exact_below: float) -> str:
    """Like `cell_text`, but refuses a float that has lost digits."""
    if isinstance(cell, float) and abs(cell) >= exact_below:
        raise InputError(_INEXACT_IDS)
    return cell_text(cell)


def amount_text(cell: object) -> str:
    """Like `cell_text`, but a true number gets no decimal mark, so that no reading of marks can change it.

    >>> amount_text(1.234), amount_text("1.234")
    ('1234e-3', '1.234')
    """
    if isinstance(cell, WrittenNumber):
        cell = float(cell)
    if isinstance(cell, str):
        return cell
    text = cell_text(cell)
    whole, _, fraction = text.partition(".")
    return f"{whole}{fraction}e-{len(fraction)}" if fraction.isdigit() else text


def coded_text(cells: Sequence[Any], write: Callable[[object], str] = cell_text) -> pa.DictionaryArray:
    """Values as text. Each different one is written only once."""
    kinds = set(map(type, cells))
    # When clocks go back, a time equals its repeat an hour later.
    repeated = datetime in kinds and any(getattr(cell, "fold", 0) for cell in cells)
    if repeated or any(kind.__hash__ is None or issubclass(kind, _NO_KEYS) for kind in kinds):
        cells = [*map(write, cells)]
    places: defaultdict[object, int] = defaultdict(count().__next__)
    rows = np.fromiter(map(places.__getitem__, cells), np.int32, len(cells))
    return pa.DictionaryArray.from_arrays(to_arrow(rows), to_texts([*map(write, places)]))


def widened(column: pa.Array) -> pa.Array:
    """Short floats and decimals as the doubles that print the same: 0.1 doesn't become 0.100000001."""
    if column.type == pa.float32() or pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())
    return column


def is_present(column: pa.Array) -> Bools:
    if not column.null_count:
        return np.ones(len(column), np.bool_)
    return from_arrow(column.is_valid(), np.bool_)


def numbers_of(column: pa.Array, dtype: type[np.generic]) -> Array:
    """A numeric column, with 0 for null."""
    if column.null_count:
        column = column.fill_null(to_arrow(np.zeros(1, np.int8)).cast(column.type)[0])
    return from_arrow(column, dtype)


def matches(texts: pa.Array, pattern: str) -> Bools:
    """Where the regular expression is found. A null has no match."""
    return numbers_of(pc.match_substring_regex(texts, pattern).cast(pa.int8()), np.bool_)


def cast_if_possible(column: pa.Array, kind: pa.DataType) -> pa.Array:
    """The column as it is if any value won't convert. A few are tried first, since every failure is slow."""
    try:
        column.slice(0, 200).cast(kind)
        return column.cast(kind)
    except pa.ArrowInvalid:
        return column


def distinct(column: pa.Array) -> tuple[list[Any], Int32s]:
    """The different values, with None for null, and which of them each row has."""
    coded = column.dictionary_encode(null_encoding="encode")
    return coded.dictionary.to_pylist(), from_arrow(coded.indices, np.int32)


def as_text(column: pa.Array) -> pa.Array:
    """Trimmed text, with null for a blank."""
    if pa.types.is_dictionary(column.type):
        return as_text(column.dictionary).take(column.indices)
    if pa.types.is_nested(column.type):
        raise InputError(f"it holds values of type {column.type}, where plain ones are needed.")
    if isinstance(column.type, pa.BaseExtensionType):
        return as_text(coded_text(column.to_pylist()))
    if pa.types.is_integer(column.type) or pa.types.is_null(column.type):
        return column.cast(pa.string())
    if not (is_text(column) or _is_utf8(column)):
        values, rows = distinct(widened(column) if pa.types.is_floating(column.type) else column)
        return as_text(to_texts([cell_text(value) for value in values])).take(to_arrow(rows))
    column = column.cast(pa.string())
    if letters_of(column).view(np.int8).min(initial=127) <= ord(" "):  # Every byte beyond ASCII is negative.
        column = pc.utf8_trim(column, _SPACES)
    lengths = numbers_of(pc.binary_length(column), np.int32)
    if lengths.max(initial=0) > LONGEST_FIELD:
        raise InputError(f"it has a field of {lengths.max():,} bytes, and the limit is {LONGEST_FIELD:,}.")
    return with_nulls(column, lengths == 0)


def as_names(column: pa.Array) -> pa.Array:
    """Ids or names, with null for a blank. Whole numbers stay numbers, which are quicker to group."""
    if pa.types.is_dictionary(column.type):
        return as_names(column.dictionary).take(column.indices)
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        return column
    if pa.types.is_floating(column.type):
        sizes = np.abs(numbers_of(column.cast(pa.float64()), np.float64))
        if np.any(sizes >= 2 ** (np.finfo(f"f{column.type.byte_width}").nmant + 1)):
            raise InputError(_INEXACT_IDS)
    column = as_text(column)
    if not len(column) or column.null_count == len(column):
        return column
    column = composed(column)
    if _may_be_spreadsheet_form(column):
        coded = column.dictionary_encode()
        plain = pc.replace_substring_regex(coded.dictionary, _SPREADSHEET_FORM, r"\1\2")
        column = as_text(plain).take(coded.indices)
    return column


def composed(texts: pa.Array) -> pa.Array:
    """In Unicode's form NFC. Older pyarrow's `utf8_normalize` only decomposes."""
    if letters_of(texts).max(initial=0) < 0x80:
        return texts
    coded = texts.dictionary_encode()
    names = [unicodedata.normalize("NFC", name) for name in coded.dictionary.to_pylist()]
    return to_texts(names).take(coded.indices)


def is_among(texts: pa.Array, words: Sequence[str]) -> Bools:
    """Which are one of a few words. Most columns are ruled out by their first letters alone."""
    if texts.type == pa.string() and len(letters := letters_of(texts)):
        starts = np.frombuffer(texts.buffers()[1], np.int32, texts.offset + len(texts))[texts.offset :]
        begins = np.zeros(256, np.bool_)
        begins[[word.encode()[0] for word in words if word]] = True
        if begins[letters.take(starts - starts[0], mode="clip")].any():
            return from_arrow(pc.is_in(texts, to_texts(words)), np.bool_)
    elif pa.types.is_integer(texts.type) and any(word.lstrip("-").isdigit() for word in words):
        return is_among(texts.cast(pa.string()), words)
    return np.zeros(len(texts), np.bool_)


def plain_name(name: str) -> str:
    """A column's name without case, spacing or punctuation.

    >>> plain_name(" Customer_ID ")
    'customerid'
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def trimmed(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip(_SPACES))


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _is_utf8(column: pa.Array) -> bool:
    """Some writers of Parquet store text as plain bytes."""
    is_bytes = column.type in (pa.binary(), pa.large_binary(), pa.binary_view())
    return is_bytes and is_text(cast_if_possible(column, pa.string()))


def _may_be_spreadsheet_form(column: pa.Array) -> bool:
    letters = np.frombuffer(column.buffers()[2], np.uint8)
    ends = np.frombuffer(column.buffers()[1], np.int32)[column.offset + 1 : column.offset + len(column) + 1]
    last, before = letters.take(ends - 1, mode="clip"), letters.take(ends - 2, mode="clip")
    return bool(
        np.any((last == ord('"')) | (last == ord("0")) & ((before == ord(".")) | (before == ord(","))))
    )

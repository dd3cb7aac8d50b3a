"""Telling a list of rows, such as `[customer, time, items]`, from a list of customers' sequences."""

import re
from collections.abc import Sequence
from datetime import date
from numbers import Real
from typing import Any

import numpy as np

from seqmine.errors import InputError
from seqmine.ingest.columns import NEEDED, roles_named
from seqmine.ingest.formats.header import given_names
from seqmine.ingest.values.text import COLLECTIONS
from seqmine.settings import Parsing

_ROWS_LOOKED_AT = 200
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}\b.*")
_LEAST_DATE = 19_000_101
"""A smaller number is neither yyyymmdd nor a Unix time of the last decades."""


def as_columns(rows: Sequence[Any], settings: Parsing) -> dict[str, list[object]] | None:
    """The columns, if these are rows: equally long, with a time in one place and other kinds of value in others."""
    first = rows[:_ROWS_LOOKED_AT]
    if not first or not all(isinstance(row, list | tuple) and len(row) == len(first[0]) > 2 for row in first):
        return None
    if settings.columns:
        names = given_names(settings.columns, len(first[0]))
    elif (
        _are_rows(first[1:])
        and all(isinstance(cell, str) for cell in first[0])
        and roles_named(first[0], settings) > 1
    ):
        names, rows = list(first[0]), rows[1:]
    elif not _are_rows(first):
        return None
    elif len(first[0]) == len(NEEDED) and _time_place(_kinds(first)) == 1:
        names = list(NEEDED)
    else:
        raise InputError(
            "The list seems to be rows, and not customers' baskets. Name their columns in order, as in "
            "columns=['customer', 'item', 'time']. If they are customers, make each basket a list."
        )
    if odd := [
        number
        for number, row in enumerate(rows, 1)
        if not isinstance(row, list | tuple) or len(row) != len(names)
    ]:
        raise InputError(f"Row {odd[0]:,} of the list does not have {len(names)} values, as the first do.")
    return {name: [row[place] for row in rows] for place, name in enumerate(names)}


def _are_rows(rows: Sequence[Any]) -> bool:
    """Sequences have the same kinds of value in every place. One row tells only by a date."""
    kinds = _kinds(rows)
    time = _time_place(kinds)
    if time is None or "list" in kinds[0] or all(kind == kinds[time] for kind in kinds):
        return False
    return kinds[time] == {"date"} or (len(rows) > 1 and len(kinds[0]) == 1)


def _time_place(kinds: list[set[str]]) -> int | None:
    """Of the likeliest kind of time. Among plain numbers, the second place is the usual one."""
    places = [1, *range(len(kinds))] if kinds else []
    return next(
        (place for time in ("date", "long number", "number") for place in places if kinds[place] == {time}),
        None,
    )


def _kinds(rows: Sequence[Any]) -> list[set[str]]:
    return [{_kind(cell) for cell in column if cell is not None} for column in zip(*rows, strict=True)]


def _kind(cell: object) -> str:
    if isinstance(cell, COLLECTIONS):
        return "list"
    if isinstance(cell, date | np.datetime64) or (isinstance(cell, str) and _DATE.fullmatch(cell)):
        return "date"
    if isinstance(cell, Real) or (isinstance(cell, str) and cell.isdecimal()):
        return "long number" if float(cell) >= _LEAST_DATE else "number"
    return "text"

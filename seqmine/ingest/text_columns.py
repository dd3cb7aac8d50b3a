"""The columns of a user's table, which arrives as text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest import read_table
from seqmine.kernels.arrays import Bools, Floats, from_arrow, to_texts

YES = ("yes", "y", "true", "t", "1", "1.0", "+", "positive")
NO = ("no", "n", "false", "f", "0", "0.0", "-", "negative")
_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


class Columns:
    """Columns by their role. Rows count from 1, after the header."""

    def __init__(self, source: Any, roles: Mapping[str, Iterable[str]]) -> None:
        """`roles` gives the other names that each role's column may have. Case and spacing don't matter."""
        self.origin = origin_of(source)
        self.table = read_table(source)
        headers = defaultdict(list)
        for name in self.table.column_names:
            headers["_".join(name.lower().replace("-", " ").split())].append(name)
        self.names: dict[str, str] = {}
        for role, others in roles.items():
            match next((headers[name] for name in (role, *others) if name in headers), []):
                case [name]:
                    self.names[role] = name
                case [one, other, *_]:
                    raise InputError(f"{self.origin} has both {one!r} and {other!r}. Remove or rename one.")

    def __contains__(self, role: str) -> bool:
        return role in self.names

    def require(self, *roles: str) -> None:
        if missing := [role for role in roles if role not in self]:
            raise InputError(
                f"{self.origin} has no column {missing[0]!r}. It needs {', '.join(roles)}, "
                f"and has {', '.join(self.table.column_names)}."
            )
        if not len(self.table):
            raise InputError(f"{self.origin} has no rows.")

    def text(self, role: str, *, may_be_blank: bool = False) -> pa.ChunkedArray:
        column = self.table[self.names[role]]
        if not may_be_blank:
            self.check(role, is_filled(column), "filled in")
        return column

    def numbers(self, role: str) -> Floats:
        column = self.table[self.names[role]]
        self.check(role, bools_of(pc.match_substring_regex(column, _NUMBER)), "a number such as -1 or 0.25")
        numbers = from_arrow(column.cast(pa.float64()), np.float64)
        self.check(role, np.abs(numbers) < 1e100, "below 1e100 in size")
        return numbers

    def switches(self, role: str) -> Bools:
        """A blank is no."""
        lowered = pc.utf8_lower(self.table[self.names[role]])
        self.check(role, bools_of(pc.is_in(lowered, to_texts([*YES, *NO, ""]))), "true or false")
        return bools_of(pc.is_in(lowered, to_texts(YES)))

    def check(self, role: str, is_right: Bools, should_be: str) -> None:
        if not is_right.all():
            row, name = int(is_right.argmin()), self.names[role]
            value = self.table[name][row].as_py()
            raise InputError(
                f"{self.origin}, row {row + 1:,}: {name} is {value!r}, and should be {should_be}."
            )


def origin_of(source: Any) -> str:
    """What a message calls a file or a frame."""
    return Path(source).name if isinstance(source, str | PathLike) else "The table"


def bools_of(column: pa.ChunkedArray) -> Bools:
    return from_arrow(column, np.bool_)


def is_filled(texts: pa.ChunkedArray) -> Bools:
    return from_arrow(pc.binary_length(texts), np.bool_)

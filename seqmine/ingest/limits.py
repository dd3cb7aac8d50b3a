"""Limits on the input, far above real use."""

from seqmine.errors import InputError

MOST_COLUMNS = 20_000
LONGEST_FIELD = 1_000_000
"""Bytes in a field of a column that is used."""
LONGEST_LINE = 16_000_000
"""Characters in a row of a text file."""
UNPACKED_FLOOR = 200_000_000
UNPACKED_RATIO = 200
"""An archive may unpack to the floor, or to this many times its own size if that is more."""


def long_line() -> InputError:
    return InputError(f"it has a line of over {LONGEST_LINE:,} characters, which is the limit.")


def check_columns(count: int) -> None:
    if count > MOST_COLUMNS:
        raise InputError(f"it has {count:,} columns, and the limit is {MOST_COLUMNS:,}.")


def check_unpacked(size: int, packed: int) -> None:
    if size > max(UNPACKED_FLOOR, packed * UNPACKED_RATIO):
        raise InputError(
            f"it unpacks to over {UNPACKED_RATIO} times its size, which is the limit. "
            "If it really is an export, unpack it first."
        )

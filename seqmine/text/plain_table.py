"""A table as plain text, for the terminal and for results that print themselves."""

from collections.abc import Iterator, Sequence
from itertools import repeat


def plain_table(headers: Sequence[str], rows: Sequence[Sequence[str]], figures: range) -> str:
    """The columns in `figures` are aligned right.

    >>> print(plain_table(["Item", "Count"], [["tent", "7"]], range(1, 2)))
    Item  Count
    tent      7
    """
    return "\n".join(aligned_lines(list(zip(headers, *rows, strict=True)), figures))


def aligned_lines(columns: Sequence[Sequence[str]], figures: range) -> Iterator[str]:
    """Each column has its header first. No Python code runs for a cell, since a table may have millions."""
    padded = [
        map(str.rjust if place in figures else str.ljust, cells, repeat(max(map(len, cells))))
        for place, cells in enumerate(columns)
    ]
    return map(str.rstrip, map("  ".join, zip(*padded, strict=True)))

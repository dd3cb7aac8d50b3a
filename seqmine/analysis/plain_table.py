"""A small table as plain text, for results that print themselves."""

from collections.abc import Sequence


def plain_table(headers: Sequence[str], rows: Sequence[Sequence[str]], figures: range) -> str:
    """The columns in `figures` are aligned right.

    >>> print(plain_table(["Item", "Count"], [["tent", "7"]], range(1, 2)))
    Item  Count
    tent      7
    """
    columns = list(zip(headers, *rows, strict=True))
    padded = [
        [(str.rjust if place in figures else str.ljust)(cell, max(map(len, cells))) for cell in cells]
        for place, cells in enumerate(columns)
    ]
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded, strict=True))

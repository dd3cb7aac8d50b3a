"""Quotes that are not where the CSV standard has them."""

import re

import numpy as np

from seqmine.kernels.arrays import Bytes, Int64s


def is_well_quoted(text: Bytes, quotes: Int64s, separator: str, quote: str) -> bool:
    """Whether the quote at each of these places opens a field, closes one, or is one of a doubled pair."""
    if len(quotes) % 2:
        return False
    is_edge = np.zeros(256, np.bool_)
    is_edge[[ord(separator), ord(quote), ord("\n")]] = True
    before, after = text.take(quotes[::2] - 1, mode="clip"), text.take(quotes[1::2] + 1, mode="clip")
    return bool(is_edge[before].all() and is_edge[after].all())


def requoted(line: str, separator: str) -> str:
    r"""A row's first line in standard form, if it escapes with backslashes or a field only begins with a quote.

    >>> print(requoted(r'a,"12\" pan"', ","), requoted('a,"Big" tent', ",").count('"'))
    a,"12"" pan" 6
    """
    between = re.escape(separator)
    field = rf'(?: *+"(?:[^"]|"")*+" *+| *+[^"{between}][^{between}]*+| *+)'
    row = re.compile(rf"{field}(?:{between}{field})*+")
    text = line.rstrip("\n")
    if row.fullmatch(text):
        return line
    begun = rf'(?<![^{between}])"[^"{between}]++" *+[^"{between}][^{between}]*+'
    for mended in (
        text.replace('\\"', '""'),
        re.sub(begun, lambda found: '"' + found[0].replace('"', '""') + '"', text),
    ):
        if row.fullmatch(mended):
            return mended + line[len(text) :]
    return line

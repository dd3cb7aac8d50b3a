"""Telling SPMF text from a table, without loading the kernels that read it."""

import gzip
import re
from io import BufferedIOBase
from itertools import filterfalse, islice
from pathlib import Path

SPMF_START = 1 << 16
"""So many characters tell."""
_LINES_LOOKED_AT = 3
_NOTE = re.compile(r"\s*([#%@].*)?")


def is_spmf_text(start: str) -> bool:
    r"""Whether one of the first lines ends as a sequence does.

    >>> is_spmf_text("@CONVERTED\n<3> 1[2] -1 -2 SUtility:2\n"), is_spmf_text("1 20240313 -1\n")
    (True, False)
    """
    if "\0" in start:
        return False
    lines = list(islice(filterfalse(_NOTE.fullmatch, start.splitlines()), _LINES_LOOKED_AT))
    if len(lines) == 1 and len(start) > SPMF_START // 2:
        return lines[0].count(" -1 ") > 1 and "," not in lines[0]
    # Below a table's header, the -1 and -2 of a return are no marks. A title has no tab.
    first = lines[: 1 if lines and "\t" in lines[0] else _LINES_LOOKED_AT]
    words = [line.partition("SUtility:")[0].split() for line in first]
    return any(each[-1:] == ["-2"] and "-1" in each for each in words)


def open_gzip_or_plain(path: str | Path) -> BufferedIOBase:
    with open(path, "rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzip else open(path, "rb")

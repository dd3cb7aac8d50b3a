"""Telling SPMF text from a table, without loading the kernels that read it."""

import gzip
import re
from io import BufferedIOBase
from pathlib import Path

SPMF_START = 1 << 16
"""So many characters tell."""
_NOTE = re.compile(r"\s*([#%@].*)?")


def is_spmf_text(start: str) -> bool:
    r"""Whether the first line that is no note ends as a sequence does.

    >>> is_spmf_text("@CONVERTED\n<3> 1[2] -1 -2 SUtility:2\n"), is_spmf_text("1 20240313 -1\n")
    (True, False)
    """
    lines = [line for line in start.splitlines() if not _NOTE.fullmatch(line)]
    if len(lines) == 1 and len(start) > SPMF_START // 2:
        return lines[0].count(" -1 ") > 1 and "," not in lines[0]
    words = lines[0].split() if lines else []
    if words and words[-1].startswith("SUtility:"):
        words.pop()
    return words[-1:] == ["-2"] and "-1" in words


def open_gzip_or_plain(path: str | Path) -> BufferedIOBase:
    with open(path, "rb") as file:
        is_gzip = file.read(2) == b"\x1f\x8b"
    return gzip.open(path) if is_gzip else open(path, "rb")

"""A date and its time of day, in two columns."""

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.arrays import to_texts
from seqmine.ingest.text import as_text

_MIDNIGHT = r"(?i)[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)(Z| ?UTC| ?[-+]\d\d:?\d\d)?$"
_DAY_ZERO = r"^(1899-12-3[01]|1900-01-01|1970-01-01)[ T]"
"""The date that a program without a type for times of day puts before them."""


def joined(days: pa.Array, clocks: pa.Array) -> pa.Array:
    """As one text. A date that has a time of day keeps it, and one that gets none stands for midnight."""
    dates = pc.replace_substring_regex(as_text(days), _MIDNIGHT, "")
    clocks = _with_colons(pc.replace_substring_regex(as_text(clocks), _DAY_ZERO, ""))
    moments = pc.coalesce(pc.binary_join_element_wise(dates, clocks, to_texts([" "])[0]), dates)
    return pc.if_else(pc.match_substring(dates, ":"), dates, moments)


def _with_colons(clocks: pa.Array) -> pa.Array:
    """Bare digits are hh, hhmm or hhmmss, whichever the longest fills. They may have lost leading zeros.

    >>> _with_colons(to_texts(["930", "1631"])).to_pylist()
    ['09:30:00', '16:31:00']
    """
    bare = pc.match_substring_regex(clocks, r"^\d{1,6}$")
    longest = pc.max(pc.binary_length(clocks.filter(bare))).as_py()
    if longest is None:
        return clocks
    digits = pc.utf8_rpad(pc.utf8_lpad(clocks, longest + longest % 2, "0"), 6, "0")
    return pc.if_else(bare, pc.replace_substring_regex(digits, r"(..)(..)(..)", r"\1:\2:\3"), clocks)

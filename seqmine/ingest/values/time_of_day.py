"""A date and its time of day, in two columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.values.dates import DAY, SECOND
from seqmine.ingest.values.text import as_text
from seqmine.kernels.arrays import from_arrow, to_arrow, to_texts

_MIDNIGHT = r"(?i)[ T](0?0:00(:00(\.0+)?)?|12:00(:00)? ?AM)(Z| ?UTC| ?[-+]\d\d:?\d\d)?$"
_DAY_ZERO = r"^(1899-12-3[01]|1900-01-01|1970-01-01)[ T]"
"""The date that a program without a type for times of day puts before them."""


def joined(days: pa.Array, clocks: pa.Array) -> pa.Array:
    """As one text. A date that has a time of day keeps it, and one that gets none stands for midnight."""
    dates = pc.replace_substring_regex(as_text(days), _MIDNIGHT, "")
    clocks = _with_colons(_without_fractions(pc.replace_substring_regex(as_text(clocks), _DAY_ZERO, "")))
    moments = pc.coalesce(pc.binary_join_element_wise(dates, clocks, to_texts([" "])[0]), dates)
    return pc.if_else(pc.match_substring(dates, ":"), dates, moments)


def _without_fractions(clocks: pa.Array) -> pa.Array:
    """A spreadsheet holds a time of day as a fraction of the day.

    >>> _without_fractions(to_texts(["0.75", "9:30"])).to_pylist()
    ['18:00:00', '9:30']
    """
    found = pc.match_substring_regex(clocks, r"^0[.,]\d+$")
    fractions = pc.replace_substring(clocks.filter(found), ",", ".").cast(pa.float64())
    seconds = np.minimum(np.round(from_arrow(fractions, np.float64) * DAY / SECOND), DAY / SECOND - 1)
    written = to_arrow(seconds.astype(np.int32)).view(pa.time32("s")).cast(pa.string())
    return pc.replace_with_mask(clocks, found, written)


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

"""A column of dates in text. Arrow cuts them up, and Python reads only the few different heads and tails."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.values.dates import HOUR, NONE, PM, Head, Tail, read_head, read_tail
from seqmine.ingest.values.text import distinct, matches
from seqmine.kernels.arrays import Int64s, from_arrow, to_arrow, to_texts

_LONGER_THAN_A_DATE = r"(\d\D*){9}"
_FRACTION = r"(?s)^(?:(?P<before>\d\d:\d\d)[.,:](?P<digits>\d{1,6})\d*)?(?P<after>.*)$"
_RESPELLINGS = (
    (r"^'|^=\"|\"$", ""),
    (r"^(\d{4})(\d\d)(\d\d)[ t_-]?(\d\d)(\d\d)(\d\d)?(\D|$)", r"\1-\2-\3 \4:\5:\6\7"),
    (r":(\D|$)", r"\1"),
    (r"^(\d\d?/?[a-z]{3}/?\d{2,4}):", r"\1 "),
    (r"^(.*[a-z] +\d\d?) (\d\d?:\d\d.*) (\d{4})$", r"\1 \3 \2"),
    (r"^(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?),? +(.{6,})$", r"\2 \1"),
    (r"^([^:]{6,}[ t-]\d\d?)\.(\d\d)\.(\d\d)", r"\1:\2:\3"),
    (r"^([^:]{6,} \d\d?)[.h](\d\d)\b", r"\1:\2"),
    (r"^([^:]{6,} \d\d?) ?([ap]m)$", r"\1:00 \2"),
)


def read_dates(texts: pa.Array, order: str) -> Int64s:
    """(6, texts) The day-first and month-first readings, whether they are in UTC, and the rest of the `Head`."""
    pieces = pc.split_pattern(texts, ":", max_splits=1)
    starts = from_arrow(pieces.offsets, np.int64)
    timed, flat = np.diff(starts) == 2, pieces.flatten()
    heads = np.tile(np.array(Head(), np.int64), (len(texts), 1))
    tails = np.tile(np.array(Tail(0), np.int64), (len(texts), 1))
    for has_time, rows in ((True, timed), (False, ~timed & ~matches(texts, _LONGER_THAN_A_DATE))):
        if rows.any():
            found, places = distinct(flat.take(to_arrow(starts[:-1][rows])))
            heads[rows] = np.array([read_head(text, has_time, order) for text in found], np.int64)[places]
    if timed.any():
        tails[timed] = _read_tails(flat.take(to_arrow(starts[:-1][timed] + 1)))
    (first, second, hour, *short_years), (past_hour, half, offset) = heads.T, tails.T
    valid = (
        (past_hour != NONE)
        & ((hour < 24) | (hour == 24) & (past_hour == 0))
        & ((half == 0) | (hour <= 12) | (half == PM))
    )
    hour = np.where(half == 0, hour, hour % 12 + 12 * (half == PM))
    zoned = offset != NONE
    clock = hour * HOUR + past_hour - np.where(zoned, offset, 0)
    days = [np.where(valid & (day != NONE), day + clock, NONE) for day in (first, second)]
    return np.array([*days, zoned, *short_years], np.int64)


def respelled(texts: pa.Array) -> pa.Array:
    """Rarer layouts in usual ones.

    >>> respelled(to_texts(["Mon Jan 15 10:30:00 2024", "20240115T1030"])).to_pylist()
    ['Mon Jan 15 2024 10:30:00', '2024-01-15 10:30']
    """
    for pattern, replacement in _RESPELLINGS:
        if matches(texts, f"(?i){pattern}").any():  # Looking is several times quicker than replacing nothing.
            texts = pc.replace_substring_regex(texts, f"(?i){pattern}", replacement)
    return texts


def _read_tails(texts: pa.Array) -> Int64s:
    """(texts, 3) Each one's `Tail`. Fractions of a second are read apart, since they make every tail different."""
    coded = texts.dictionary_encode()
    before, digits, after = pc.extract_regex(coded.dictionary, _FRACTION).flatten()
    found, places = distinct(pc.binary_join_element_wise(before, after, to_texts([""])[0]))
    tails = np.array([read_tail(text) for text in found], np.int64)[places]
    microseconds = from_arrow(pc.ascii_rpad(digits, 6, "0").cast(pa.int64()), np.int64)
    tails[:, 0] += np.where(tails[:, 0] == NONE, 0, microseconds)
    return tails[from_arrow(coded.indices, np.int32)]

"""Times that end in the name of their zone, as databases export them: `UTC`, `Europe/Berlin`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.ingest.values.dates import NONE
from seqmine.ingest.values.text import distinct, matches, numbers_of
from seqmine.kernels.arrays import Int64s, letters_of, starts_of, to_arrow

_NAMED = r"[0-9Mm] (UTC|[A-Z][A-Za-z]+/[A-Z][\w/+-]+)$"


def without_zones(texts: pa.Array) -> tuple[pa.Array, dict[str, Int64s]]:
    """The times alone, and the rows of each zone."""
    # Every zone has a letter that sorts after T, and most columns have none.
    if letters_of(texts).max(initial=0) <= ord("T"):
        return texts, {}
    found = matches(texts, _NAMED)
    named, rows = to_arrow(found), np.flatnonzero(found)
    if not len(rows):
        return texts, {}
    parts = pc.split_pattern(texts.filter(named), " ", max_splits=1, reverse=True).flatten()
    times, zones = (parts.take(to_arrow(np.arange(start, len(parts), 2))) for start in (0, 1))
    names, which = distinct(zones)
    groups = np.split(rows[np.argsort(which, kind="stable")], starts_of(np.bincount(which))[1:-1])
    return pc.replace_with_mask(texts, named, times), dict(zip(names, groups, strict=True))


def in_utc(dates: Int64s, zone: str) -> Int64s:
    """From the zone's wall clock. All are `NONE` if there is no such zone."""
    if zone == "UTC":
        return dates
    local = to_arrow(np.where(dates == NONE, 0, dates)).view(pa.timestamp("us"))
    try:
        moments = pc.assume_timezone(local, zone, ambiguous="latest", nonexistent="latest")
    except pa.ArrowInvalid:
        return np.full(len(dates), NONE)
    return np.where(dates == NONE, NONE, numbers_of(moments.view(pa.int64()), np.int64))

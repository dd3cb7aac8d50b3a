"""Segments side by side: the patterns in which they differ most, and each one's share."""

from collections import Counter
from typing import NamedTuple

from seqmine.report.model import Report
from seqmine.report.plots import largest_segments
from seqmine.report.rows import Row, named_rows, rows_at

_MOST_ROWS = 8
_MOST_COLUMNS = 6
_SEARCHED = 500


class SegmentComparison(NamedTuple):
    segments: list[Row]
    """Those shown, largest first: `segment`, `customers` and `place` in `segment_counts`."""
    rows: list[Row]
    differing: int
    """Patterns in which a segment differs by more than chance. Without any, `rows` are common ones."""
    left_out: int
    largest_share: float


def compare_segments(run: Report) -> SegmentComparison | None:
    if run.measures is None or not len(run.measures.segments) or not len(run.patterns):
        return None
    segments = run.measures.segments.to_pylist()
    places = run.measures.differing_rows()
    items = run.sequences.items
    rows = _varied(rows_at(run.table, places[:_SEARCHED], items), len(segments))
    named = {row["segment"] for row in rows}
    largest = largest_segments(run.measures.segments)
    wanted = sorted(
        largest, key=lambda place: place != largest[0] and segments[place]["segment"] not in named
    )
    shown = [segments[place] | {"place": place} for place in largest if place in wanted[:_MOST_COLUMNS]]
    common = [row for row in named_rows(run.table, items, _MOST_ROWS) if row["segment_counts"]]
    rows = rows or common
    shares = [row["segment_counts"][each["place"]] / each["customers"] for row in rows for each in shown]
    return SegmentComparison(shown, rows, len(places), len(segments) - len(shown), max(shares) or 1)


def _varied(rows: list[Row], segments: int) -> list[Row]:
    """The first rows, with no one segment taking them all, and no more segments than have a column."""
    most = max(2, -(-_MOST_ROWS // min(segments, 3)))
    taken: Counter[str] = Counter()
    chosen = []
    for row in rows:
        has_column = row["segment"] in taken or len(taken) < _MOST_COLUMNS - 1
        if has_column and taken[row["segment"]] < most:
            taken[row["segment"]] += 1
            chosen.append(row)
    return chosen[:_MOST_ROWS]

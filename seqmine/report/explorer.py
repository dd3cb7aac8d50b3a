"""The patterns that the page carries, as the data behind its table and its detail."""

from typing import Any

import numpy as np

from seqmine.kernels.arrays import Int64s
from seqmine.report import plots
from seqmine.report.html import json_size
from seqmine.report.model import Report
from seqmine.report.rows import Row, path_places, rows_at
from seqmine.report.trend import past_supports
from seqmine.text.words import date_in_words

MOST_PATTERNS = 3000
MOST_BYTES = 2_500_000
"""With the chart library's 4.7 MB, this keeps a page under 8 MB."""


def explorer_data(run: Report) -> dict[str, Any]:
    """What assets/patterns.js reads. Long patterns or names lower the number carried."""
    most = MOST_PATTERNS
    while True:
        data = _data(run, rows_at(run.table, _best_places(run, most), run.sequences.items))
        size = json_size(data)
        if size <= MOST_BYTES or not most:
            return data
        most = int(len(data["columns"]["steps"]) * 0.95 * MOST_BYTES / size)


def _best_places(run: Report, most: int) -> Int64s:
    """The commonest patterns, with room kept for paths and for those in which segments differ."""
    places = [path_places(run.patterns)[: most // 2]]
    if run.measures:
        places.append(run.measures.differing_rows()[: most // 10])
    kept = np.unique(np.concatenate(places))
    rest = np.setdiff1d(np.arange(min(most, len(run.patterns))), kept)
    return np.union1d(kept, rest[: most - len(kept)])


def _data(run: Report, rows: list[Row]) -> dict[str, Any]:
    names = {
        item: name
        for row in rows
        for ids, labels in zip(row["pattern"], row["steps"], strict=True)
        for item, name in zip(ids, labels, strict=True)
    }
    codes = {item: code for code, item in enumerate(names)}
    columns: dict[str, list[Any]] = {
        "steps": [[[codes[item] for item in basket] for basket in row["pattern"]] for row in rows]
    }
    for name in ("count", "confidence", "lift", "gap_median", "value", "segment_counts"):
        if name in run.table.column_names:
            columns[name] = [_brief(row[name]) for row in rows]
    if run.measures:
        clock = run.sequences.clock
        columns["waits"] = [row["funnel"] and plots.waits_in_words(row, clock) for row in rows]
    past = past_supports(rows, run.history)
    columns["charts"] = [_charts(run, row, supports) for row, supports in zip(rows, past, strict=True)]
    return {
        "ids": list(names),
        "names": list(names.values()),
        "customers": run.sequences.customers,
        "segments": _segments(run),
        "columns": columns,
    }


def _charts(run: Report, row: Row, past: list[float | None]) -> dict[str, Any]:
    """By the ids of the page's elements."""
    charts = {}
    if len(row.get("funnel") or ()) > 1:
        charts = {"funnel": plots.funnel_bars(row), "timing": plots.timing_bars(row, run.sequences.clock)}
    if run.measures and row.get("segment_counts"):
        charts["by-segment"] = plots.segment_bars(row, run.measures.segments)
    if past:
        dates = [date_in_words(each.started) for each in run.history]
        charts["trend"] = plots.trend_bars(dates, [*past, row["support"]])
    return {name: [_brief(list(bar)) for bar in bars] for name, bars in charts.items()}


def _segments(run: Report) -> list[Row]:
    """Largest first, each with its place in `segment_counts`."""
    if run.measures is None:
        return []
    segments = run.measures.segments.to_pylist()
    return [segments[place] | {"place": place} for place in plots.largest_segments(run.measures.segments)]


def _brief(value: Any) -> Any:
    """Numbers with no more digits than the page shows."""
    if isinstance(value, list):
        return [_brief(part) for part in value]
    if not isinstance(value, float):
        return value
    if not np.isfinite(value):
        return None
    return round(value) if abs(value) >= 1000 or value.is_integer() else float(f"{value:.5g}")

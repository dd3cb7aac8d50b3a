"""The data that the page's scripts read: the patterns, the items' own views, and the rows to download."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from seqmine.report import plots
from seqmine.report.charts import Bar
from seqmine.report.html import json_size
from seqmine.report.item_views import item_views
from seqmine.report.model import Report
from seqmine.report.pattern_columns import largest_segments
from seqmine.report.rows import Row, named_rows
from seqmine.report.section import Section
from seqmine.report.sheets import with_ids

MOST_BYTES = 4_000_000
"""With the rest of the page, this stays under 6 MB."""
PAGE_ROWS = 100
"""Of a section other than the patterns."""
_FINDINGS = 1500


def explorer_data(report: Report, sections: Sequence[Section]) -> dict[str, Any]:
    """Long patterns or names lower the number of patterns and items carried, the rarest first."""
    (patterns,) = (section for section in sections if section.id == "patterns")
    rows = named_rows(report.views.patterns, report.sequences.items)
    codes: defaultdict[str, int] = defaultdict(lambda: len(codes))

    def coded(pattern: Sequence[Sequence[str]]) -> list[list[int]]:
        return [[codes[item] for item in step] for step in pattern]

    carried: dict[str, list[Any]] = {
        "patterns": [
            {
                "steps": coded(row["pattern"]),
                "text": patterns.columns[0].texts[place],
                "values": [_brief(column.values[place]) for column in patterns.columns[1:]],
                "texts": [column.texts[place] for column in patterns.columns[1:]],
                "maximal": row["maximal"],
                "folded": row["folded"],
                "segments": row.get("segment_counts"),
                "charts": _charts(report, row, place),
            }
            for place, row in enumerate(rows)
        ],
        "items": item_views(report, codes.__getitem__),
        "findings": [
            {"steps": coded(line.pattern), "section": section.id, "text": line.text}
            for section in sections
            if section.is_finding or section.id in ("variants", "changes")
            for line in section.headlines[:_FINDINGS]
            if line.pattern
        ],
    }
    while (size := json_size(carried)) > MOST_BYTES:
        carried = {name: _shortened(part, 0.95 * MOST_BYTES / size) for name, part in carried.items()}
    items = report.changes.items if report.changes else report.sequences.items
    names = dict(zip(items.ids.to_pylist(), items.names.to_pylist(), strict=True)) if items.labels else {}
    segments = report.views.segments.to_pylist()
    return carried | {
        "ids": list(codes),
        "names": [names.get(item, item) for item in codes],
        "customers": report.sequences.customers,
        "columns": [[column.heading, column.sheet_heading] for column in patterns.columns[1:]],
        "segments": [segments[place] | {"place": place} for place in largest_segments(report.views.segments)],
        "downloads": {each.id: _download(each) for each in sections if each.rows and each is not patterns},
    }


def _shortened(rows: list[Row], share: float) -> list[Row]:
    """The first of those with one step, and the first of the others."""
    kinds = [[row for row in rows if (len(row.get("steps", ())) == 1) == single] for single in (False, True)]
    return [row for kind in kinds for row in kind[: int(share * len(kind))]]


def _charts(report: Report, row: Row, place: int) -> dict[str, Any]:
    """By the ids of the page's elements."""
    charts: dict[str, list[Bar]] = {}
    if len(row["steps"]) > 1:
        charts = {"funnel": plots.funnel_bars(row), "timing": plots.timing_bars(row, report.sequences.clock)}
    if len(report.views.segments):
        charts["by-segment"] = plots.segment_bars(row, report.views.segments)
    if report.trend[1:]:
        charts["trend"] = plots.trend_bars(report.trend, place)
    return {name: [list(map(_brief, bar)) for bar in bars] for name, bars in charts.items()}


def _download(section: Section) -> list[list[Any]]:
    table = with_ids(section.columns)
    rows = zip(*(column.values[:PAGE_ROWS] for column in table), strict=True)
    return [[column.sheet_heading for column in table], *(list(map(_brief, row)) for row in rows)]


def _brief(value: Any) -> Any:
    """A fraction with no more digits than anyone reads."""
    if not isinstance(value, float):
        return value
    return float(f"{value:.5g}") if abs(value) < 1000 else round(value, 2) if abs(value) < 1e300 else None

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

MOST_BYTES = 4_500_000
"""With the rest of the page, this stays under 6 MB."""
PAGE_ROWS = 100
"""Of a section other than the patterns."""
_FINDINGS = 1500


def explorer_data(report: Report, sections: Sequence[Section]) -> dict[str, Any]:
    """Long patterns or names lower the number of patterns, items and findings carried, the rarest first."""
    (patterns,) = (section for section in sections if section.id == "patterns")
    figures, segments = patterns.columns[1:], report.views.segments.to_pylist()
    fixed = {
        "customers": report.sequences.customers,
        "columns": [[column.heading, column.sheet_heading] for column in figures],
        "segments": [segments[place] | {"place": place} for place in largest_segments(report.views.segments)],
        "downloads": {each.id: _download(each) for each in sections if each.rows and each is not patterns},
    }
    carried: dict[str, list[Row]] = {
        "patterns": [
            {
                "steps": row["pattern"],
                "text": patterns.columns[0].texts[place],
                "values": [_brief(column.values[place]) for column in figures],
                "texts": [column.texts[place] for column in figures],
                "maximal": row["maximal"],
                "folded": row["folded"],
                "segments": row.get("segment_counts"),
                "charts": _charts(report, row, place),
            }
            for place, row in enumerate(named_rows(report.views.patterns, report.sequences.items))
        ],
        "items": item_views(report),
        "findings": [
            {"steps": line.pattern, "section": section.id, "text": line.text}
            for section in sections
            if section is not patterns and section.id not in ("steps", "repeats")
            for line in section.headlines[:_FINDINGS]
            if line.pattern
        ],
    }
    items = report.changes.items if report.changes else report.sequences.items
    names = dict(zip(items.ids.to_pylist(), items.names.to_pylist(), strict=True)) if items.labels else {}
    # The page also holds the rows to download as tables.
    room = max(MOST_BYTES - 2 * json_size(fixed), MOST_BYTES // 10)
    while (size := json_size(coded := _coded(carried, names))) > room:
        carried = {name: _shortened(part, 0.95 * room / size) for name, part in carried.items()}
    return coded | fixed


def _coded(carried: dict[str, list[Row]], names: dict[str, str]) -> dict[str, Any]:
    """With a number for each item, which indexes `ids` and `names`."""
    codes: defaultdict[str, int] = defaultdict(lambda: len(codes))
    coded: dict[str, Any] = {
        part: [
            row | {"steps": [[codes[item] for item in step] for step in row["steps"]]}
            for row in carried[part]
        ]
        for part in ("patterns", "findings")
    }
    coded["items"] = [
        view
        | {"item": codes[view["item"]]}
        | {
            "lists": {
                name: [(codes[item], *rest) for item, *rest in rows] for name, rows in view["lists"].items()
            }
        }
        for view in carried["items"]
    ]
    return coded | {"ids": list(codes), "names": [names.get(item, item) for item in codes]}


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

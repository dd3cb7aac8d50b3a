"""What each sheet of the workbook holds."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.report.plots import waits_in_words
from seqmine.store.manifest import shareable_settings
from seqmine.text.tables import pattern_text
from seqmine.text.words import duration_unit, number, setting_in_words, window_in_words

MOST_ROWS = 5000
_MOST_SHARES = 50_000
"""Patterns times segments."""

_WHOLE, _SHARE, _RATIO, _MONEY = "#,##0", "0.0%", "0.00", "#,##0.00"
_PLAIN_COLUMNS = {
    "method": ("Method", ""),
    "items": ("Items", ""),
    "change": ("Change", ""),
    "length": ("Steps", _WHOLE),
    "baskets": ("Baskets", _WHOLE),
    "count": ("Customers", _WHOLE),
    "support": ("Support", _SHARE),
    "count_before": ("Customers before", _WHOLE),
    "count_after": ("Customers now", _WHOLE),
    "support_before": ("Support before", _SHARE),
    "support_after": ("Support now", _SHARE),
    "confidence": ("Confidence", _SHARE),
    "lift": ("Lift", _RATIO),
    "expected": ("Expected", "#,##0.0"),
    "order_lift": ("Order lift", _RATIO),
    "reverse_count": ("Reverse", _WHOLE),
    "q_value": ("q-value", "0.000"),
    "buyers": ("Had it once or more", _WHOLE),
    "repeat_rate": ("Had it again", _SHARE),
    "value": ("Value", _MONEY),
    "value_per_customer": ("Value per customer", _MONEY),
    "recall": ("Recall", _SHARE),
    "recall_low": ("Recall, low", _SHARE),
    "recall_high": ("Recall, high", _SHARE),
    "ndcg": ("NDCG", "0.000"),
    "hit_rate": ("Hit rate", _SHARE),
    "coverage": ("Coverage", _SHARE),
}


class Column(NamedTuple):
    heading: str
    cells: list[Any]
    number_format: str = ""


def sheets(run: Report) -> Iterator[tuple[str, list[Column]]]:
    yield "Summary", [Column(run.name, _summary(run))]
    if run.findings:
        yield "Findings", _findings(run, run.findings.journeys.slice(0, MOST_ROWS))
        repeats = run.findings.repeats.slice(0, MOST_ROWS)
        yield "Repeats", [*_columns(run, repeats), _waits(run, repeats, "Typical interval")]
    patterns = run.table.slice(0, MOST_ROWS)
    yield "Patterns", _patterns(run, patterns)
    if run.measures and len(run.measures.segments):
        segments = run.measures.segments
        yield "Segments", _segments(run, patterns.slice(0, _MOST_SHARES // len(segments)), segments)
    if run.changes:
        yield "Changes", _columns(run, run.changes.table.slice(0, MOST_ROWS))
    if run.backtest:
        yield "Backtest", _columns(run, run.backtest.table)
    settings = shareable_settings(run.settings)
    values = [setting_in_words(value) for value in settings.values()]
    yield "Settings", [Column("Setting", list(settings)), Column("Value", values)]


def _summary(run: Report) -> list[str]:
    said = overview(run)
    lines = [f"Run {run.run_id}.", said.data, *said.alerts, *said.checks, said.found, *run.notes]
    lines += map("".join, said.findings or said.paths)
    lines.append(
        "In a pattern, > means later and a comma means in the same basket. Other purchases may lie between."
    )
    tables = [run.table, *([run.changes.table] if run.changes else [])]
    if run.findings:
        tables += [run.findings.journeys, run.findings.repeats]
    if run.measures and len(run.measures.segments) * min(len(run.patterns), MOST_ROWS) > _MOST_SHARES:
        lines.append("Segments has only the commonest patterns. patterns.parquet has the counts of the rest.")
    if max(map(len, tables)) > MOST_ROWS:
        lines.append(
            f"A sheet has at most {number(MOST_ROWS)} rows. The files beside this one have them all."
        )
    return lines


def _columns(run: Report, table: pa.Table) -> list[Column]:
    """The pattern, and the columns that need no conversion."""
    items, columns = run.sequences.items, []
    if "pattern" in table.column_names:
        columns.append(Column("Pattern", pattern_text(table["pattern"], items).to_pylist()))
        if items.labels is not None:
            columns.append(Column("Ids", pattern_text(table["pattern"]).to_pylist()))
    return columns + [
        Column(heading, table[name].to_pylist(), number_format)
        for name, (heading, number_format) in _PLAIN_COLUMNS.items()
        if name in table.column_names
    ]


def _findings(run: Report, journeys: pa.Table) -> list[Column]:
    windows = [window_in_words(window, run.sequences.clock) for window in journeys["window"].to_pylist()]
    return [
        *_columns(run, journeys),
        Column("Proven", ["yes" if proven else "no" for proven in journeys["proven"].to_pylist()]),
        Column("Within", windows),
        _funnels(journeys),
        _waits(run, journeys, "Typical wait"),
    ]


def _waits(run: Report, table: pa.Table, heading: str) -> Column:
    waits = table["gap_median"].to_pylist()
    unit, size = duration_unit(max(waits, default=0), run.sequences.clock)
    return Column(f"{heading} ({unit}s)", [wait / size for wait in waits], "0.0")


def _funnels(table: pa.Table) -> Column:
    funnels = table["funnel"].to_pylist()
    return Column(
        "Customers at each step", [funnel and " > ".join(map(number, funnel)) for funnel in funnels]
    )


def _patterns(run: Report, patterns: pa.Table) -> list[Column]:
    if run.measures is None:
        return _columns(run, patterns)
    rows = patterns.select(["funnel", "gap_q1", "gap_median", "gap_q3"]).to_pylist()
    waits = [row["funnel"] and " > ".join(waits_in_words(row, run.sequences.clock)) for row in rows]
    return [
        *_columns(run, patterns),
        _funnels(patterns),
        Column("Waits (middle half)", waits),
    ]


def _segments(run: Report, patterns: pa.Table, segments: pa.Table) -> list[Column]:
    counts = patterns["segment_counts"].to_pylist()
    return [
        *_columns(run, patterns.select(["pattern", "support"])),
        Column("Differs most", patterns["segment"].to_pylist()),
        Column("q-value", patterns["segment_q_value"].to_pylist(), "0.000"),
        *(
            Column(
                f"{segment['segment']} ({number(segment['customers'])})",
                [row and row[place] / segment["customers"] for row in counts],
                _SHARE,
            )
            for place, segment in enumerate(segments.to_pylist())
        ),
    ]

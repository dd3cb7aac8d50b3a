"""What each sheet of the workbook holds: the page's sections, with more rows."""

from collections.abc import Iterator, Sequence

from seqmine.report import columns, plots
from seqmine.report.columns import Column
from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.report.pattern_columns import largest_segments, segment_columns
from seqmine.report.section import Section
from seqmine.store.manifest import shareable_settings
from seqmine.text.words import number, setting_in_words

_MOST_SHARES = 50_000
"""Patterns times segments."""
_SHEETS = {"followups": "Follow-ups", "steps": "Direct steps"}
_SCORES = {
    "recall": "Recall",
    "recall_low": "Recall, low",
    "recall_high": "Recall, high",
    "ndcg": "NDCG",
    "hit_rate": "Hit rate",
    "coverage": "Coverage",
    "average_precision": "Average precision",
}


def sheets(report: Report, sections: Sequence[Section]) -> Iterator[tuple[str, list[Column]]]:
    yield "Summary", [columns.texts(report.name, _summary(report, sections))]
    findings = [(each.title, line.text) for each in sections if each.is_finding for line in each.headlines]
    yield (
        "Findings",
        [
            columns.texts(name, (row[place] for row in findings))
            for place, name in enumerate(("Kind", "Finding"))
        ],
    )
    for section in sections:
        if section.id == "patterns":
            yield "Patterns", [*with_ids(section.columns), *_pattern_details(report)]
        elif section.id == "segments":
            yield "Segments", with_ids(_segments(report))
        elif section.rows:
            yield _SHEETS.get(section.id, section.id.capitalize()), with_ids(section.columns)
    if report.backtest:
        table = report.backtest.table
        kinds = [columns.texts("Method", table["method"]), columns.texts("Items", table["items"])]
        scores = [
            columns.shares(heading, table[name])
            for name, heading in _SCORES.items()
            if name in table.column_names
        ]
        yield (
            "Backtest",
            [
                *kinds,
                columns.counts("Buyers" if report.backtest.within else "Baskets", table["baskets"]),
                *scores,
            ],
        )
    settings = shareable_settings(report.settings)
    yield (
        "Settings",
        [
            columns.texts("Setting", settings),
            columns.texts("Value", map(setting_in_words, settings.values())),
        ],
    )


def with_ids(table: Sequence[Column]) -> list[Column]:
    """Where items have labels, the patterns by their ids too."""
    return [table[0], *([columns.texts("Ids", table[0].ids)] if table[0].ids else []), *table[1:]]


def _summary(report: Report, sections: Sequence[Section]) -> list[str]:
    said = overview(report, sections)
    lines = [*said.alerts, *said.checks, f"Run {report.run_id}.", said.data]
    lines += [line.text for group in said.groups for line in group.headlines]
    lines += [*said.absent, *map(report.nouns.reword, report.notes)]
    lines.append(f"In a pattern, > means later and a comma means {report.nouns.together}.")
    for section in sections:
        if section.rows:
            meanings = (f"{column.heading}: {column.meaning}" for column in section.columns if column.meaning)
            lines.append(" ".join([f"{section.title}.", section.lead, *meanings]))
        if section.rows < section.total:
            lines.append(
                f"That sheet has {number(section.rows)} of the {number(section.total)} rows of {section.file}."
            )
    return list(dict.fromkeys(lines))


def _pattern_details(report: Report) -> list[Column]:
    table, clock = report.views.patterns, report.sequences.clock
    rows = table.select(["funnel", "gap_q1", "gap_median", "gap_q3"]).to_pylist()
    return [
        columns.flags("Maximal", table["maximal"]),
        columns.flags("Folded", table["folded"]),
        columns.texts("At each step", (" > ".join(map(number, row["funnel"])) for row in rows)),
        columns.texts(
            "Waits (middle half)",
            (" > ".join(bar.note for bar in plots.timing_bars(row, clock)) for row in rows),
        ),
    ]


def _segments(report: Report) -> list[Column]:
    segments = report.views.segments
    table, places = report.views.patterns.slice(0, _MOST_SHARES // len(segments)), largest_segments(segments)
    rates = zip(places, segment_columns(table, segments, places), strict=True)
    return [
        columns.patterns("Pattern", table["pattern"], report.sequences.items),
        columns.shares("Support", table["support"]),
        columns.q_values(table["segment_q_value"]),
        *(rate._replace(unit=f"of {segments['customers'][place].as_py():,}") for place, rate in rates),
    ]

"""The sections of a report, in the order that suits its data."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from seqmine.findings.result import Findings
from seqmine.kernels.arrays import to_arrow
from seqmine.report import columns, findings, process
from seqmine.report.model import Report
from seqmine.report.pattern_columns import (
    clearest_differences,
    differing_rows,
    pattern_columns,
    segment_columns,
)
from seqmine.report.rows import Row, named_rows
from seqmine.report.section import MOST_ROWS, Headline, Section
from seqmine.report.valuable import valuable_section
from seqmine.text.words import (
    duration_in_words,
    listed,
    number,
    path_in_words,
    percent,
    plural,
    window_in_words,
)

_COMMON_PATTERNS = 100
_SEGMENT_COLUMNS = 5
_FEWEST_ROWS = 8


def report_sections(report: Report) -> list[Section]:
    """Some may have no rows."""
    found, sequences = report.findings, report.sequences
    if report.nouns.is_process:
        leading = [
            process.variants_section(report),
            process.steps_section(report),
            findings.shifts_section(found, sequences),
            _drivers(report),
            *_beside_usual_path(report),
            _valuable(report),
        ]
    else:
        leading = [
            *findings.finding_sections(found, sequences),
            _drivers(report),
            _valuable(report),
            findings.repeats_section(found, sequences),
        ]
    asked = {"drivers": bool(report.settings.outcome), "valuable": report.settings.by_value}
    leading.sort(key=lambda section: not (section and asked.get(section.id)))
    return [
        section for section in (*leading, _changes(report), _patterns(report), _segments(report)) if section
    ]


def shown_findings(report: Report) -> Findings:
    """Any test finds the order of a procedure, so journeys on its usual path are left out."""
    if not report.nouns.is_process:
        return report.findings
    journeys = process.off_path(report.findings.journeys, process.usual_path(report))
    return replace(report.findings, journeys=journeys)


def _beside_usual_path(report: Report) -> list[Section]:
    """A process's journeys and follow-ups. Beside a usual path, only journeys are shown, and they don't lead."""
    usual, found = process.usual_path(report), shown_findings(report)
    sections = [findings.journeys_section(found, report.sequences)]
    if not usual:
        sections.append(findings.followups_section(found, report.sequences))
    return [replace(section, leads=not usual, none="") for section in sections]


def _valuable(report: Report) -> Section | None:
    table, min_count = report.views.valuable, report.min_count if report.settings.by_value else None
    return valuable_section(table, report.sequences, min_count) if len(table) else None


def _drivers(report: Report) -> Section | None:
    if (drivers := report.drivers) is None:
        return None
    table, who = drivers.table.filter(drivers.table["proven"]).slice(0, MOST_ROWS), report.nouns.customer.many
    rows, figure = table.to_pylist(), columns.amounts if drivers.is_amount else columns.shares
    write = number if drivers.is_amount else percent
    rates = [[row[name] / row["customers"] for name in ("observed", "expected")] for row in rows]
    return Section(
        id="drivers",
        title=drivers.title,
        lead=drivers.overview,
        columns=[
            columns.texts("Condition", table["condition"]),
            columns.counts(who.capitalize(), table["customers"]),
            figure("Observed", [rate[0] for rate in rates], "the outcome among them."),
            figure(
                "Expected",
                [rate[1] for rate in rates],
                "that among the others, or for a pattern the equally active.",
            ),
            columns.times_expected(table["ratio"], ""),
            columns.texts(
                "95% interval", ["{ratio_low:.2f} to {ratio_high:.2f}".format_map(row) for row in rows]
            ),
        ],
        total=drivers.proven,
        file="drivers.parquet",
        headlines=[
            Headline(
                [row["text"]],
                row["pattern"] or (),
                [(seen, write(seen)), (usual, f"{write(usual)} expected")],
            )
            for row, (seen, usual) in zip(rows, rates, strict=True)
        ],
        is_finding=True,
        none=f"{drivers.title}: nothing stands out. {drivers.overview}",
        notes=[drivers.accuracy, *drivers.notes],
    )


def _changes(report: Report) -> Section | None:
    if (changes := report.changes) is None:
        return None
    table, who = changes.table.slice(0, MOST_ROWS), report.nouns.customer.many
    counted = f"{who}, counted in each run's data whether or not it listed the pattern."
    headlines = [
        Headline(
            [
                *path_in_words(row["steps"]),
                f": from {number(row['count_before'])} {who} ({percent(row['support_before'])}) "
                f"to {number(row['count_after'])} ({percent(row['support_after'])}).",
            ],
            row["pattern"],
        )
        for row in named_rows(table.slice(0, _COMMON_PATTERNS), changes.items)
    ]
    return Section(
        id="changes",
        title="Changes",
        lead=f"Since run {report.compared_with}: {report.nouns.reword(changes.headline)}",
        columns=[
            columns.patterns("Pattern", table["pattern"], changes.items),
            columns.texts("Change", table["change"]),
            columns.counts("Before", table["count_before"], counted),
            columns.counts("Now", table["count_after"]),
            columns.shares("Support before", table["support_before"]),
            columns.shares("Support now", table["support_after"]),
            columns.q_values(table["q_value"]),
        ],
        total=len(changes.table),
        file="changes.parquet",
        headlines=headlines,
        notes=changes.notes,
    )


def _patterns(report: Report) -> Section:
    table, sequences = report.views.patterns, report.sequences
    shown = table.filter(
        pc.and_not(pc.greater(table["length"], to_arrow(np.ones(1, np.int32))[0]), table["folded"])
    )
    rows = sorted(named_rows(shown.slice(0, _COMMON_PATTERNS), sequences.items), key=_repeats_an_item)
    return Section(
        id="patterns",
        title="Patterns",
        lead=_threshold(report),
        columns=[
            columns.patterns("Pattern", table["pattern"], sequences.items),
            *pattern_columns(table, sequences),
        ],
        total=len(table),
        headlines=[_pattern(row, report) for row in rows],
        leads=False,
        notes=report.views.notes,
    )


def _threshold(report: Report) -> str:
    settings = report.settings
    limits = {
        "at least {} between steps": settings.min_gap,
        "at most {} between steps": settings.max_gap,
        "at most {} from first step to last": settings.max_span,
    }
    given = [
        text.format(window_in_words(limit, report.sequences.clock)) for text, limit in limits.items() if limit
    ]
    if settings.max_skip is not None:
        between = report.nouns.reword(f"at most {plural(settings.max_skip, 'basket')} between steps")
        given.append(between if settings.max_skip else "each step directly after the last")
    valued = ", among the patterns that are valuable enough" * settings.by_value
    constraints = f", with {''.join(listed(given))}" if given else ""
    return f"What at least {report.nouns.customer.counted(report.min_count)} have in common{constraints}{valued}."


def _repeats_an_item(row: Row) -> bool:
    entries = [item for basket in row["pattern"] for item in basket]
    return len(set(entries)) < len(entries)


def _pattern(row: Row, report: Report) -> Headline:
    *earlier, wait = row["gap_median"]
    sentence = [
        f"{report.nouns.customer.counted(row['count'])} ({percent(row['support'])}) had ",
        *path_in_words(row["steps"]),
        f". {'The last step' if earlier else 'It'} typically took {duration_in_words(wait, report.sequences.clock)}.",
    ]
    return Headline(sentence, row["pattern"])


def _segments(report: Report) -> Section | None:
    table, segments = report.views.patterns, report.views.segments
    if not len(segments) or not len(table):
        return None
    table = table.filter(pc.invert(table["folded"]))
    rows, places = clearest_differences(table, segments, _SEGMENT_COLUMNS)
    shown = table.take(to_arrow(np.array(rows))) if rows else table.slice(0, _FEWEST_ROWS)
    differing = plural(len(differing_rows(table)), "pattern")
    verdict = (
        f"Segments differ by more than chance in {differing}; these are the clearest."
        if rows
        else "No segment differs from the rest by more than chance, so these are the commonest patterns."
    )
    left_out = len(segments) - len(places)
    return Section(
        id="segments",
        title="Segments",
        lead=f"How many of each segment's {report.nouns.customer.many} have a pattern. {verdict}",
        columns=[
            columns.patterns("Pattern", shown["pattern"], report.sequences.items),
            *segment_columns(shown, segments, places),
        ],
        total=len(shown),
        notes=[f"{plural(left_out, 'more segment is', 'more segments are')} in report.xlsx."]
        if left_out
        else [],
    )

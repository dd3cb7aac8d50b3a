"""The report in short: for the manifest, from which the terminal prints it, and as Markdown for Prefect's UI."""

from collections.abc import Sequence
from typing import Any

from seqmine.ingest import describe_ledger
from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.report.section import Section
from seqmine.text.words import Name, markdown_text

_COMMON_PATTERNS = 5


def manifest_facts(report: Report, sections: Sequence[Section]) -> dict[str, Any]:
    sequences, said = report.sequences, overview(report, sections)
    (patterns,) = (section for section in sections if section.id == "patterns")
    groups = [group for group in said.groups if group.headlines]
    return {
        **sequences.sizes(),
        "min_count": report.min_count,
        "patterns": len(report.patterns),
        "levels": list(report.levels),
        "ledger": sequences.ledger.summary(),
        "alerts": said.alerts,
        "notes": [
            *describe_ledger(sequences.ledger),
            *map(
                report.nouns.reword,
                dict.fromkeys([*report.notes, *report.views.notes, *report.findings.notes]),
            ),
            *_left_off_the_page(report, sections),
        ],
        "headlines": {group.title: [line.text for line in group.headlines] for group in groups},
        "absent": said.absent,
        "findings": [line.text for group in groups if group.section.is_finding for line in group.headlines],
        "common_paths": [line.text for line in patterns.headlines[:_COMMON_PATTERNS]],
        "changes": {"since": report.compared_with, **report.changes.summary()} if report.changes else None,
    }


def _left_off_the_page(report: Report, sections: Sequence[Section]) -> list[str]:
    shown = {section.id for section in sections}
    return [
        f"In a process, {words} mostly restate its usual order. They are in {kind}.parquet, and not on the page."
        for kind, words in (("followups", "follow-ups"), ("progressions", "progressions"))
        if report.findings.searches[kind].proven and kind not in shown
    ]


def markdown_summary(report: Report, sections: Sequence[Section]) -> str:
    said = overview(report, sections)
    blocks = [f"# {markdown_text(report.name)}", markdown_text(said.data)]
    blocks += [f"> {markdown_text(text)}" for text in (*said.alerts, *said.checks)]
    for group in said.groups:
        blocks += [f"## {markdown_text(group.title)}", markdown_text(group.section.lead)]
        blocks.append("\n".join(f"- {''.join(map(_part, line.sentence))}" for line in group.headlines))
    return "\n\n".join(filter(None, [*blocks, *map(markdown_text, said.absent)])) + "\n"


def _part(part: str) -> str:
    return f"**{markdown_text(part).strip()}**" if isinstance(part, Name) else markdown_text(part)

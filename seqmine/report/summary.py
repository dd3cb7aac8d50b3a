"""The report in short: for the manifest, and as Markdown for Prefect's UI."""

from collections.abc import Sequence
from typing import Any

from seqmine.ingest import describe_ledger
from seqmine.report.model import Report
from seqmine.report.overview import overview
from seqmine.text.words import Name, Sentence, markdown_text


def manifest_facts(report: Report) -> dict[str, Any]:
    sequences, said = report.sequences, overview(report)
    parts = [part for part in (report.measures, report.findings) if part]
    return {
        "customers": sequences.customers,
        "baskets": sequences.baskets,
        "items": len(sequences.items),
        "min_count": report.min_count,
        "patterns": len(report.patterns),
        "levels": list(report.levels),
        "ledger": sequences.ledger.summary(),
        "alerts": said.alerts,
        "notes": [
            *describe_ledger(sequences.ledger),
            *report.notes,
            *(note for part in parts for note in part.notes),
        ],
        "findings": ["".join(sentence) for sentence in said.findings],
        "common_paths": ["".join(sentence) for sentence in said.paths],
        "changes": {"since": report.compared_with, **report.changes.summary()} if report.changes else None,
    }


def markdown_summary(run: Report) -> str:
    said = overview(run)
    blocks = [f"# {markdown_text(run.name)}", markdown_text(said.data)]
    blocks += [f"> {markdown_text(alert)}" for alert in said.alerts]
    blocks += [markdown_text(text) for text in (*said.checks, said.found, *run.notes)]
    if run.changes:
        blocks += ["## Since the last run", markdown_text(run.changes.headline)]
    if said.findings:
        blocks += _section("Journeys worth acting on", said.findings)
    else:
        if run.findings:
            blocks.append("No journey stands out from what habit and the calendar explain.")
        blocks += _section("Common paths", said.paths) + _section("Repeat cycles", said.repeats)
    blocks.append("Other purchases may lie between a pattern's steps.")
    return "\n\n".join(blocks) + "\n"


def _section(title: str, sentences: Sequence[Sentence]) -> list[str]:
    entries = [f"{place}. {''.join(map(_part, sentence))}" for place, sentence in enumerate(sentences, 1)]
    return [f"## {title}", "\n".join(entries)] if entries else []


def _part(part: str) -> str:
    return f"**{markdown_text(part).strip()}**" if isinstance(part, Name) else markdown_text(part)

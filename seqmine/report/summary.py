"""The report's first screen as Markdown, for Prefect's UI."""

from collections.abc import Sequence

from seqmine.report.overview import overview
from seqmine.report.run import Run
from seqmine.text.words import Name, Sentence, markdown_text


def markdown_summary(run: Run) -> str:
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

"""`seqmine mine`."""

import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from seqmine.cli.options import (
    AnalysisFlags,
    ComputeFlags,
    Config,
    FindingFlags,
    GapFlags,
    Inputs,
    Json,
    MiningFlags,
    ReadingFlags,
    settings_from,
    show_rows,
)
from seqmine.cli.output import note, print_columns, print_json, say, say_sentences
from seqmine.cli.progress import show_progress

if TYPE_CHECKING:
    import pyarrow as pa

    from seqmine.findings import Findings
    from seqmine.result import Patterns
    from seqmine.sequences.model import Sequences


_TERMINAL_ROWS = 20
_SEGMENTS_SHOWN = 3
_PATTERN_COLUMNS = (
    "count",
    "support",
    "confidence",
    "lift",
    "gap_median",
    "value",
    "utility",
    "largest_share",
    "maximal",
)


def mine(
    *inputs: Inputs,
    output: Annotated[
        Path | None, Parameter(help="Write the table: .parquet, .csv, .jsonl or .spmf.")
    ] = None,
    show: Annotated[int | None, show_rows("20 on a terminal, else all that are listed")] = None,
    findings: Annotated[
        bool,
        Parameter(negative=(), help="Give the findings instead: what chance and the calendar don't explain."),
    ] = False,
    matrix: Annotated[Path | None, Parameter(help="Also write which customer has which pattern.")] = None,
    config: Config = None,
    json: Json = False,
    reading: ReadingFlags = None,
    mining: MiningFlags = None,
    gaps: GapFlags = None,
    analysis: AnalysisFlags = None,
    finding: FindingFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Print the commonest patterns, without storing a run or publishing a report.

    In a pattern, `>` means "later", and other items may lie between its steps. It prints the commonest
    patterns without near-duplicates, or with --patterns the very table that --output writes.

    ```
    seqmine mine sales.csv --min-support 2% --max-gap 30d
    seqmine mine sales.csv --starts-with tent --min-length 2
    ```
    """
    from seqmine.api import mine_source
    from seqmine.execution.resources import Resources
    from seqmine.export import PATTERN_FORMATS, TABLE_FORMATS, write_table
    from seqmine.ingest import describe_ledger
    from seqmine.store.outside_reports import check_destination
    from seqmine.text.nouns import nouns_of

    settings = settings_from(config, reading, mining, gaps, analysis, finding, compute, inputs=inputs)
    for path, formats in ((output, PATTERN_FORMATS), (matrix, TABLE_FORMATS)):
        if path:
            check_destination(path, settings.workspace, settings.sources, formats)
    with show_progress():
        patterns = mine_source(settings.inputs, settings)
        found = patterns.findings() if findings else None
    notes = [*patterns.notes, *(found.notes if found else [patterns.headline()])]
    reworded = {text: nouns_of(patterns.sequences).reword(text) for text in notes}
    for line in dict.fromkeys([*describe_ledger(patterns.sequences.ledger), *notes]):
        note(reworded.get(line, line))
    if output:
        table = found.journeys if found else patterns.to_arrow()
        write_table(table, output, PATTERN_FORMATS, resources=Resources.of(settings))
        note(f"Wrote {output}.")
    if matrix:
        patterns.matrix().write(matrix)
        note(f"Wrote {matrix}.")
    if json:
        print_json(patterns.summary() | {"output": output} | (_proven_counts(found) if found else {}))
    elif show or not output:
        rows = show if show is not None else _TERMINAL_ROWS if sys.stdout.isatty() else sys.maxsize
        if found:
            _print_findings(found, patterns.sequences, rows)
        else:
            _print_patterns(patterns, rows)


def _proven_counts(findings: "Findings") -> dict[str, int]:
    """`findings` is the number of journeys."""
    return {"findings": findings.proven} | {kind: search.proven for kind, search in findings.searches.items()}


def _print_findings(findings: "Findings", sequences: "Sequences", rows: int) -> None:
    from seqmine.report.findings import finding_sections

    for section in finding_sections(findings, sequences):
        if section.rows:
            say_sentences(section.title, [line.text for line in section.headlines[:rows]])
        if (shown := min(rows, section.rows)) < section.total:
            note(f"These are the first {shown:,} of {section.total:,}.")


def _print_patterns(patterns: "Patterns", rows: int) -> None:
    from seqmine.report.listing import Listing

    listing = Listing(patterns)
    table, about = listing.table, listing.about
    if not len(table):
        return
    _print_rows(listing.head(rows), patterns.sequences)
    more = f"These are the first {rows:,} of {len(table):,}. For more, use --show or --output." * (
        rows < len(table)
    )
    if about or more:
        note(f"{about} {more}".strip())
    if patterns.measures and patterns.measures.has_segment_test:
        _print_differences(listing.measured, patterns.measures.segments, patterns.sequences)


def _print_differences(table: "pa.Table", segments: "pa.Table", sequences: "Sequences") -> None:
    from seqmine.report import columns
    from seqmine.report.pattern_columns import clearest_differences, segment_columns

    rows, places = clearest_differences(table, segments, _SEGMENTS_SHOWN)
    if not rows:
        say("\nNo segment differs by more than chance.")
        return
    say("\nPatterns that differ most between segments:")
    table = table.take(rows)
    shown = [
        columns.patterns("pattern", table["pattern"], sequences.items),
        *segment_columns(table, segments, places),
    ]
    print_columns([[column.heading, *column.texts] for column in shown])


def _print_rows(table: "pa.Table", sequences: "Sequences") -> None:
    from seqmine.text.tables import pattern_text
    from seqmine.text.words import duration_in_words, percent

    formats: dict[str, Callable[[Any], str]] = {
        "count": "{:,}".format,
        **dict.fromkeys(("support", "confidence", "largest_share"), percent),
        **dict.fromkeys(("lift", "value", "utility"), "{:,.2f}".format),
        "gap_median": lambda gaps: ", ".join(duration_in_words(gap, sequences.clock) for gap in gaps),
        "maximal": lambda is_maximal: "yes" * is_maximal,
    }
    columns = [["pattern", *pattern_text(table["pattern"], sequences.items).to_pylist()]]
    for name in _PATTERN_COLUMNS:
        if name in table.column_names and table[name].null_count < len(table):
            columns.append([name, *_written(table[name], formats[name])])
    print_columns(columns)


def _written(column: "pa.ChunkedArray", write: Callable[[Any], str]) -> Iterable[str]:
    """Most figures recur in a long table, and each is written once."""
    import pyarrow as pa

    if pa.types.is_list(column.type):
        values, places = column, range(len(column))
    else:
        distinct = column.combine_chunks().dictionary_encode(null_encoding="encode")
        values, places = distinct.dictionary, distinct.indices.to_pylist()
    texts = ["" if value is None else write(value) for value in values.to_pylist()]
    return map(texts.__getitem__, places)

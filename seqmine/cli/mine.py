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
)
from seqmine.cli.output import note, print_columns, print_json, say
from seqmine.cli.progress import show_progress
from seqmine.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from seqmine.result import Patterns
    from seqmine.sequences.model import Sequences


_TERMINAL_ROWS = 20
_DIFFERING_ROWS = 10
_PATTERN_COLUMNS = ("count", "support", "confidence", "lift", "gap_median", "value")
_JOURNEY_COLUMNS = ("count", "expected", "order_lift", "window", "gap_median", "q_value", "proven")
_SEGMENT_COLUMNS = ("count", "support", "segment", "segment_lift", "segment_q_value")


def mine(
    *inputs: Inputs,
    output: Annotated[
        Path | None, Parameter(help="Write the table: .parquet, .csv, .jsonl or .spmf.")
    ] = None,
    show: Annotated[int | None, Parameter(help="Rows to print. Default: 20 on a terminal, else all.")] = None,
    findings: Annotated[
        bool,
        Parameter(negative=(), help="Give the journeys that habit and the calendar don't explain instead."),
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
    """Mine for a quick look: no Prefect, no workspace.

    In a pattern, `>` means "later", and other purchases may lie between its steps.
    """
    from seqmine.api import mine_source
    from seqmine.execution.resources import Resources
    from seqmine.export import PATTERN_FORMATS, TABLE_FORMATS, check_output, write_table
    from seqmine.ingest import describe_ledger

    settings = settings_from(config, reading, mining, gaps, analysis, finding, compute, inputs=inputs)
    if show is not None and show < 0:
        raise InputError(f"--show must be 0 or more, not {show}.")
    for path, formats in ((output, PATTERN_FORMATS), (matrix, TABLE_FORMATS)):
        if path:
            check_output(path, formats, [*settings.inputs, settings.items])
    with show_progress():
        patterns = mine_source(settings.inputs, settings)
        journeys = patterns.findings() if findings else None
    notes = journeys.notes if journeys else (patterns.headline(),)
    for line in dict.fromkeys([*describe_ledger(patterns.sequences.ledger), *patterns.notes, *notes]):
        note(line)
    table = journeys.journeys if journeys else patterns.to_arrow()
    if output:
        write_table(table, output, PATTERN_FORMATS, resources=Resources.of(settings))
        note(f"Wrote {output}.")
    if matrix:
        patterns.matrix().write(matrix)
        note(f"Wrote {matrix}.")
    if json:
        print_json(
            patterns.summary() | {"output": output} | ({"findings": journeys.proven} if journeys else {})
        )
    elif len(table) and (show or not output):
        rows = show if show is not None else _TERMINAL_ROWS if sys.stdout.isatty() else len(table)
        _print_rows(
            table.slice(0, rows), patterns.sequences, _JOURNEY_COLUMNS if journeys else _PATTERN_COLUMNS
        )
        if rows < len(table):
            note(f"These are the first {rows:,} of {len(table):,}. For more, use --show or --output.")
        if not journeys:
            _print_differences(patterns)


def _print_differences(patterns: "Patterns") -> None:
    if patterns.measures is None or not patterns.sequences.segments:
        return
    rows = patterns.measures.differing_rows()[:_DIFFERING_ROWS]
    say(
        "\nPatterns that differ most between segments:"
        if len(rows)
        else "\nNo segment differs by more than chance."
    )
    if len(rows):
        _print_rows(patterns.to_arrow().take(rows), patterns.sequences, _SEGMENT_COLUMNS)


def _print_rows(table: "pa.Table", sequences: "Sequences", names: tuple[str, ...]) -> None:
    from seqmine.text.tables import pattern_text
    from seqmine.text.words import duration_in_words, percent

    def waits(gaps: float | list[float]) -> str:
        return ", ".join(
            duration_in_words(gap, sequences.clock) for gap in (gaps if isinstance(gaps, list) else [gaps])
        )

    formats: dict[str, Callable[[Any], str]] = {
        **dict.fromkeys(("count", "expected"), "{:,.0f}".format),
        **dict.fromkeys(("support", "confidence"), percent),
        **dict.fromkeys(("lift", "order_lift", "segment_lift", "value"), "{:,.2f}".format),
        **dict.fromkeys(("q_value", "segment_q_value"), "{:.2g}".format),
        "gap_median": waits,
        "proven": lambda proven: "yes" if proven else "no",
    }
    columns = [["pattern", *pattern_text(table["pattern"], sequences.items).to_pylist()]]
    for name in names:
        if name in table.column_names:
            columns.append([name, *_written(table[name], formats.get(name, str))])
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

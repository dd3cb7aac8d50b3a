"""`seqmine mine`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from seqmine.cli.options import (
    AnalysisFlags,
    ComputeFlags,
    Config,
    GapFlags,
    Inputs,
    Json,
    MiningFlags,
    ReadingFlags,
    settings_from,
)
from seqmine.cli.output import note, print_json, print_table
from seqmine.errors import InputError

if TYPE_CHECKING:
    from seqmine.result import Patterns


def mine(
    *inputs: Inputs,
    output: Annotated[
        Path | None, Parameter(help="Write all patterns: .parquet, .csv, .jsonl or .spmf.")
    ] = None,
    show: Annotated[int | None, Parameter(help="Rows to print. Default: 20 on a terminal, else all.")] = None,
    config: Config = None,
    json: Json = False,
    reading: ReadingFlags = None,
    mining: MiningFlags = None,
    gaps: GapFlags = None,
    analysis: AnalysisFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Mine for a quick look: no Prefect, no workspace.

    In a pattern, `>` means "later", and other purchases may lie between its steps.
    """
    from seqmine.api import mine_source
    from seqmine.export import PATTERN_FORMATS, check_output
    from seqmine.ingest import describe_ledger

    settings = settings_from(config, reading, mining, gaps, analysis, compute, inputs=inputs)
    if show is not None and show < 0:
        raise InputError(f"--show must be 0 or more, not {show}.")
    if output:
        check_output(output, PATTERN_FORMATS, [*settings.inputs, settings.items])
    patterns = mine_source(settings.inputs, settings)
    for line in dict.fromkeys([*describe_ledger(patterns.sequences.ledger), *patterns.notes]):
        note(line)
    note(patterns.headline())
    if output:
        patterns.write(output)
        note(f"Wrote {output}.")
    if json:
        print_json(patterns.summary() | {"output": output})
    elif len(patterns) and (show or not output):
        _print_patterns(patterns, show)


def _print_patterns(patterns: "Patterns", show: int | None) -> None:
    import sys

    from seqmine.report.text import pattern_text
    from seqmine.report.words import duration_in_words, percent

    if show is None:
        show = 20 if sys.stdout.isatty() else len(patterns)
    table = patterns.to_arrow().slice(0, show)
    clock = patterns.sequences.clock
    formats = {
        "count": "{:,}".format,
        "support": percent,
        "confidence": percent,
        "lift": "{:.2f}".format,
        "gap_median": lambda gaps: ", ".join(duration_in_words(gap, clock) for gap in gaps),
        "value": "{:,.2f}".format,
        "segment": str,
        "segment_lift": "{:.2f}".format,
        "segment_q_value": "{:.2g}".format,
    }
    columns = {"pattern": pattern_text(table["pattern"], patterns.sequences.items).to_pylist()}
    for name, written in formats.items():
        if name in table.column_names:
            columns[name] = ["" if value is None else written(value) for value in table[name].to_pylist()]
    print_table(list(columns), zip(*columns.values(), strict=True))
    if show < len(patterns):
        note(f"These are the first {show:,}. For more, use --show or --output.")

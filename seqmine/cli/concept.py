"""`seqmine concept`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from seqmine.cli import options
from seqmine.cli.output import print_json, print_table, say
from seqmine.errors import InputError
from seqmine.settings.learning import ConceptLearning

if TYPE_CHECKING:
    from seqmine.concepts.api import Concept
    from seqmine.concepts.examples import Hypothesis

_SHOWN = 50


def concept(
    table: Annotated[
        str, Parameter(help="A file with a row for each example and a column for each attribute.")
    ],
    *,
    learning: Annotated[ConceptLearning | None, options.flags("Concept")] = None,
    classify: Annotated[
        str | None, Parameter(help="A file of new rows. Default: the table's rows with a blank target.")
    ] = None,
    output: Annotated[
        Path | None, Parameter(help="Write the new rows with their verdicts: .csv, .parquet or .jsonl.")
    ] = None,
    json: options.Json = False,
) -> None:
    from seqmine.concepts.api import learn_concept
    from seqmine.export import write_table
    from seqmine.ingest import read_table
    from seqmine.kernels.arrays import to_texts
    from seqmine.store.outside_reports import check_destination

    if output:
        check_destination(output, ".", [table, classify])
    learned = learn_concept(table, **options.given_flags(learning))
    new = read_table(classify) if classify else learned.unlabelled
    rows = range(1, len(new) + 1) if classify else learned.unlabelled_rows
    verdicts = learned.verdicts(new, Path(classify or table).name)
    if output:
        if not verdicts or "verdict" in new.column_names:
            raise InputError("--output needs rows to classify, without a column named verdict.")
        write_table(new.append_column("verdict", to_texts(verdicts)), output)
    if json:
        classified = [{"row": row, "verdict": verdict} for row, verdict in zip(rows, verdicts, strict=True)]
        print_json(learned.summary() | {"classified": classified})
        return
    _show(learned)
    if verdicts:
        counts = Counter(verdicts)
        say(f"\nNew rows: {', '.join(f'{counts[kind]:,} {kind}' for kind in ('yes', 'no', 'undecided'))}.")
        print_table(["row", "verdict"], zip(map(str, rows[:_SHOWN]), verdicts, strict=False), text_columns=2)
        if verdicts[_SHOWN:] and not output:
            say(f"These are the first {_SHOWN}; --output FILE writes all.")


def _show(learned: "Concept") -> None:
    for step in learned.trace:
        say(f"After row {step.row} ({'positive' if step.is_positive else 'negative'}):")
        say(f"  specific: {'; '.join(map(_in_words, step.specific)) or 'none'}")
        say(f"  general:  {'; '.join(map(_in_words, step.general)) or 'none'}")
    say(f"{learned.target}: {learned.positives:,} positive and {learned.negatives:,} negative examples.")
    if learned.collapse:
        say(
            f"No hypothesis is left at row {learned.collapse.row:,}: any conjunction that covers the positive "
            f"examples up to there also covers the negative one in row {learned.collapse.negative_row:,}.\n"
            "Both boundaries are empty. Either a label is wrong, or the concept is no conjunction of these values."
        )
        return
    _show_boundary("Specific boundary", learned.specific)
    _show_boundary("General boundary", learned.general)
    if learned.specific == learned.general:
        say("\nThe boundaries meet: only this hypothesis is left.")


def _show_boundary(title: str, hypotheses: Sequence["Hypothesis"]) -> None:
    say("\n".join([f"\n{title}:", *(f"  {_in_words(hypothesis)}" for hypothesis in hypotheses[:_SHOWN])]))
    if hypotheses[_SHOWN:]:
        say(f"  and {len(hypotheses) - _SHOWN:,} more; --json lists all.")


def _in_words(hypothesis: "Hypothesis") -> str:
    if hypothesis is None:
        return "(nothing)"
    return (
        " and ".join(f"{name} = {value or '(blank)'}" for name, value in hypothesis.items()) or "(anything)"
    )

"""`seqmine predict` and `seqmine backtest`."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from seqmine.cli.options import (
    ComputeFlags,
    Config,
    GapFlags,
    Json,
    MiningFlags,
    ReadingFlags,
    WorkspaceFlags,
    flags,
    given_flags,
    settings_file,
    settings_from,
    show_rows,
)
from seqmine.cli.output import note, print_json, print_table, say
from seqmine.cli.progress import show_progress
from seqmine.settings.prediction import Backtesting, Predicting

if TYPE_CHECKING:
    import pyarrow as pa

    from seqmine.prediction.backtest.scores import Backtest
    from seqmine.prediction.predictions import Predictions

_SHOWN_ON_A_TERMINAL, _SHOWN_ELSEWHERE = 30, 10_000


def predict(
    *inputs: Annotated[
        str, Parameter(help="Files with the customers to predict for. Default: the run's own.")
    ],
    run: Annotated[str, Parameter(help="The published run to learn from.")] = "latest",
    output: Annotated[Path | None, Parameter(help="Write all rows: .parquet, .csv or .jsonl.")] = None,
    show: Annotated[int | None, show_rows("30 on a terminal, else 10,000")] = None,
    config: Config = None,
    json: Json = False,
    predicting: Annotated[Predicting | None, flags("Prediction", leading=True)] = None,
    reading: ReadingFlags = None,
    workspace: WorkspaceFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Say what each customer does next, by what a published run learned.

    With --within, say who will buy what in that time. A new file is read as the run's inputs were, unless
    reading options say otherwise.

    ```
    seqmine predict --top 3                           # Each customer's next items
    seqmine predict --within 14d --output due.csv     # Who is due for what
    seqmine predict --within 14d --target "dog food"  # Who is due for one item
    ```
    """
    from seqmine.prediction import api
    from seqmine.store.erasing.pipeline import keeping_erase_away
    from seqmine.store.outside_reports import check_customer_list
    from seqmine.text.words import plural

    settings = settings_from(config, predicting, reading, workspace, compute)
    if output:
        output = check_customer_list(output, settings.workspace, [*inputs, *settings.sources])
    if show is None:
        show = 0 if output else _SHOWN_ON_A_TERMINAL if sys.stdout.isatty() and not json else _SHOWN_ELSEWHERE
    by_chance = bool(settings.within) and not (json or settings.applies_rule)
    with keeping_erase_away(settings.workspace), show_progress():
        given = given_flags(predicting, reading, workspace, compute)
        predictions = api.predict(list(inputs) or None, run=run, config=settings_file(config), **given)
        written = predictions.write(output) if output else None
        if show:
            head = _likeliest(predictions, show + 1) if by_chance else predictions.head(show + 1)
    summary = {"method": "patterns" if settings.applies_rule else "model", "rows": written, "output": output}
    if written is not None:
        note(f"Wrote {plural(written, 'prediction')} to {output}.")
    if show:
        shown, more = head[:show], len(head) > show
        summary |= {"rows": written or len(shown), "more": more, "predictions": shown.to_pylist()}
        if not len(shown):
            note("There is nothing to predict for these customers.")
        elif not json:
            _print_predictions(shown, predictions)
        if more:
            which = "likeliest" if by_chance else "first"
            note(f"These are the {which} {show:,} rows. For more, use --show or --output.")
    if json:
        print_json(summary)


def backtest(
    *inputs: Annotated[
        str,
        Parameter(help="Files, folders or globs. Default: inputs in seqmine.toml, or the latest run's data."),
    ],
    run: Annotated[str | None, Parameter(help="Use the data and options of this published run.")] = None,
    output: Annotated[Path | None, Parameter(help="Write the table: .parquet, .csv or .jsonl.")] = None,
    config: Config = None,
    json: Json = False,
    backtesting: Annotated[Backtesting | None, flags("Backtest", leading=True)] = None,
    reading: ReadingFlags = None,
    mining: MiningFlags = None,
    gaps: GapFlags = None,
    workspace: WorkspaceFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Hold out later baskets, mine and fit on the rest, and measure the predictions beside simple baselines.

    ```
    seqmine backtest               # Tests `seqmine predict`
    seqmine backtest --within 14d  # Tests `seqmine predict --within 14d`
    ```
    """
    from seqmine.export import write_table
    from seqmine.prediction import api
    from seqmine.store.erasing.pipeline import keeping_erase_away
    from seqmine.store.outside_reports import check_destination

    groups = backtesting, reading, mining, gaps, workspace, compute
    settings = settings_from(config, *groups, inputs=inputs)
    if output:
        check_destination(output, settings.workspace, settings.sources)
    with keeping_erase_away(settings.workspace), show_progress():
        result = api.backtest(
            list(inputs) or None, run=run, config=settings_file(config), **given_flags(*groups)
        )
    for line in (result.description, *result.notes):
        note(line)
    if output:
        write_table(result.table, output)
        note(f"Wrote {output}.")
    if json:
        print_json(result.summary() | {"output": output})
    else:
        _print_backtest(result)


def _likeliest(predictions: "Predictions", rows: int) -> "pa.Table":
    """The rows of highest probability among all customers. Ties keep their order."""
    import pyarrow as pa

    reader = predictions.batches()
    best = pa.Table.from_batches([], reader.schema)
    for batch in reader:
        best = pa.Table.from_batches([*best.to_batches(), batch]).sort_by([("probability", "descending")])[
            :rows
        ]
    return best


def _print_predictions(table: "pa.Table", predictions: "Predictions") -> None:
    from seqmine.text.nouns import nouns_of
    from seqmine.text.tables import pattern_text
    from seqmine.text.words import duration_in_words, percent

    items, clock = predictions.scoring_set.items, predictions.scoring_set.sequences.clock
    columns = {"customer": table["customer"].to_pylist()}
    if predictions.settings.applies_rule:
        for name in ("pattern", "remainder"):
            columns[name] = pattern_text(table[name], items).to_pylist()
        columns["status"] = table["status"].to_pylist()
        figures = {
            "confidence": map(percent, table["confidence"].to_pylist()),
            "usual wait": (
                "" if wait is None else duration_in_words(wait, clock)
                for wait in table["usual_wait"].to_pylist()
            ),
        }
    else:
        columns |= {"item": table["label"].to_pylist(), "reason": table["reason"].to_pylist()}
        for name in ("last_purchase", "due") if predictions.settings.within else ():
            columns[name.replace("_", " ")] = [_time_text(time) for time in table[name].to_pylist()]
        figures = {"probability": map(percent, table["probability"].to_pylist())}
    headers = [*map(nouns_of(predictions.scoring_set.sequences).reword, columns), *figures]
    print_table(headers, zip(*columns.values(), *figures.values(), strict=True), len(columns))


def _time_text(time: datetime | float | None) -> str:
    from seqmine.text.words import date_in_words

    return "" if time is None else date_in_words(time) if isinstance(time, datetime) else f"{time:,.15g}"


def _with_interval(row: dict[str, Any], name: str) -> str:
    return f"{row[name]:.3f} ({row[name + '_low']:.3f} to {row[name + '_high']:.3f})"


def _print_backtest(result: "Backtest") -> None:
    from itertools import groupby

    from seqmine.prediction.backtest.scores import MEASURES
    from seqmine.text.words import percent, plural

    for kind, group in groupby(result.table.to_pylist(), key=lambda row: row["items"]):
        rows = list(group)
        count = rows[0]["baskets"]
        scored = (
            f"bought by {plural(count, 'customer')}" if result.within else f"in {plural(count, 'basket')}"
        )
        say(f"{kind.capitalize()} items, {scored} (95% intervals in brackets)")
        if rows[0]["baskets"]:
            print_table(
                [
                    "method",
                    *(["average precision"] if result.within else []),
                    *(f"{name}@{result.top}" for name in ("recall", "NDCG", "hit rate")),
                    "coverage",
                    "default's lead in recall",
                ],
                [
                    [
                        row["method"],
                        *([f"{row['average_precision']:.4f}"] if result.within else []),
                        *(_with_interval(row, measure) for measure in MEASURES),
                        percent(row["coverage"]),
                        "" if row is rows[0] else _with_interval(row, "lead"),
                    ]
                    for row in rows
                ],
            )
        say()
    say("The default's probabilities")
    print_table(
        ["predicted", "observed", "predictions"],
        [
            [percent(row["predicted"]), percent(row["observed"]), f"{row['predictions']:,}"]
            for row in result.calibration.to_pylist()
        ],
        text_columns=0,
    )

"""`seqmine explain`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from seqmine.cli.options import (
    ComputeFlags,
    Config,
    GapFlags,
    InputsOrRun,
    Json,
    ReadingFlags,
    Run,
    WorkspaceFlags,
    given_flags,
    settings_from,
)
from seqmine.cli.output import note, print_json, say
from seqmine.errors import InputError


def explain(
    pattern: Annotated[str, Parameter(help='Steps by id or label, such as "tent > stove, fuel".')],
    /,
    *inputs: InputsOrRun,
    run: Run = None,
    output: Annotated[
        Path | None,
        Parameter(help="Write the customers who completed it or are partway: .parquet, .csv or .jsonl."),
    ] = None,
    status: Annotated[
        Literal["completed", "partway", "waiting"] | None,
        Parameter(
            help="Write only these. Waiting: partway, in time, not finished, and never had the next step's items."
        ),
    ] = None,
    config: Config = None,
    json: Json = False,
    reading: ReadingFlags = None,
    gaps: GapFlags = None,
    workspace: WorkspaceFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Show one pattern's customers, timing and value, whether it is frequent or not.

    Quote the pattern, or the shell takes `>` for a redirection. Within it, put double quotes around a name that
    holds a comma or `>`. `a | b` is either item, and `a > not b` has no b after that a.

    ```
    seqmine explain "tent > stove, fuel" --max-gap 30d
    seqmine explain "printer > ink" --status waiting --output remind.csv
    ```
    """
    from seqmine.analysis.explain.api import explain_from
    from seqmine.store.erasing.pipeline import keeping_erase_away
    from seqmine.store.outside_reports import check_customer_list
    from seqmine.text.nouns import nouns_of

    settings = settings_from(config, reading, gaps, workspace, compute, inputs=inputs)
    if output:
        check_customer_list(output, settings.workspace, settings.sources)
    elif status:
        raise InputError("--status chooses the customers to write. Give --output too.")
    given = given_flags(reading, gaps)
    with keeping_erase_away(settings.workspace):
        explanation = explain_from(pattern, list(inputs) or None, run, settings, given)
        if output:
            written = nouns_of(explanation.sequences).customer.counted(explanation.write(output, status))
            note(f"Wrote {written} to {output}.")
    if json:
        print_json(explanation.summary() | {"output": output})
    else:
        say(str(explanation))

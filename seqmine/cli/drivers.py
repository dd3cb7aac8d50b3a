"""`seqmine drivers`."""

from pathlib import Path
from typing import Annotated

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
    flags,
    given_flags,
    settings_from,
)
from seqmine.cli.output import note, print_json, say
from seqmine.settings.drivers import DriverOptions
from seqmine.settings.mining import Filtering


def drivers(
    *inputs: InputsOrRun,
    run: Run = None,
    output: Annotated[Path | None, Parameter(help="Write the table: .parquet, .csv or .jsonl.")] = None,
    config: Config = None,
    json: Json = False,
    outcome: Annotated[DriverOptions | None, flags("Outcome", leading=True)] = None,
    reading: ReadingFlags = None,
    filtering: Annotated[Filtering | None, flags("Patterns")] = None,
    gaps: GapFlags = None,
    workspace: WorkspaceFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Show what comes before an outcome more or less often than expected.

    Quote an outcome that has spaces or `|` in it.

    ```
    seqmine drivers --outcome ink                         # What leads to an item
    seqmine drivers --outcome lapse --scores at_risk.csv  # Who may stop coming
    ```
    """
    from seqmine.findings.drivers.api import drivers_from, scores_path
    from seqmine.store.outside_reports import check_destination
    from seqmine.text.words import plural

    settings = settings_from(config, outcome, reading, filtering, gaps, workspace, compute, inputs=inputs)
    if output:
        check_destination(output, settings.workspace, [*settings.sources, settings.scores])
    given = given_flags(outcome, reading, filtering, gaps)
    found, scored = drivers_from(list(inputs) or None, run, settings, given)
    if output:
        found.write(output)
        note(f"Wrote {plural(len(found.table), 'row')} to {output}.")
    if scores := scores_path(settings, given):
        note(f"Wrote {plural(scored, 'score')} to {scores}.")
    if json:
        print_json(found.summary() | {"output": output, "scores": scores})
    else:
        say(str(found))
        if not scores:
            note("For each customer's chance of this outcome, give --scores FILE.")

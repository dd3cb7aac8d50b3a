"""`seqmine paths`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from seqmine.cli.options import (
    ComputeFlags,
    Config,
    InputsOrRun,
    Json,
    ReadingFlags,
    Run,
    WorkspaceFlags,
    flags,
    given_flags,
    settings_from,
    show_rows,
)
from seqmine.cli.output import note, print_json, say
from seqmine.settings.analysis import PathSettings

_JSON_ROWS = 1000


def paths(
    *inputs: InputsOrRun,
    run: Run = None,
    output: Annotated[Path | None, Parameter(help="Write every row: .parquet, .csv or .jsonl.")] = None,
    show: Annotated[
        int | None, show_rows("20; 8 for each step around an item; 1,000 with --json", least=1)
    ] = None,
    config: Config = None,
    json: Json = False,
    question: Annotated[PathSettings | None, flags("Paths", leading=True)] = None,
    reading: ReadingFlags = None,
    workspace: WorkspaceFlags = None,
    compute: ComputeFlags = None,
) -> None:
    """Show what comes directly next, with drop-off and waits; the steps around an item; or whole histories.

    Here `a > b` means that b is in the very next basket.

    ```
    seqmine paths                    # The commonest direct steps
    seqmine paths --after tent       # What follows an item
    seqmine paths --before stove     # What comes before it
    seqmine paths --variants         # The commonest whole histories
    ```
    """
    from seqmine.analysis.paths.api import paths_from
    from seqmine.analysis.paths.result import SHOWN
    from seqmine.store.erasing.pipeline import keeping_erase_away
    from seqmine.store.outside_reports import check_destination
    from seqmine.text.words import plural

    settings = settings_from(config, reading, workspace, compute, inputs=inputs)
    if output:
        check_destination(output, settings.workspace, settings.sources)
    show = show or (_JSON_ROWS if json else None)
    limit = None if output else show or SHOWN
    with keeping_erase_away(settings.workspace):
        found = paths_from(
            question or PathSettings(), list(inputs) or None, run, settings, given_flags(reading), limit
        )
    if output:
        found.write(output)
        note(f"Wrote {plural(len(found), 'row')} to {output}.")
    if json:
        print_json(found.summary(show) | {"output": output})
    elif show or not output:
        say(found.describe(show))
        if len(found) == limit and found.kind != "around":
            note("These are the commonest. For more, use --show or --output.")

"""`seqmine run` and `seqmine rerun`."""

import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from seqmine.cli import options
from seqmine.cli.output import note, print_json, print_table, say, say_sentences
from seqmine.cli.progress import short_path, show_progress
from seqmine.settings import Compute, Workspace

if TYPE_CHECKING:
    from seqmine.store.published import PublishedRun


def run(
    *inputs: options.Inputs,
    flags: options.RunFlags = options.NO_FLAGS,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Read the data, find patterns and what stands out among them, and publish a report.

    Columns are found by their usual names, and every option has a default. The run is stored, and `explain`,
    `paths`, `drivers` and `predict` then need no file.

    ```
    seqmine run sales.csv --label Description --price UnitPrice
    seqmine run exports/ --customer Email --since 365d
    ```
    """
    from seqmine.flows.api import run_mining

    settings = options.settings_from(config, *flags.groups, inputs=inputs)
    with show_progress():
        published = run_mining(settings)
    summarised = [] if json else [*published.manifest["alerts"], *published.manifest["absent"]]
    for text in published.manifest["notes"]:
        if text not in summarised:
            note(text)
    if json:
        print_json(published.manifest | {"report": published.folder})
    else:
        _summarise(published)


def rerun(
    run: Annotated[str, Parameter(help="A run's id, the start of one, its folder, or latest.")],
    /,
    *,
    from_stage: Annotated[
        str | None,
        Parameter(
            name="--from",
            help="First stage to compute again. Default: sequences, or simulate for a learning run.",
        ),
    ] = None,
    workspace: options.WorkspaceFlags = None,
    compute: options.ComputeFlags = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    from seqmine.flows import api
    from seqmine.text.words import plural

    settings = options.settings_from(config, workspace, compute)
    here = settings.model_dump(include={*Workspace.model_fields, *Compute.model_fields})
    with show_progress():
        repeat = api.rerun(run, from_stage=from_stage, **here)
    outputs = repeat.outputs
    if json:
        print_json(
            {
                "run_id": repeat.repeated.run_id,
                "rerun_of": repeat.original.run_id,
                "identical": repeat.identical,
                "outputs": outputs,
                "changed_versions": repeat.changed_versions,
                "erased_since": repeat.erased_since,
                "stages": repeat.repeated.manifest["stages"],
                "report": repeat.repeated.folder,
            }
        )
    else:
        rows = [(name, "identical" if same else "DIFFERENT") for name, same in outputs.items()]
        print_table(["output", f"against {repeat.original.run_id}"], rows, text_columns=2)
        for name, (then, now) in repeat.changed_versions.items():
            say(f"The version of {name} was {then}, and is {now}.")
        if erased := repeat.erased_since:
            say(
                f"{plural(erased, 'customer was', 'customers were')} erased since, and the rerun lacks their rows."
            )
        say(f"Report: {short_path(repeat.repeated.folder / 'index.html')}")
    if not repeat.identical:
        sys.exit(1)


def _summarise(published: "PublishedRun") -> None:
    manifest = published.manifest
    say()
    for alert in manifest["alerts"]:
        say(f"Warning: {alert}")
    say(manifest["result"])
    if manifest["changes"]:
        say(f"Since run {manifest['changes']['since']}: {manifest['changes']['headline']}")
    for title, sentences in manifest["headlines"].items():
        say_sentences(title, sentences)
    if manifest["absent"]:
        say("\n" + "\n".join(manifest["absent"]))
    say(f"\nReport: {short_path(published.folder / 'index.html')}")
    if "predictions.parquet" in manifest["results"]:
        say(f"Predictions, which name customers: {short_path(published.store.predictions(manifest['name']))}")

"""The flows from Python. Prefect is imported only when one is run."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, cast

from seqmine.errors import InputError
from seqmine.flows.session import run_flow
from seqmine.settings import Settings, load_settings
from seqmine.settings.workspace import Repeating
from seqmine.store.published import LATEST, PublishedRun, open_run
from seqmine.store.reruns import Repeat, first_stage, repeat_settings

Place = str | PathLike[str]


def run(
    source: Place | Sequence[Place] | None = None, *, config: str | Path | None = None, **options: Any
) -> PublishedRun:
    """Run the mining flow on files, folders or globs, and publish its report, as `seqmine run` does."""
    if source is not None:
        places = source if isinstance(source, list | tuple) else [source]
        if not all(isinstance(place, str | PathLike) for place in places):
            raise InputError("A run reads files. Save the data to one, or give it to seqmine.mine instead.")
        options["inputs"] = places
    return run_mining(load_settings(options, config))


def run_mining(settings: Settings) -> PublishedRun:
    require_inputs(settings)
    flow = "seqmine.flows.mining:mining_flow"
    return cast(PublishedRun, run_flow(flow, settings.given(), settings.workspace))


def rerun(run: Place = LATEST, **options: Any) -> Repeat:
    """Repeat a published run. The options are `from_stage`, `workspace`, `name` and those of compute."""
    asked = Repeating.parse({"run": run, **options})
    original = open_run(asked.run, asked.workspace, asked.name)
    # A wrong stage or manifest is refused before a server is started.
    first_stage(original, asked)
    workspace = repeat_settings(original, asked).workspace
    parameters = asked.given() | {"run": str(original.folder), "workspace": workspace}
    return Repeat(original, run_flow("seqmine.flows.rerun:rerun_flow", parameters, workspace))


def require_inputs(settings: Settings) -> None:
    """There must be one, and no address may hold a login: a flow's parameters are kept on its server."""
    if not settings.inputs:
        raise InputError(
            "There is no input. Name a file or folder, or write seqmine.toml with `seqmine init`."
        )
    for place in (*settings.inputs, settings.items, settings.publish):
        if place and "://" in place:
            from seqmine.ingest.sources.remote import without_credentials

            try:
                without_credentials(place)
            except ValueError as error:
                raise InputError(f"Cannot run: {error}.") from None

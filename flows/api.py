"""The flows from Python. Prefect is imported only when one is run."""

from os import PathLike
from pathlib import Path
from typing import Any, cast

from seqmine.errors import InputError
from seqmine.flows.precompiling import precompiling
from seqmine.flows.session import run_flow
from seqmine.settings import Settings, load_settings
from seqmine.settings.values import check_database_url, is_database_url
from seqmine.settings.workspace import Repeating
from seqmine.store.published import LATEST, PublishedRun, open_run
from seqmine.store.reruns import Repeat, first_stage, repeat_settings

Place = str | PathLike[str]


def run(source: Any = None, *, config: str | Path | None = None, **options: Any) -> PublishedRun:
    """Run the mining flow on files, a database or a DataFrame, and publish its report, as `seqmine run` does."""
    return run_mining(load_settings(options, config), source)


def run_mining(settings: Settings, source: object = None) -> PublishedRun:
    from seqmine.ingest.saving import saved_inputs

    with saved_inputs(source, settings) as settings:
        require_inputs(settings)
        flow = "seqmine.flows.mining:mining_flow"
        return cast(
            PublishedRun, run_flow(flow, settings.given(), settings.workspace, precompiling(settings))
        )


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
    for place in (*settings.inputs, *settings.join, settings.items, settings.publish):
        if place and "://" in place:
            from seqmine.ingest.sources.remote import without_credentials

            try:
                (check_database_url if is_database_url(place) else without_credentials)(place)
            except ValueError as error:
                raise InputError(f"Cannot run: {error}.") from None

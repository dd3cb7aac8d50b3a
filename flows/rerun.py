"""The flow that repeats a published run from its manifest and stored ingest."""

from typing import Any

from prefect.runtime import flow_run

from seqmine.flows.mining import mine_and_publish
from seqmine.flows.parameters import flow_with
from seqmine.settings.workspace import Repeating
from seqmine.store.published import PublishedRun, open_run
from seqmine.store.reruns import first_stage, repeat_settings
from seqmine.store.run import start_run
from seqmine.tasks.ingest import reuse_ingest
from seqmine.tasks.workers import start_workers


@flow_with(Repeating, "seqmine-rerun")
def rerun_flow(**options: Any) -> PublishedRun:
    """Compute a run's stages again. The report is published beside the original, and `latest` stays."""
    asked = Repeating.parse(options)
    original = open_run(asked.run, asked.workspace, asked.name)
    settings: Any = repeat_settings(original, asked)
    with start_run(settings, original.manifest["kind"], flow_run=flow_run.get_id()) as run:
        run.record.rerun_of, run.repeat_from = original.run_id, first_stage(original, asked)
        if run.record.kind == "mining":
            with start_workers(run):
                return mine_and_publish(run, reuse_ingest(run, original))
        from seqmine.flows.learning import train_and_publish

        return train_and_publish(run)

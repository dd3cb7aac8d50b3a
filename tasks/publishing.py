"""Publishing a mining run: its tables, a page with what changed since the last run, and the manifest."""

import logging
from pathlib import Path

from prefect.artifacts import create_markdown_artifact
from prefect.runtime import deployment

from seqmine.findings.drivers.result import DRIVERS_FILE, Drivers
from seqmine.mining import describe_threshold
from seqmine.prediction.backtest.scores import Backtest
from seqmine.progress import activity
from seqmine.report.folder import write_folder
from seqmine.report.history import with_history
from seqmine.report.model import Report
from seqmine.report.sections import report_sections
from seqmine.report.summary import manifest_facts, markdown_summary
from seqmine.settings import Settings
from seqmine.store.arrivals import Arrivals, check_arrivals
from seqmine.store.published import PublishedRun
from seqmine.store.publishing import publish
from seqmine.store.run import Run
from seqmine.store.uploading import upload_report
from seqmine.tasks.ingest import Ingested
from seqmine.tasks.report import Reported, Results
from seqmine.tasks.stage import Output, retrying_task

log = logging.getLogger("seqmine")


@retrying_task
def publish_report(
    run: Run[Settings],
    ingested: Ingested,
    results: Results,
    reported: Reported,
    drivers: Output[Drivers | None],
    predictions: Output[Path | None] | None,
    backtest: Output[Backtest | None] | None,
) -> PublishedRun:
    """Publish the report, and show its summary as an artifact."""
    activity.debug("publishing")
    sequences, mined = results.sequences.value, results.mined.value
    tables = reported.tables
    outputs = [output for output in (tables, drivers, predictions, backtest) if output]
    arrivals = Arrivals([], is_partial=False)
    if not run.record.rerun_of:
        arrivals = check_arrivals(
            run.store,
            run.record.name,
            [file.describe() for file in ingested.files],
            ingested.left_out,
            is_scheduled=bool(deployment.get_id()),
        )
    report = Report(
        name=run.record.name,
        run_id=run.record.run_id,
        started=run.record.started,
        settings=run.settings,
        sequences=sequences,
        patterns=mined.table,
        min_count=mined.min_count,
        levels=mined.levels,
        notes=[
            *describe_threshold(run.settings, mined.min_count, sequences.customers),
            *mined.notes,
            *results.analysed.measures.value.notes,
            *(output.summary["note"] for output in outputs if "note" in output.summary),
        ],
        alerts=arrivals.alerts,
        stages=run.stages,
        views=reported.views.value,
        findings=results.analysed.findings.value,
        drivers=drivers.value,
        backtest=backtest.value if backtest else None,
    )
    report = with_history(report, run, results.sequences.key)
    sections = report_sections(report)
    facts = {
        "result": report.nouns.reword(mined.headline(run.settings.patterns, sequences.customers)),
        **manifest_facts(report, sections),
        **ingested.facts,
        "results": {name: digest for output in outputs for name, digest in output.files.items()},
        "prefect_flow_run": run.record.prefect_flow_run,
    }
    create_markdown_artifact(markdown_summary(report, sections), key="seqmine-summary")
    files = [tables.folder / name for name in tables.files]
    # The drivers' folder may also hold scores, which name customers.
    files += [drivers.folder / DRIVERS_FILE] * (drivers.value is not None)
    return publish(
        run,
        facts,
        lambda folder, _: write_folder(report, sections, files, folder),
        predictions.value if predictions else None,
        is_partial=arrivals.is_partial,
    )


@retrying_task
def copy_report(published: PublishedRun, url: str) -> None:
    """Copy the published report to the URL of `--publish`."""
    activity.debug("copying the report")
    log.info(f"Copied the report to {upload_report(published, url)}.")

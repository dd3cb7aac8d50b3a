"""Publishing a mining run: its tables, a page with what changed since the last run, and the manifest."""

import logging
import shutil
from pathlib import Path
from typing import Any

from prefect.artifacts import create_markdown_artifact
from prefect.runtime import flow_run

from seqmine.analysis.changes.api import run_data
from seqmine.analysis.changes.comparison import Changes, RunData, compare_runs
from seqmine.errors import SeqmineError
from seqmine.execution.resources import Resources
from seqmine.ingest import describe_ledger
from seqmine.prediction.backtest.scores import Backtest
from seqmine.progress import activity
from seqmine.report.folder import write_page
from seqmine.report.overview import overview
from seqmine.report.run import PastRun
from seqmine.report.run import Run as Report
from seqmine.report.summary import markdown_summary
from seqmine.settings import Gaps, Reading, Settings
from seqmine.store.manifest import shareable_settings
from seqmine.store.published import PublishedRun, earlier_runs
from seqmine.store.publishing import publish
from seqmine.store.run import Run
from seqmine.store.uploading import upload_report
from seqmine.tasks.ingest import Ingested
from seqmine.tasks.report import Results
from seqmine.tasks.stage import Output, retrying_task

log = logging.getLogger("seqmine")

_TREND_RUNS = 11
_COUNTING_OPTIONS = (*Reading.model_fields, *Gaps.model_fields)


@retrying_task
def publish_report(
    run: Run[Settings],
    ingested: Ingested,
    results: Results,
    tables: Output[Path],
    predictions: Output[Path | None] | None,
    backtest: Output[Backtest | None] | None,
) -> PublishedRun:
    """Publish the report, and show its summary as an artifact."""
    activity.debug("publishing")
    extras = [extra for extra in (predictions, backtest) if extra]
    notes = [extra.summary["note"] for extra in extras if "note" in extra.summary]
    record = run.record
    earlier = [] if record.rerun_of else earlier_runs(run.store, record.name, record.started)[:_TREND_RUNS]
    changes = None
    try:
        changes = _changes_since(earlier[0], run, results) if earlier else None
    except SeqmineError as error:
        notes.append(f"This run could not be compared with the last, {earlier[0].run_id}.")
        log.info(str(error))
    report = results.report(
        run,
        *notes,
        changes=changes,
        backtest=backtest and backtest.value,
        history=_trend(earlier, run.settings),
    )
    headline = results.mined.value.headline(run.settings.patterns, report.sequences.customers)
    facts = {"result": headline} | _facts(report) | ingested.facts
    facts["changes"] = {"since": earlier[0].run_id, **changes.summary()} if changes else None
    facts["results"] = {name: digest for output in (tables, *extras) for name, digest in output.files.items()}
    facts["prefect_flow_run"] = flow_run.get_id()

    def write(folder: Path, manifest: dict[str, Any]) -> None:
        for name in tables.files:
            shutil.copyfile(tables.folder / name, folder / name)
        write_page(report, folder)

    create_markdown_artifact(markdown_summary(report), key="seqmine-summary")
    return publish(run, facts, write, predictions.value if predictions else None)


@retrying_task
def copy_report(published: PublishedRun, url: str) -> None:
    """Copy the published report to the URL of `--publish`."""
    activity.debug("copying the report")
    log.info(f"Copied the report to {upload_report(published, url)}.")


def _changes_since(last: PublishedRun, run: Run[Settings], results: Results) -> Changes:
    sequences, mined = results.sequences.value, results.mined.value
    now = RunData(sequences, mined.table, mined.min_count, sequences.clock.gaps(run.settings))
    key = str(last.key_of("sequences"))
    if key == results.sequences.key and sequences.clock.gaps(last.settings) == now.gaps:
        # In the same data no count can have changed, so there is nothing to count.
        before = now = now._replace(patterns=mined.table.slice(0, 0))
    else:
        run.borrow("sequences", key)
        before = run_data(last)
    return compare_runs(before, now, Resources.of(run.settings))


def _trend(earlier: list[PublishedRun], settings: Settings) -> list[PastRun]:
    """The runs that counted in the same way, oldest first."""
    now = shareable_settings(settings)
    return [
        PastRun(past.started, past.folder / "patterns.parquet")
        for past in reversed(earlier)
        if all(past.manifest["settings"].get(option) == now[option] for option in _COUNTING_OPTIONS)
        and past.is_intact("patterns.parquet")
    ]


def _facts(report: Report) -> dict[str, Any]:
    sequences, said = report.sequences, overview(report)
    parts = [part for part in (report.measures, report.findings) if part]
    return {
        "customers": sequences.customers,
        "baskets": sequences.baskets,
        "items": len(sequences.items),
        "min_count": report.min_count,
        "patterns": len(report.patterns),
        "levels": list(report.levels),
        "ledger": sequences.ledger.summary(),
        "alerts": said.alerts,
        "notes": [
            *describe_ledger(sequences.ledger),
            *report.notes,
            *(note for part in parts for note in part.notes),
        ],
        "findings": ["".join(sentence) for sentence in said.findings],
        "common_paths": ["".join(sentence) for sentence in said.paths],
    }

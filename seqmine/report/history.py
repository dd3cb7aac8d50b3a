"""What a report says about earlier runs: the changes since the last sound one, and the runs in the trend."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from seqmine.analysis.changes.api import last_sound_run, reading_options, run_data
from seqmine.analysis.changes.comparison import Changes, RunData, compare_runs
from seqmine.errors import SeqmineError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import from_arrow, to_arrow
from seqmine.report.model import Report
from seqmine.report.trend import RunCounts, count_trend, trend_runs
from seqmine.settings import Settings
from seqmine.store.manifest import shareable_settings
from seqmine.store.published import PublishedRun, earlier_runs
from seqmine.store.run import Run

log = logging.getLogger("seqmine")


def with_history(report: Report, run: Run[Settings], sequences_key: str) -> Report:
    """A rerun holds old data, and is compared with nothing."""
    record = run.record
    earlier = [] if record.rerun_of else earlier_runs(run.store, record.name, record.started)
    if not earlier:
        return report
    last = last_sound_run(earlier)
    report = replace(report, trend=_trend(report, earlier, run, sequences_key), compared_with=last.run_id)
    try:
        return replace(
            report,
            changes=shareable_changes(_changes_since(last, report, run, sequences_key), report.least),
        )
    except SeqmineError as error:
        log.info(str(error))
        note = f"This run could not be compared with run {last.run_id}."
        return replace(report, notes=[*report.notes, note])


def shareable_changes(changes: Changes, least: int) -> Changes:
    """The earlier run may have had a lower threshold, and its rare patterns must not come back as changes."""

    def shareable(table: pa.Table) -> pa.Table:
        counts = (from_arrow(table[name], np.int64) for name in ("count_before", "count_after"))
        return table.filter(to_arrow(np.maximum(*counts) >= least))

    return replace(changes, table=shareable(changes.table), unproven=shareable(changes.unproven))


def _trend(
    report: Report, earlier: list[PublishedRun], run: Run[Settings], sequences_key: str
) -> list[RunCounts]:
    runs = trend_runs(earlier, run.settings, sequences_key)
    for past in runs:
        run.borrow("sequences", str(past.key_of("sequences")))
    patterns = report.views.patterns["pattern"]
    return count_trend(patterns, runs, report.sequences, run.settings, run.workers) if runs else []


def _changes_since(last: PublishedRun, report: Report, run: Run[Settings], sequences_key: str) -> Changes:
    clock, key = report.sequences.clock, str(last.key_of("sequences"))
    now = RunData(
        report.sequences,
        report.patterns,
        report.min_count,
        clock.gaps(run.settings),
        reading=reading_options(shareable_settings(run.settings)),
    )
    if key == sequences_key and clock.gaps(last.settings) == now.gaps:
        # In the same data no count can have changed, so there is nothing to count, and no cluster is needed.
        same = now._replace(patterns=report.patterns.slice(0, 0))
        return compare_runs(same, same, Workers(run.workers.resources))
    run.borrow("sequences", key)
    return compare_runs(run_data(last), now, run.workers)

"""What a report says about earlier runs: the changes since the last, and the runs in the trend."""

import logging
from dataclasses import replace

from seqmine.analysis.changes.api import run_data
from seqmine.analysis.changes.comparison import Changes, RunData, compare_runs
from seqmine.errors import SeqmineError
from seqmine.report.model import PastRun, Report
from seqmine.settings import Gaps, Reading, Settings
from seqmine.store.manifest import shareable_settings
from seqmine.store.published import PublishedRun, earlier_runs
from seqmine.store.run import Run

log = logging.getLogger("seqmine")

_TREND_RUNS = 11
_COUNTING_OPTIONS = (*Reading.model_fields, *Gaps.model_fields)


def with_history(report: Report, run: Run[Settings], sequences_key: str) -> Report:
    """A rerun holds old data, and is compared with nothing."""
    record, now = run.record, shareable_settings(run.settings)
    earlier = [] if record.rerun_of else earlier_runs(run.store, record.name, record.started)[:_TREND_RUNS]
    if not earlier:
        return report
    history = [
        PastRun(past.started, past.folder / "patterns.parquet")
        for past in reversed(earlier)
        if all(past.manifest["settings"].get(option) == now[option] for option in _COUNTING_OPTIONS)
        and past.is_intact("patterns.parquet")
    ]
    report = replace(report, history=history, compared_with=earlier[0].run_id)
    try:
        return replace(report, changes=_changes_since(earlier[0], report, run, sequences_key))
    except SeqmineError as error:
        log.info(str(error))
        note = f"This run could not be compared with the last, {earlier[0].run_id}."
        return replace(report, notes=[*report.notes, note])


def _changes_since(last: PublishedRun, report: Report, run: Run[Settings], sequences_key: str) -> Changes:
    clock, key = report.sequences.clock, str(last.key_of("sequences"))
    now = RunData(report.sequences, report.patterns, report.min_count, clock.gaps(run.settings))
    if key == sequences_key and clock.gaps(last.settings) == now.gaps:
        # In the same data no count can have changed, so there is nothing to count.
        before = now = now._replace(patterns=report.patterns.slice(0, 0))
    else:
        run.borrow("sequences", key)
        before = run_data(last)
    return compare_runs(before, now, run.workers)

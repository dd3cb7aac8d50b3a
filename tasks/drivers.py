"""The stage `drivers`. With no `--outcome` it is about coming back, and data without that leaves it empty."""

import pyarrow.parquet as pq

from seqmine.export import write_table
from seqmine.findings.drivers.pipeline import find_drivers
from seqmine.findings.drivers.result import Drivers, load_drivers, save_drivers
from seqmine.findings.drivers.study_design import TooLittleDataError
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.drivers import DriverSettings
from seqmine.store.erasing.customer_lists import register_list
from seqmine.store.run import Run
from seqmine.tasks.stage import Output, Work, stage

_SCORES_FILE = "scores.parquet"


def explain_outcome(run: Run[Settings], sequences: Output[Sequences]) -> Output[Drivers | None]:
    """Also write `--scores`, unless this repeats an earlier run, whose scores are out of date."""
    scores = run.settings.scores
    output = _find(run, sequences, bool(scores))
    if scores and _SCORES_FILE in output.files and not run.record.rerun_of:
        register_list(run.store, scores)
        write_table(pq.ParquetFile(output.folder / _SCORES_FILE).read(), scores, private=True)
    return output


@stage("drivers", reads=DriverSettings, load=load_drivers)
def _find(work: Work[DriverSettings], sequences: Output[Sequences], with_scores: bool) -> None:
    """What comes before the outcome more or less often than expected."""
    try:
        drivers = find_drivers(sequences.value, work.settings, work.workers)
    except TooLittleDataError as error:
        if with_scores:
            raise  # Last night's scores would pass for tonight's.
        if work.settings.outcome is not None or work.settings.first is not None:
            work.summary["note"] = f"No drivers: {error}"
        return
    save_drivers(drivers, work.folder)
    work.summary["proven_drivers"] = drivers.proven
    if with_scores:
        work.summary["scores"] = drivers.write_scores(work.folder / _SCORES_FILE, work.workers)

"""The stage `report`: the tables to publish. The page differs for every run, so publishing writes it."""

from pathlib import Path
from typing import Any

from seqmine.mining import Mined, describe_threshold
from seqmine.report.folder import write_tables
from seqmine.report.run import Run as Report
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.store.run import Run
from seqmine.tasks.analysis import Analysed
from seqmine.tasks.stage import Output, Work, stage


class Results:
    """All that the stages found."""

    def __init__(self, sequences: Output[Sequences], mined: Output[Mined], analysed: Analysed) -> None:
        self.sequences = sequences
        self.mined = mined
        self.analysed = analysed
        self.key = [mined.key, analysed.measures.key, analysed.findings.key]

    def report(self, run: Run[Settings], *notes: str, **extras: Any) -> Report:
        sequences, mined = self.sequences.value, self.mined.value
        threshold = describe_threshold(run.settings, mined.min_count, sequences.customers)
        return Report(
            name=run.record.name,
            run_id=run.record.run_id,
            started=run.record.started,
            settings=run.settings,
            sequences=sequences,
            patterns=mined.table,
            min_count=mined.min_count,
            levels=mined.levels,
            notes=[*threshold, *mined.notes, *notes],
            stages=run.stages,
            measures=self.analysed.measures.value,
            findings=self.analysed.findings.value,
            **extras,
        )


@stage("report", reads=(), load=Path)
def write_report(work: Work[Any], results: Results) -> None:
    """The patterns with their measures, and the findings, as Parquet and CSV."""
    write_tables(results.report(work.run), work.folder)

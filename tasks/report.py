"""The stage `report`: the tables to publish. The page differs for every run, so publishing writes it."""

from pathlib import Path

from seqmine.mining import Mined
from seqmine.report.tables import write_tables
from seqmine.sequences.model import Sequences
from seqmine.settings import Options
from seqmine.tasks.analysis import Analysed
from seqmine.tasks.stage import Output, Work, stage


class Results:
    """All that the stages found."""

    def __init__(self, sequences: Output[Sequences], mined: Output[Mined], analysed: Analysed) -> None:
        self.sequences = sequences
        self.mined = mined
        self.analysed = analysed
        self.key = [mined.key, analysed.measures.key, analysed.findings.key]


@stage("report", reads=Options, load=Path)
def write_report(work: Work[Options], results: Results) -> None:
    """The patterns with their measures, and the findings, as Parquet and CSV."""
    measures, findings = results.analysed.measures.value, results.analysed.findings.value
    write_tables(results.mined.value.table, measures, findings, work.folder, work.workers.resources)

"""The stage `report`: the tables to publish, and those that people read. Publishing writes the page from them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seqmine.mining import Mined
from seqmine.report.tables import write_tables
from seqmine.report.views import Views, ViewSettings, load_views, make_views, save_views
from seqmine.sequences.model import Sequences
from seqmine.settings import Options, Settings
from seqmine.store.run import Run
from seqmine.tasks.analysis import Analysed
from seqmine.tasks.stage import Output, Work, stage_task, stored


class Results:
    """All that the stages found."""

    def __init__(self, sequences: Output[Sequences], mined: Output[Mined], analysed: Analysed) -> None:
        self.sequences = sequences
        self.mined = mined
        self.analysed = analysed
        self.key = [mined.key, analysed.measures.key, analysed.findings.key]


class Reported:
    def __init__(self, tables: Output[Path], views: Output[Views]) -> None:
        self.tables = tables
        self.views = views
        self.key = tables.key
        self.cached = tables.cached and views.cached
        self.summary: Mapping[str, Any] = {"views_key": views.key}


@stage_task("report")
def write_report(run: Run[Settings], results: Results) -> Reported:
    """The patterns and findings as Parquet and CSV, and the tables behind the page."""
    return Reported(_write_tables(run, results), _make_views(run, results.sequences, results.mined))


@stored("report", reads=Options, load=Path)
def _write_tables(work: Work[Options], results: Results) -> None:
    measures, findings = results.analysed.measures.value, results.analysed.findings.value
    patterns, items = results.mined.value.table, results.sequences.value.items
    write_tables(patterns, items, measures, findings, work.folder, work.workers.resources)


@stored("views", reads=ViewSettings, load=load_views)
def _make_views(work: Work[ViewSettings], sequences: Output[Sequences], mined: Output[Mined]) -> Views:
    views = make_views(sequences.value, mined.value, work.settings, work.workers)
    save_views(views, work.folder)
    return views

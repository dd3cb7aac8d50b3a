"""The stage `analysis`. Findings don't depend on the threshold, so they are stored apart from the measures."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from seqmine.analysis.measures.columns import Measures, measure_patterns
from seqmine.findings import Findings
from seqmine.mining import Mined
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.settings.analysis import MeasureSettings
from seqmine.store.run import Run
from seqmine.tasks.findings import search_findings
from seqmine.tasks.stage import Output, Work, stage_task, stored


class Analysed:
    def __init__(self, measures: Output[Measures], findings: Output[Findings]) -> None:
        self.measures = measures
        self.findings = findings
        self.key = measures.key
        self.cached = measures.cached and findings.cached
        self.summary: Mapping[str, Any] = {**findings.summary, "findings_key": findings.key}


@stage_task("analysis")
def analyse(run: Run[Settings], sequences: Output[Sequences], mined: Output[Mined]) -> Analysed:
    """Each pattern's funnel, timing, value and segments, and the findings."""
    return Analysed(_measure(run, sequences, mined), search_findings(run, sequences))


def _load_measures(folder: Path) -> Measures:
    table, segments = (pq.ParquetFile(folder / f"{name}.parquet").read() for name in ("measures", "segments"))
    return Measures(table, segments, tuple(json.loads((folder / "notes.json").read_bytes())))


@stored("analysis", reads=MeasureSettings, load=_load_measures)
def _measure(work: Work[MeasureSettings], sequences: Output[Sequences], mined: Output[Mined]) -> Measures:
    measures = measure_patterns(
        sequences.value, mined.value.coded, work.settings, work.workers, mined.value.table["count"]
    )
    pq.write_table(measures.table, work.folder / "measures.parquet")
    pq.write_table(measures.segments, work.folder / "segments.parquet")
    (work.folder / "notes.json").write_text(json.dumps(measures.notes), encoding="utf-8")
    return measures

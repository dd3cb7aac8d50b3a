"""Everything that a report shows about one mining run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from seqmine.report.paths import common_paths
from seqmine.report.rows import Row, proven_journeys
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings

if TYPE_CHECKING:
    from seqmine.analysis.changes.comparison import Changes
    from seqmine.analysis.measures.columns import Measures
    from seqmine.findings import Findings
    from seqmine.prediction.backtest.scores import Backtest


class PastRun(NamedTuple):
    """An earlier run that counted patterns in the same way."""

    started: datetime
    patterns: Path
    """Its published patterns.parquet."""


@dataclass(frozen=True, kw_only=True)
class Report:
    name: str
    run_id: str
    started: datetime
    settings: Settings
    sequences: Sequences
    patterns: pa.Table
    """By count, descending."""
    min_count: int
    levels: Sequence[int] = ()
    """Frequent patterns of one basket, of two, and so on."""
    notes: Sequence[str] = ()
    stages: Sequence[Mapping[str, Any]] = ()
    """As in the manifest: `name`, `cached` and `seconds`."""
    measures: "Measures | None" = None
    findings: "Findings | None" = None
    changes: "Changes | None" = None
    compared_with: str | None = None
    """The id of the run that `changes` are since."""
    backtest: "Backtest | None" = None
    history: Sequence[PastRun] = ()
    """Oldest first."""

    @cached_property
    def table(self) -> pa.Table:
        """The patterns with their measures: what is published."""
        return self.patterns if self.measures is None else self.measures.beside(self.patterns)

    @cached_property
    def paths(self) -> list[Row]:
        """What stands in for `journeys` where there are none."""
        if self.journeys:
            return []
        return common_paths(self.table, self.min_count, self.sequences, self.settings)

    @cached_property
    def journeys(self) -> list[Row]:
        return proven_journeys(self.findings.journeys, self.sequences.items) if self.findings else []

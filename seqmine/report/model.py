"""Everything that a report shows about one mining run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from seqmine.findings import Findings
from seqmine.report.trend import RunCounts
from seqmine.report.views import Views, least_shown
from seqmine.sequences.model import Sequences
from seqmine.settings import Settings
from seqmine.text.nouns import Nouns, nouns_of

if TYPE_CHECKING:
    from seqmine.analysis.changes.comparison import Changes
    from seqmine.findings.drivers.result import Drivers
    from seqmine.prediction.backtest.scores import Backtest


@dataclass(frozen=True, kw_only=True)
class Report:
    name: str
    run_id: str
    started: datetime
    settings: Settings
    sequences: Sequences
    patterns: pa.Table
    """As published, by `--patterns`. What people read is in `views`."""
    min_count: int
    levels: Sequence[int]
    """Frequent patterns of one basket, of two, and so on."""
    views: Views
    findings: Findings
    notes: Sequence[str] = ()
    alerts: Sequence[str] = ()
    """About the input files."""
    stages: Sequence[Mapping[str, Any]] = ()
    """As in the manifest: `name`, `cached` and `seconds`."""
    drivers: "Drivers | None" = None
    changes: "Changes | None" = None
    compared_with: str | None = None
    """The id of the run that `changes` are since."""
    backtest: "Backtest | None" = None
    trend: Sequence[RunCounts] = ()
    """Of the patterns of `views`: in earlier runs, oldest first, and then in this one."""

    @cached_property
    def nouns(self) -> Nouns:
        return nouns_of(self.sequences)

    @property
    def least(self) -> int:
        return least_shown(self.min_count)

"""Mined patterns in a notebook: their table, and the report's charts as Plotly figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.report import plots
from seqmine.report.charts import bars, figure
from seqmine.report.diagram import journey_diagram
from seqmine.report.html import render
from seqmine.report.model import PastRun
from seqmine.report.paths import common_paths
from seqmine.report.rows import Row, named_rows, proven_journeys
from seqmine.report.trend import past_supports
from seqmine.settings.analysis import MeasureSettings
from seqmine.text.words import date_in_words

if TYPE_CHECKING:
    import pyarrow as pa

    from seqmine.findings import Findings
    from seqmine.prediction.backtest.scores import Backtest
    from seqmine.result import Patterns
    from seqmine.sequences.notation import Written
    from seqmine.store.published import PublishedRun

_ROWS_SHOWN = 20


def patterns_html(patterns: "Patterns") -> str:
    rows = named_rows(patterns.mined.table, patterns.sequences.items, _ROWS_SHOWN)
    return render("notebook.html", patterns=patterns, rows=rows)


@dataclass(frozen=True)
class Charts:
    """Each method gives a `plotly.graph_objects.Figure`.

    A pattern is written as for `explain`, such as "tent > fuel, stove". It need not be frequent.
    """

    patterns: "Patterns"

    def journeys(self, findings: "Findings | None" = None) -> Any:
        """The flow diagram of the proven findings, if any are given, and otherwise of the common paths."""
        found = self.patterns
        rows = proven_journeys(findings.journeys, found.sequences.items) if findings else []
        rows = rows or common_paths(found.to_arrow(), found.min_count, found.sequences, found.settings)
        if not rows:
            raise InputError("No pattern has two steps, so there is no journey to draw. Lower the threshold.")
        return figure(journey_diagram(rows))

    def funnel(self, pattern: "Written") -> Any:
        return figure(bars(plots.funnel_bars(self._measure(pattern)[0])))

    def timing(self, pattern: "Written") -> Any:
        row = self._measure(pattern)[0]
        if len(row["steps"]) < 2 or not row["funnel"][-1]:
            raise InputError("Timing needs a pattern of several steps that some customer completed.")
        middle_halves = list(zip(row["gap_q1"], row["gap_q3"], strict=True))
        return figure(bars(plots.timing_bars(row, self.patterns.sequences.clock), ranges=middle_halves))

    def segments(self, pattern: "Written") -> Any:
        row, segments = self._measure(pattern)
        if not len(segments):
            raise InputError("There are no segments to compare. Name their column with segment=.")
        return figure(bars(plots.segment_bars(row, segments)))

    def trend(self, pattern: "Written", runs: Sequence["PublishedRun"]) -> Any:
        """The pattern's support in these published runs, oldest first, and then in this data."""
        row = self._measure(pattern)[0]
        history = [
            PastRun(datetime.fromisoformat(run.manifest["started"]), run.folder / "patterns.parquet")
            for run in runs
        ]
        supports = [*past_supports([row], history)[0], row["funnel"][-1] / self.patterns.customers]
        return figure(bars(plots.trend_bars([date_in_words(past.started) for past in history], supports)))

    def levels(self) -> Any:
        return figure(plots.level_chart(self.patterns.mined.levels))

    @staticmethod
    def backtest(backtest: "Backtest", items: str = "all") -> Any:
        """Each method's recall on `all`, `new` or `repeat` items."""
        if not plots.ranked_methods(backtest, items):
            raise InputError(
                f"The backtest has no scores for {items!r} items. It may have all, new and repeat."
            )
        return figure(plots.backtest_chart(backtest, items))

    @staticmethod
    def calibration(backtest: "Backtest") -> Any:
        return figure(plots.calibration_chart(backtest))

    def _measure(self, pattern: "Written") -> tuple[Row, "pa.Table"]:
        """The pattern's row of measures, and the segments."""
        from seqmine.analysis.measures.columns import measure_patterns
        from seqmine.sequences.notation import parse_pattern
        from seqmine.sequences.patterns import patterns_of

        sequences = self.patterns.sequences
        baskets = parse_pattern(pattern, sequences.items)
        settings = self.patterns.settings
        measures = measure_patterns(
            sequences, patterns_of([baskets]), MeasureSettings.select(settings), Workers.on_threads(settings)
        )
        ids, names = (
            [column.take(basket).to_pylist() for basket in baskets]
            for column in (sequences.items.ids, sequences.items.names)
        )
        return measures.table.to_pylist()[0] | {"pattern": ids, "steps": names}, measures.segments

    def __repr__(self) -> str:
        return "Charts: " + ", ".join(f"{name}()" for name in vars(Charts) if not name.startswith("_"))

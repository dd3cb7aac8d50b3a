"""Mined patterns in a notebook: their table, and the report's charts as Plotly figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.findings import Findings
from seqmine.kernels.arrays import PATTERN, to_column
from seqmine.report import charts, columns, plots
from seqmine.report.charts import bars, figure
from seqmine.report.diagram import journey_diagram
from seqmine.report.findings import proven_journeys
from seqmine.report.html import render
from seqmine.report.listing import Listing, main_patterns, measure_rows
from seqmine.report.pattern_columns import pattern_columns
from seqmine.report.rows import Row, named_rows
from seqmine.report.trend import count_trend
from seqmine.sequences.notation import Written, parse_pattern
from seqmine.text.nouns import nouns_of

if TYPE_CHECKING:
    from seqmine.prediction.backtest.scores import Backtest
    from seqmine.result import Patterns
    from seqmine.store.published import PublishedRun

_ROWS_SHOWN = 20
_JOURNEYS_DRAWN = 6


@dataclass(frozen=True)
class Charts:
    """Each method gives a `plotly.graph_objects.Figure`.

    A pattern is written as for `explain`, such as "tent > fuel, stove". It need not be frequent.
    """

    patterns: "Patterns"

    def journeys(self, findings: Findings | None = None) -> Any:
        """The flow diagram of the proven journeys, if any are given, and otherwise of the commonest patterns."""
        rows = named_rows(proven_journeys(findings)[0], self.patterns.sequences.items) if findings else []
        if not rows:
            commonest = main_patterns(self.patterns.mined.closed).slice(0, _JOURNEYS_DRAWN)
            rows = [row for row in self._measure(commonest["pattern"])[0] if row["steps"][1:]]
        if not rows:
            raise InputError("No pattern has two steps, so there is no journey to draw. Lower the threshold.")
        return figure(journey_diagram(rows[:_JOURNEYS_DRAWN], self.patterns.sequences.clock))

    def funnel(self, pattern: Written) -> Any:
        (row,), _ = self._measure(self._column(pattern))
        return figure(bars(plots.funnel_bars(row)))

    def timing(self, pattern: Written) -> Any:
        (row,), _ = self._measure(self._column(pattern))
        if len(row["steps"]) < 2 or not row["funnel"][-1]:
            raise InputError("Timing needs a pattern of several steps that some customer completed.")
        middle_halves = list(zip(row["gap_q1"], row["gap_q3"], strict=True))
        return figure(bars(plots.timing_bars(row, self.patterns.sequences.clock), ranges=middle_halves))

    def segments(self, pattern: Written) -> Any:
        (row,), segments = self._measure(self._column(pattern))
        if not len(segments):
            raise InputError("There are no segments to compare. Name their column with segment=.")
        return figure(bars(plots.segment_bars(row, segments)))

    def trend(self, pattern: Written, runs: Sequence["PublishedRun"]) -> Any:
        """The pattern's support in the data of these published runs, oldest first, and then in this data."""
        found = self.patterns
        trend = count_trend(
            self._column(pattern), runs, found.sequences, found.settings, Workers.on_threads(found.settings)
        )
        return figure(bars(plots.trend_bars(trend, 0)))

    def levels(self) -> Any:
        return figure(bars(plots.level_bars(self.patterns.mined.levels)))

    @staticmethod
    def backtest(backtest: "Backtest", items: str = "all") -> Any:
        """Each method's recall on `all`, `new` or `repeat` items."""
        if not (rows := plots.ranked_methods(backtest, items)):
            raise InputError(
                f"The backtest has no scores for {items!r} items. It may have all, new and repeat."
            )
        intervals = [(row["recall_low"], row["recall_high"]) for row in rows]
        is_default = [row["method"] == "default" for row in rows]
        return figure(bars(plots.recall_bars(rows), ranges=intervals, highlight=is_default))

    @staticmethod
    def calibration(backtest: "Backtest") -> Any:
        bands = plots.calibration_bands(backtest)
        predicted, observed = ([band[name] for band in bands] for name in ("predicted", "observed"))
        ends = [0, max(predicted, default=1)]
        lines = [charts.Line("Observed", predicted, observed), charts.Line("If exact", ends, ends)]
        drawn = figure(charts.lines(lines, "Predicted chance", "Share that came true"))
        return drawn.update_xaxes(tickformat=".1~%").update_yaxes(tickformat=".1~%")

    def _column(self, pattern: Written) -> pa.ChunkedArray:
        items = self.patterns.sequences.items
        ids = [items.ids.take(step).to_pylist() for step in parse_pattern(pattern, items)]
        return pa.chunked_array([to_column([ids], PATTERN)])

    def _measure(self, column: pa.ChunkedArray) -> tuple[list[Row], pa.Table]:
        """The patterns' rows of measures, and the segments."""
        found, table = self.patterns, pa.table({"pattern": column})
        measures = measure_rows(table, found.sequences, found.settings, Workers.on_threads(found.settings))
        return named_rows(measures.beside(table), found.sequences.items), measures.segments

    def __repr__(self) -> str:
        return "Charts: " + ", ".join(f"{name}()" for name in vars(Charts) if not name.startswith("_"))


def patterns_html(patterns: "Patterns") -> str:
    sequences, listing = patterns.sequences, Listing(patterns)
    first = listing.head(_ROWS_SHOWN)
    table = [
        columns.patterns("Pattern", first["pattern"], sequences.items),
        *pattern_columns(first, sequences),
    ]
    if "maximal" in first.column_names:
        table.append(columns.flags("Maximal", first["maximal"]))
    return render(
        "notebook.html",
        patterns=patterns,
        table=table,
        rows=len(first),
        about=listing.about,
        nouns=nouns_of(sequences),
    )

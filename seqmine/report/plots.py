"""The charts of a mining run, but for its flow diagram. The page and the notebook draw the same bars."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import pyarrow as pa

from seqmine.report import charts
from seqmine.report.charts import Bar
from seqmine.report.rows import Row, step_text
from seqmine.sequences.model import Clock
from seqmine.text.words import duration_in_words, number, percent, range_in_words

if TYPE_CHECKING:
    from seqmine.prediction.backtest.scores import Backtest

_SEGMENTS_DRAWN = 8
_SMALLEST_BAND = 20


def funnel_bars(row: Row) -> list[Bar]:
    steps = enumerate(zip(row["steps"], row["funnel"], strict=True), 1)
    return [Bar(f"{place}. {step_text(basket)}", count, number(count)) for place, (basket, count) in steps]


def timing_bars(row: Row, clock: Clock) -> list[Bar]:
    waits = enumerate(zip(row["gap_median"], waits_in_words(row, clock), strict=True), 1)
    return [Bar(f"Step {place} to {place + 1}", *wait) for place, wait in waits]


def waits_in_words(row: Row, clock: Clock) -> list[str]:
    """Each step's median wait, and then the middle half of the waits in brackets."""
    gaps = zip(row["gap_q1"], row["gap_median"], row["gap_q3"], strict=True)
    return [_wait_in_words(*gap, clock) for gap in gaps]


@lru_cache(1 << 15)
def _wait_in_words(low: float, median: float, high: float, clock: Clock) -> str:
    """The page and the workbook say the same waits."""
    return duration_in_words(median, clock) + (f" ({range_in_words(low, high, clock)})" if low < high else "")


def segment_bars(row: Row, segments: pa.Table) -> list[Bar]:
    names, sizes = segments["segment"].to_pylist(), segments["customers"].to_pylist()
    shares = [count / size for count, size in zip(row["segment_counts"], sizes, strict=True)]
    drawn = largest_segments(segments)[:_SEGMENTS_DRAWN]
    return [Bar(names[place], shares[place], percent(shares[place])) for place in drawn]


def largest_segments(segments: pa.Table) -> list[int]:
    sizes = segments["customers"].to_pylist()
    return sorted(range(len(sizes)), key=lambda place: -sizes[place])


def trend_bars(earlier: Sequence[str], supports: Sequence[float | None]) -> list[Bar]:
    """The support in each earlier run, and then in this one."""
    runs = zip([*earlier, "This run"], supports, strict=True)
    return [Bar(run, share or 0, "not listed" if share is None else percent(share)) for run, share in runs]


def level_chart(levels: Sequence[int]) -> charts.Chart:
    trace = {
        "type": "bar",
        "x": list(range(1, len(levels) + 1)),
        "y": list(levels),
        "width": min(0.7, 0.15 * len(levels)),
        "hovertemplate": "%{y:,} patterns<extra></extra>",
    }
    steps = charts.axis("Steps in the pattern", dtick=1 + len(levels) // 12, range=[0.4, len(levels) + 0.6])
    whole = {"dtick": 1} if max(levels, default=0) < 6 else {}
    return charts.chart([trace], 230, xaxis=steps, yaxis={"tickformat": ",d", "rangemode": "tozero"} | whole)


def ranked_methods(backtest: "Backtest", items: str) -> list[Row]:
    """The methods scored on `all`, `repeat` or `new` items, by falling recall."""
    rows = [row for row in backtest.table.to_pylist() if row["items"] == items and row["baskets"]]
    return sorted(rows, key=lambda row: -row["recall"])


def backtest_chart(backtest: "Backtest", items: str = "all") -> charts.Chart:
    rows = ranked_methods(backtest, items)
    return charts.bars(
        [Bar(row["method"], row["recall"], f"{row['recall']:.1%}") for row in rows],
        ranges=[(row["recall_low"], row["recall_high"]) for row in rows],
        highlight=[row["method"] == "default" for row in rows],
    )


def calibration_chart(backtest: "Backtest") -> charts.Chart:
    """Without the bands of so few predictions that their share is mostly chance."""
    bands = [band for band in backtest.calibration.to_pylist() if band["predictions"] >= _SMALLEST_BAND]
    predicted, observed = ([band[name] for band in bands] for name in ("predicted", "observed"))
    ends = [0, max(predicted, default=1)]
    drawn = charts.lines(
        [charts.Line("Observed", predicted, observed), charts.Line("If exact", ends, ends)],
        "Predicted chance",
        "Share that came true",
    )
    for axis in ("xaxis", "yaxis"):
        drawn["layout"][axis]["tickformat"] = ".1~%"
    return drawn

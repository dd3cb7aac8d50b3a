"""What the charts of a mining run hold. The page draws these bars as HTML, and a notebook with Plotly."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import pyarrow as pa

from seqmine.report.charts import Bar
from seqmine.report.pattern_columns import largest_segments, rate_in_words
from seqmine.report.rows import Row, step_text
from seqmine.sequences.model import Clock
from seqmine.text.words import duration_in_words, number, percent, plural, range_in_words

if TYPE_CHECKING:
    from seqmine.prediction.backtest.scores import Backtest
    from seqmine.report.trend import RunCounts

_SEGMENTS_DRAWN = 8
_SMALLEST_BAND = 20


def funnel_bars(row: Row) -> list[Bar]:
    funnel = row["funnel"]
    notes = [number(funnel[0])] + [
        f"{number(count)} ({percent(count / max(before, 1))} went on, {number(before - count)} did not)"
        for before, count in pairwise(funnel)
    ]
    names = [f"{place}. {step_text(step)}" for place, step in enumerate(row["steps"], 1)]
    return list(map(Bar, names, funnel, notes))


def timing_bars(row: Row, clock: Clock) -> list[Bar]:
    waits = enumerate(zip(row["gap_q1"], row["gap_median"], row["gap_q3"], strict=True), 1)
    return [
        Bar(f"Step {place} to {place + 1}", wait[1], _wait_in_words(*wait, clock)) for place, wait in waits
    ]


@lru_cache(1 << 15)
def _wait_in_words(low: float, median: float, high: float, clock: Clock) -> str:
    return duration_in_words(median, clock) + (f" ({range_in_words(low, high, clock)})" if low < high else "")


def segment_bars(row: Row, segments: pa.Table) -> list[Bar]:
    names, sizes = segments["segment"].to_pylist(), segments["customers"].to_pylist()
    return [
        _rate_bar(names[place], row["segment_counts"][place], sizes[place])
        for place in largest_segments(segments)[:_SEGMENTS_DRAWN]
    ]


def trend_bars(runs: Sequence["RunCounts"], row: int) -> list[Bar]:
    return [_rate_bar(run.name, run.counts[row], run.customers) for run in runs]


def _rate_bar(name: str, count: int, size: int) -> Bar:
    return Bar(name, count / size, rate_in_words(count, size))


def level_bars(levels: Sequence[int]) -> list[Bar]:
    return [Bar(plural(steps, "step"), count, number(count)) for steps, count in enumerate(levels, 1)]


def ranked_methods(backtest: "Backtest", items: str) -> list[Row]:
    """The methods scored on `all`, `repeat` or `new` items, by falling recall."""
    rows = [row for row in backtest.table.to_pylist() if row["items"] == items and row["baskets"]]
    return sorted(rows, key=lambda row: -row["recall"])


def recall_bars(methods: Sequence[Row]) -> list[Bar]:
    note = "{recall:.1%} ({recall_low:.1%} to {recall_high:.1%})"
    return [Bar(row["method"], row["recall"], note.format_map(row)) for row in methods]


def calibration_bands(backtest: "Backtest") -> list[Row]:
    """Without the bands of so few predictions that their share is mostly chance."""
    return [band for band in backtest.calibration.to_pylist() if band["predictions"] >= _SMALLEST_BAND]

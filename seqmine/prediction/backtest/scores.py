"""A backtest's result, and the measures in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa

from seqmine.kernels import elementary
from seqmine.kernels.arrays import Array, Bools, Floats, Int64s

if TYPE_CHECKING:
    import pandas as pd

MEASURES = ("recall", "ndcg", "hit_rate")
WITH_INTERVALS = tuple(measure + end for measure in (*MEASURES, "lead") for end in ("", "_low", "_high"))
AVERAGE_PRECISION = "average_precision"
CALIBRATION = pa.schema(
    [("predicted", pa.float64()), ("observed", pa.float64()), ("predictions", pa.int64())]
)
_RESAMPLES = 1000
_BANDS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class Backtest:
    """Names no customer. docs/prediction.md describes the tables."""

    table: pa.Table
    calibration: pa.Table
    top: int
    description: str
    notes: tuple[str, ...]
    within: str | None = None
    """The horizon in words, if purchases within one were predicted, and not the next basket."""

    def to_arrow(self) -> pa.Table:
        return self.table

    def to_pandas(self) -> "pd.DataFrame":
        frame: pd.DataFrame = self.table.to_pandas()
        return frame

    def score(self, method: str = "default", items: str = "all") -> dict[str, Any]:
        """One row of the table."""
        return {(row["method"], row["items"]): dict(row) for row in self.table.to_pylist()}[method, items]

    def summary(self) -> dict[str, Any]:
        return {
            "description": self.description,
            "top": self.top,
            "within": self.within,
            "notes": list(self.notes),
            "scores": self.table.to_pylist(),
            "calibration": self.calibration.to_pylist(),
        }

    @classmethod
    def from_summary(cls, summary: Mapping[str, Any]) -> Self:
        return cls(
            pa.Table.from_pylist(summary["scores"], scores_schema(summary.get("within"))),
            pa.Table.from_pylist(summary["calibration"], CALIBRATION),
            summary["top"],
            summary["description"],
            tuple(summary["notes"]),
            summary.get("within"),
        )

    def __repr__(self) -> str:
        return f"{self.description}\n{self.to_pandas().round(3).to_string(index=False)}"

    def _repr_html_(self) -> str:
        return self.to_pandas().round(3).to_html(index=False)


def scores_schema(within: str | None) -> pa.Schema:
    """Only with a horizon are customers compared with one another, which average precision measures."""
    figures = (*WITH_INTERVALS, "coverage", *([AVERAGE_PRECISION] if within else []))
    names = [("method", pa.string()), ("items", pa.string()), ("baskets", pa.int64())]
    return pa.schema([*names, *((figure, pa.float64()) for figure in figures)])


def average_precision(scores: Array, labels: Bools, weights: Int64s, positives: int) -> float:
    """Of all the lists as one ranking. `positives` counts the purchases, listed or not. Equal scores share a place.

    >>> average_precision(np.array([0.9, 0.5, 0.5]), np.array([False, True, True]), np.array([2, 1, 1]), 4)
    0.25
    """
    places = np.unique(-scores, return_inverse=True)[1]
    hits, listed = np.bincount(places, weights * labels), np.bincount(places, weights)
    return float(np.sum(hits * np.cumsum(hits) / np.cumsum(listed)) / positives)


def measure_lists(baskets: Array, ranks: Int64s, labels: Bools, sizes: Int64s, top: int) -> Floats:
    """(measures, baskets) From the listed items' baskets, ranks and outcomes, and the true baskets' sizes.

    >>> measure_lists(np.array([0, 0]), np.array([1, 2]), np.array([False, True]), np.array([4]), 2).round(2).T
    array([[0.25, 0.39, 1.  ]])
    """
    discounts = elementary.log(2) / elementary.log(np.arange(top) + 2)
    hits = np.bincount(baskets, labels, len(sizes))
    gains = np.bincount(baskets, labels * discounts[ranks - 1], len(sizes))
    ideal = np.cumsum(discounts)[np.clip(sizes, 1, top) - 1]
    return np.array([hits / np.maximum(sizes, 1), gains / ideal, hits > 0])


def mean_with_interval(values: Floats, customers: Int64s, weights: Int64s) -> Floats:
    """(3, rows) Each row's weighted mean, and its 95% interval from drawing whole customers anew."""
    owners = np.unique(customers, return_inverse=True)[1]
    totals = np.array([np.bincount(owners, row * weights) for row in [*values, np.ones(len(owners))]])
    random, count = np.random.default_rng(0), totals.shape[1]
    draws = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
    sums = np.array([np.einsum("rc,c->r", totals, draw.astype(np.float64)) for draw in draws])
    bounds = np.quantile(sums[:, :-1] / sums[:, -1:], [0.025, 0.975], axis=0)
    return np.vstack([totals[:-1].sum(axis=1) / totals[-1].sum(), bounds])


def calibration_table(probabilities: Floats, labels: Bools, weights: Int64s) -> pa.Table:
    bands = np.unique(np.digitize(probabilities, _BANDS), return_inverse=True)[1]
    totals = np.bincount(bands, weights)
    means = [np.bincount(bands, values * weights) / totals for values in (probabilities, labels)]
    return pa.table([*means, np.bincount(bands)], schema=CALIBRATION)

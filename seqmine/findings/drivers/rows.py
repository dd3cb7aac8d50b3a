"""One row of the drivers table: some customers' outcomes against what was expected of them."""

import math
from typing import Literal, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Floats
from seqmine.sequences.patterns import Steps

_Z_95 = 1.96


class DriverRow(NamedTuple):
    kind: Literal["pattern", "attribute", "activity"]
    condition: str
    """A short label."""
    who: str
    """The words that follow "customers": "who had tent, then fuel"."""
    after: str
    """The moment from which they were followed, such as "their first basket". Empty if `who` says it."""
    customers: int
    observed: float
    expected: float
    ratio_low: float
    ratio_high: float
    p_value: float
    q_value: float = 1.0
    steps: Steps | None = None
    nearest_item: tuple[int, float] | None = None
    """The pattern's item that comes nearest to it alone, and the mean outcome of all who had that."""
    is_of_new: bool = False
    """Whether those who may have been customers before the data were left out."""

    @property
    def ratio(self) -> float:
        return self.observed / self.expected


def mean_interval(outcomes: Floats, is_amount: bool) -> tuple[float, float]:
    """At 95%: Wilson's for a rate, and for an amount the normal one on a logarithmic scale.

    >>> [round(bound, 3) for bound in mean_interval(np.repeat([1.0, 0.0], [20, 80]), is_amount=False)]
    [0.133, 0.289]
    """
    size, mean = len(outcomes), float(outcomes.mean())
    if is_amount:
        spread = math.exp(_Z_95 * outcomes.std() / (mean * math.sqrt(size))) if mean else 1
        return mean / spread, mean * spread
    extra = _Z_95**2 / size
    centre, half = mean + extra / 2, math.sqrt(extra * (mean * (1 - mean) + extra / 4))
    return (centre - half) / (1 + extra) if mean else 0.0, max((centre + half) / (1 + extra), mean)


def ratio_interval(own: Floats, others: Floats, is_amount: bool) -> tuple[float, float]:
    """Of the two means, by combining the distances to their own bounds on a logarithmic scale (Zou and Donner)."""
    means = np.array([own.mean(), others.mean()])
    lows, highs = np.array([mean_interval(group, is_amount) for group in (own, others)]).T
    if not means[0]:
        return 0.0, float(highs[0] / means[1])
    ratio, down, up = means[0] / means[1], np.log(means / lows), np.log(highs / means)
    return ratio / math.exp(math.hypot(down[0], up[1])), ratio * math.exp(math.hypot(up[0], down[1]))

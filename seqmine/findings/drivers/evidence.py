"""Whether the outcome follows a pattern more or less than activity, its parts and other patterns lead one to expect.

A pattern is judged at the moment of its first completion, so each customer counts once.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from seqmine.findings.drivers.occurrences import RESIDUAL, SLOPE, VARIANCE, OccurrenceIndex
from seqmine.findings.drivers.regression import Family, fit_coefficients, thinned
from seqmine.kernels.arrays import Array, Floats, Int64s
from seqmine.sequences.patterns import Steps

MARGIN = 0.1
"""An effect must exceed this, in log odds or log amount. Smaller ones may be flaws of the baseline."""
_INSEPARABLE_FROM_END, _INSEPARABLE_FROM_START = 0.8, 0.6
"""Shares of a part's customers. A pattern's start foretells its end, so the two are harder to tell apart."""
_Z_OF_ITS_OWN = 2.0
_TOGETHER_SHARE, _TOGETHER_LIFT = 0.4, 1.3
_RIDGE = 0.05
_MOST_ROWS = 100_000


class Baseline(NamedTuple):
    """What followed each moment, and what activity alone would have led one to expect."""

    customers: Int64s
    outcomes: Floats
    predictor: Floats
    family: Family


class Expectation(NamedTuple):
    predictor: Floats
    rows: Floats
    """(moments, 4) Each moment's `CUSTOMERS`, `RESIDUAL`, `VARIANCE` and `SLOPE`."""
    jump: float
    """The typical size of a residual that matters. It allows for skew where outcomes are few."""

    @classmethod
    def of(cls, baseline: Baseline, predictor: Floats) -> "Expectation":
        family = baseline.family
        means = family.mean(predictor)
        residuals, slopes = baseline.outcomes - means, family.slope(means)
        squares = residuals**2
        # An amount's variance grows faster than its mean.
        shape = means**1.5 if family.is_amount else slopes
        variances = shape * (squares.sum() / shape.sum()) if family.is_amount and len(shape) else shape
        jump = (squares * np.abs(residuals)).sum() / (squares.sum() or 1)
        rows = np.column_stack([np.ones_like(means), residuals, variances, slopes])
        return cls(predictor, rows, float(jump))

    def z_score(self, moments: Int64s) -> float:
        return float(self.z_scores(np.ones(len(moments)) @ self.rows.take(moments, axis=0)))

    def z_scores(self, totals: Floats) -> Floats:
        """From sums of `rows`."""
        return z_score(totals[..., RESIDUAL], totals[..., VARIANCE], totals[..., SLOPE], self.jump)


def z_score(residual: Array | float, variance: Array | float, slope: Array | float, jump: float) -> Floats:
    """Signed, with Bernstein's allowance for skew. An effect counts in full from twice the margin on."""
    excess = np.clip(2 * (np.abs(residual) - MARGIN * slope), 0, np.abs(residual))
    return np.asarray(np.sign(residual) * excess / np.sqrt(variance + excess * jump / 3 + 1e-12))


@lru_cache(maxsize=1024)
def parts_of(steps: Steps) -> list[Steps]:
    """Every pattern that is left when some items are dropped, the longest first.

    >>> parts_of(((1, 2), (3,)))
    [((1, 2),), ((1,), (3,)), ((2,), (3,)), ((1,),), ((2,),), ((3,),)]
    """
    entries = [(place, item) for place, step in enumerate(steps) for item in step]
    parts = (
        tuple(tuple(item for _, item in step) for _, step in groupby(kept, lambda entry: entry[0]))
        for size in range(len(entries) - 1, 0, -1)
        for kept in combinations(entries, size)
    )
    return list(dict.fromkeys(parts))


class SeparateEffect(NamedTuple):
    customers: int
    z_score: float
    effect: float


class PatternEvidence:
    """Some customers' evidence, and the patterns that have been allowed for so far."""

    def __init__(self, index: OccurrenceIndex, basket_moments: Int64s, baseline: Baseline) -> None:
        """`basket_moments` has the moment at which a pattern that ends in each basket of the index is judged."""
        self.index, self.basket_moments, self.baseline = index, basket_moments, baseline
        self.customers = len(index.histories.weights)
        self.by_activity = self.by_patterns = Expectation.of(baseline, baseline.predictor)
        self.allowed_for: list[Steps] = []
        self._moments: dict[Steps, Int64s] = {}
        self._z_scores: dict[Steps, float] = {}

    def moments(self, steps: Steps) -> Int64s:
        if steps not in self._moments:
            self._moments[steps] = self.basket_moments[self.index.first_completions(steps)]
        return self._moments[steps]

    def z_score(self, steps: Steps) -> float:
        """The weaker of two tests: against activity alone, and with the patterns allowed for. 0 if they disagree."""
        if steps not in self._z_scores:
            alone, beside = (
                expected.z_score(self.moments(steps)) for expected in (self.by_activity, self.by_patterns)
            )
            self._z_scores[steps] = min(alone, beside, key=abs) if alone * beside > 0 else 0.0
        return self._z_scores[steps]

    def leads_over_parts(self, steps: Steps, direction: float) -> Iterator[tuple[Steps, float]]:
        """For each part, the z-score by which the pattern goes further in that direction than the part does."""
        for part in parts_of(steps):
            # With a limit on gaps, nobody need have a pattern's first and last steps next to each other.
            if len(self.moments(steps)) and len(self.moments(part)) and not self.is_inseparable(steps, part):
                # The baseline doesn't know the last step. So a plain comparison of rates must agree.
                agrees = (
                    part[-1] != steps[-1]
                    or direction * (self.mean_outcome(steps) - self.mean_outcome(part)) > 0
                )
                yield part, direction * self._contrast(steps, part) if agrees else 0.0

    def effect_apart(self, steps: Steps, other: Steps) -> SeparateEffect:
        """Of a pattern, among the customers who never have the other."""
        baseline = self.baseline
        has_other = np.zeros(self.customers, np.bool_)
        has_other[baseline.customers[self.moments(other)]] = True
        moments = self.moments(steps)[~has_other[baseline.customers[self.moments(steps)]]]
        totals = self.by_patterns.rows[moments].sum(axis=0)
        z = z_score(totals[RESIDUAL], totals[VARIANCE], 0, self.by_patterns.jump)
        return SeparateEffect(customers=len(moments), z_score=float(z), effect=self.effect(moments))

    def is_variant(self, steps: Steps, direction: float) -> bool:
        """Whether it shares an item with a pattern allowed for, and means nothing for those who never have that."""
        items = {item for step in steps for item in step}
        return any(
            direction * self.effect_apart(steps, other).z_score < _Z_OF_ITS_OWN
            for other in self.allowed_for
            if other not in parts_of(steps) and any(items.intersection(step) for step in other)
        )

    def effect(self, moments: Int64s) -> float:
        """In log odds or log amount."""
        baseline, predictor = self.baseline, self.by_patterns.predictor[moments]
        ones, ridge = np.ones((1, len(moments))), _RIDGE * np.eye(1)
        return float(
            fit_coefficients(
                ones, ridge, baseline.outcomes[moments], baseline.family, np.zeros(1), predictor
            )[0]
        )

    def allow_for(self, steps: Steps) -> None:
        """Expect from now on what follows when the pattern has been completed, and when it just has been."""
        baseline, predictor = self.baseline, self.by_patterns.predictor
        first = np.full(self.customers, len(predictor))
        first[baseline.customers[self.moments(steps)]] = self.moments(steps)
        terms = np.zeros((4, len(predictor)))
        terms[0], terms[1], terms[2] = 1, predictor, np.arange(len(predictor)) >= first[baseline.customers]
        terms[3, self.basket_moments[self.index.find(steps).ends]] = 1
        some = thinned(len(predictor), _MOST_ROWS)
        coefficients = fit_coefficients(
            terms[:, some],
            _RIDGE * np.eye(4),
            baseline.outcomes[some],
            baseline.family,
            np.zeros(4),
            predictor[some],
        )
        self.by_patterns = Expectation.of(baseline, predictor + coefficients @ terms)
        self.allowed_for.append(steps)
        self._z_scores.clear()

    def belongs_together(self, steps: Steps, part: Steps) -> bool:
        """Whether many of the part's customers have the whole pattern, and clearly more than have the rest anyway."""
        share = len(self.moments(steps)) / max(len(self.moments(part)), 1)
        return share >= max(_TOGETHER_SHARE, _TOGETHER_LIFT * self._support_of_rest(steps, part))

    def is_inseparable(self, steps: Steps, part: Steps) -> bool:
        """Whether so few customers have only the part that the whole pattern describes them better."""
        share = _INSEPARABLE_FROM_END if part[-1] == steps[-1] else _INSEPARABLE_FROM_START
        return (
            part not in self.allowed_for
            and len(self.moments(steps)) >= share * len(self.moments(part))
            and self.belongs_together(steps, part)
            and self._support_of_rest(steps, part) < 0.5
        )

    def mean_outcome(self, steps: Steps) -> float:
        return float(self.baseline.outcomes[self.moments(steps)].mean())

    def _support_of_rest(self, steps: Steps, part: Steps) -> float:
        """The share of customers with the commonest item that the part lacks, or 1 if it lacks only repeats."""
        rest = {item for step in steps for item in step} - {item for step in part for item in step}
        return max((len(self.moments(((item,),))) / self.customers for item in rest), default=1)

    def _contrast(self, steps: Steps, part: Steps) -> float:
        """A score test of the pattern's moments, where the part's effect is expected. It pairs them by customer.

        Steps that most customers take anyway must add more than the margin.
        """
        baseline, own, others = self.baseline, self.moments(steps), self.moments(part)
        moments, places = np.unique(np.concatenate([own, others]), return_inverse=True)
        in_own, in_others = places[: len(own)], places[len(own) :]
        means = baseline.family.mean(self.by_patterns.predictor[moments] + self.effect(others))
        slopes, residuals = baseline.family.slope(means), baseline.outcomes[moments] - means
        weights = np.zeros(len(moments))
        weights[in_own] = 1
        weights[in_others] -= slopes[in_own].sum() / slopes[in_others].sum()
        rows, customers = self.by_patterns.rows[moments], baseline.customers[moments]
        observed_variance = (np.bincount(customers, weights * residuals) ** 2).sum()
        # That is too small where few customers have only the part. The model's variance is known for them.
        is_single = np.bincount(customers)[customers] == 1
        variances = slopes * rows[:, VARIANCE] / rows[:, SLOPE]
        variance = max(observed_variance, (weights**2 * variances)[is_single].sum())
        margin = 0 if self._support_of_rest(steps, part) < 0.5 else slopes[in_own].sum()
        return float(z_score(weights @ residuals, variance, margin, self.by_patterns.jump))

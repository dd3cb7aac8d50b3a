"""Each customer's chance of the outcome, and how well such chances rank customers that the fit never saw."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.findings.drivers.activity import CustomerActivity
from seqmine.findings.drivers.attributes import AttributeGroup
from seqmine.findings.drivers.customers import CustomerRecords, RecordReader
from seqmine.findings.drivers.moments import (
    CustomerMoments,
    after_baskets,
    at_times,
    during_pauses,
    evidence_moments,
    follow,
    join_moments,
)
from seqmine.findings.drivers.occurrences import OccurrenceIndex
from seqmine.findings.drivers.regression import (
    AdditiveModel,
    Family,
    SplineBasis,
    area_under_curve,
    fit_coefficients,
    spline_basis,
    thinned,
)
from seqmine.findings.drivers.study_design import StudyDesign
from seqmine.kernels.arrays import Bools, Floats, Int64s, to_arrow
from seqmine.sequences.filters import only_items
from seqmine.sequences.model import UNBOUNDED, GapTicks, Sequences, Shard
from seqmine.sequences.patterns import Steps
from seqmine.sequences.sharding import map_shards

_FOLDS = 4
"""Even, so that a fold lies within one half of the customers."""
_ACTIVITY_RIDGE = 20.0
"""Measures of activity overlap, and a customer's moments repeat each other."""
_CUTOFFS = 12
_MOST_ROWS = 30_000
_LEAST_GAIN = 0.003
"""Patterns that add less to the AUC are left out of the scores."""
_FEWEST_JUDGED = 10
_COMMON_ITEMS = 30
_MOST_TERMS = 30
_TERMS_PER_PATTERN = 3


class TermSources(NamedTuple):
    """What the model may use beside activity."""

    groups: list[AttributeGroup]
    patterns: list[Steps]
    items: int
    gaps: GapTicks

    def terms(self, records: CustomerRecords, moments: CustomerMoments) -> Floats:
        """(terms, moments) Membership of each group. Then, for each pattern, how often it has been completed, and
        whether it was in the latest basket and in the one before."""
        terms = [group.members(records.attributes)[moments.customers] for group in self.groups]
        wanted = np.zeros(self.items, np.bool_)
        wanted[[item for steps in self.patterns for step in steps for item in step]] = True
        index = OccurrenceIndex(only_items(records.histories, wanted), self.items, self.gaps)
        firsts, latest = records.first_baskets[moments.customers], moments.baskets
        for steps in self.patterns:
            is_end = np.zeros(len(index.owners) + 1, np.bool_)
            is_end[index.find(steps).ends + 1] = True
            so_far = np.cumsum(is_end, dtype=np.int32)
            terms += [
                np.log1p(so_far[latest + 1] - so_far[firsts]),
                is_end[latest + 1],
                is_end[latest] & (latest > firsts),
            ]
        return np.array(terms, np.float64).reshape(len(terms), len(latest))


class Scorer(NamedTuple):
    reader: RecordReader
    design: StudyDesign
    sources: TermSources
    kept: Bools
    """(terms)"""
    model: AdditiveModel
    family: Family

    def scores(self, sequences: Sequences, workers: Workers) -> pa.Table:
        table = pa.Table.from_batches(map_shards(partial(_score_shard, self), sequences, workers))
        table = table.sort_by([("score", "descending"), ("customer", "ascending")])
        return table.set_column(0, "customer", sequences.callers_ids(table["customer"]))


class FittedScorer(NamedTuple):
    scorer: Scorer
    auc: float | None
    auc_without_patterns: float | None


class _Fitting:
    """Models of activity and of the terms that add to it, each fitted to some of the same moments."""

    def __init__(
        self, features: list[Floats], terms: Floats, customers: Int64s, outcomes: Floats, family: Family
    ) -> None:
        self._basis, self._terms, self._outcomes, self._family = (
            spline_basis(features, _ACTIVITY_RIDGE),
            terms,
            outcomes,
            family,
        )
        self._customer_starts = np.flatnonzero(np.diff(customers, prepend=-1))
        self._start = fit_coefficients(self._basis.terms, self._basis.penalty, outcomes, family)

    def models(self, rows: Bools, *choices: Bools) -> Iterator[tuple[Bools, AdditiveModel, Floats]]:
        """For each choice of terms: those kept, the model, and its predictor at every moment."""
        coefficients = self._fit(self._basis, rows, self._start)
        strength = self._strength(rows, coefficients @ self._basis.terms)
        for usable in choices:
            own = strength * usable
            kept = (own > np.sqrt(2 * np.log(usable.sum() + 2))) & (
                own >= np.sort(own)[-_MOST_TERMS:].min(initial=np.inf)
            )
            basis = self._basis.joined(spline_basis([*self._terms[kept]])) if kept.any() else self._basis
            start = np.pad(coefficients, (0, len(basis.terms) - len(coefficients)))
            fitted = self._fit(basis, rows, start) if kept.any() else coefficients
            yield kept, AdditiveModel(basis.knots, fitted), fitted @ basis.terms

    def _fit(self, basis: SplineBasis, rows: Bools, start: Floats) -> Floats:
        return fit_coefficients(
            basis.terms.compress(rows, axis=1), basis.penalty, self._outcomes[rows], self._family, start
        )

    def _strength(self, rows: Bools, predictor: Floats) -> Floats:
        """Each term's z-score against what activity leaves unexplained. A customer's moments count as one."""
        residuals = (self._outcomes - self._family.mean(predictor)) * rows
        centred = self._terms - (self._terms @ rows / max(rows.sum(), 1))[:, None]
        by_customer = np.add.reduceat(centred * residuals, self._customer_starts, axis=1)
        return np.asarray(
            np.abs(by_customer.sum(axis=1)) / np.sqrt((by_customer**2).sum(axis=1) + self._family.scale**2)
        )


def fit_scorer(
    activity: CustomerActivity, reader: RecordReader, sources: TermSources, found: Sequence[list[Steps]]
) -> FittedScorer:
    """`found` has the patterns that were found in each half. A customer is judged with those of the other half."""
    design, records = activity.design, activity.records
    moments, outcomes, is_judged = _training_moments(records, design)
    family, common = Family.of(outcomes, design.outcome.is_amount), sources.patterns
    sources = sources._replace(patterns=list(dict.fromkeys([*common, *found[0], *found[1]])))
    fitting = _Fitting(
        activity.features(moments), sources.terms(records, moments), moments.customers, outcomes, family
    )

    def usable(patterns: list[Steps]) -> Bools:
        by_pattern = [steps in patterns for steps in sources.patterns for _ in range(_TERMS_PER_PATTERN)]
        return np.array([True] * len(sources.groups) + by_pattern, np.bool_)

    held_out = np.zeros((2, len(outcomes)))
    folds = (records.keys % np.uint64(_FOLDS))[moments.customers]
    for fold in range(_FOLDS):
        models = fitting.models(folds != fold, usable([*common, *found[1 - fold % 2]]), usable([]))
        for predictors, (_, _, predictor) in zip(held_out, models, strict=True):
            np.copyto(predictors, predictor, where=folds == fold)
    positive = (outcomes > (outcomes[is_judged].mean() if family.is_amount else 0))[is_judged]
    judged = moments.customers[is_judged]
    is_enough = min(len(np.unique(judged[side])) for side in (positive, ~positive)) >= _FEWEST_JUDGED
    aucs = [
        area_under_curve(predictors[is_judged], positive) if is_enough else None for predictors in held_out
    ]
    patterns = sources.patterns
    if aucs[0] is not None and aucs[1] is not None and aucs[0] < aucs[1] + _LEAST_GAIN:
        patterns, aucs[0] = [], aucs[1]
    kept, model, _ = next(fitting.models(np.ones(len(outcomes), np.bool_), usable(patterns)))
    return FittedScorer(Scorer(reader, design, sources, kept, model, family), *aucs)


def common_items(records: CustomerRecords, mined: Bools) -> list[Steps]:
    """Those in the most baskets, each as a pattern."""
    counts = np.bincount(records.histories.items, minlength=len(mined)) * mined
    return [((int(item),),) for item in np.argsort(-counts, kind="stable")[:_COMMON_ITEMS] if counts[item]]


def _training_moments(records: CustomerRecords, design: StudyDesign) -> tuple[CustomerMoments, Floats, Bools]:
    """Moments like those that will be scored, by customer; their outcomes; and which of them the AUC is of."""
    if design.customers_come_back and not design.has_one_moment:
        cutoffs = np.linspace(design.last_time, design.period[0], _CUTOFFS, endpoint=False)
        candidates = [
            at_times(records, design.last_time),
            *(at_times(records, int(time)) for time in cutoffs[1:]),
        ]
        if design.outcome.happens_once:
            candidates = [join_moments(candidates)]  # Too few may have it in the last horizon alone.
    else:
        candidates = [evidence_moments(records, design)]
        if not design.has_one_moment and not design.is_positional:
            candidates.append(during_pauses(records, design))
    # Half of the rows go to the moments that are judged, if there are others.
    judged, *others = candidates
    parts = [
        follow(records, part, design) for part in ([judged, join_moments(others)] if others else [judged])
    ]
    moments = join_moments([part.take(thinned(len(own), _MOST_ROWS // len(parts))) for part, own in parts])
    outcomes = [own[thinned(len(own), _MOST_ROWS // len(parts))] for _, own in parts]
    order = np.argsort(moments.customers, kind="stable")
    return moments.take(order), np.concatenate(outcomes)[order], order < len(outcomes[0])


def _score_shard(scorer: Scorer, shard: Shard, _: Resources) -> pa.RecordBatch:
    """Those who have had an outcome that happens once are left out."""
    records, design = scorer.reader.read(shard), scorer.design
    if design.has_one_moment:
        moments = evidence_moments(records, design)
    elif design.is_positional:
        moments = after_baskets(records, records.last_baskets)
    else:
        moments = at_times(records, design.period[1])
    moments = moments.take(records.outcome_times[moments.customers] == UNBOUNDED)
    features = CustomerActivity(records, design).features(moments)
    if scorer.kept.any():
        features += [*scorer.sources.terms(records, moments)[scorer.kept]]
    scores = scorer.family.mean(scorer.model.predictor(features))
    customers = shard.customer_ids.take(to_arrow(moments.customers)).cast(pa.string())
    return pa.RecordBatch.from_arrays([customers, to_arrow(scores)], ["customer", "score"])

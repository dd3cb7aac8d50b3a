"""From sequences to drivers: sample, design the study, search, check, and fit the scores."""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.findings.drivers.activity import CustomerActivity
from seqmine.findings.drivers.attributes import attribute_groups
from seqmine.findings.drivers.customers import CustomerRecords, RecordReader, sample_customers
from seqmine.findings.drivers.moments import follow
from seqmine.findings.drivers.outcomes import CHOICES, REPEAT, OutcomeDefinition, parse_outcome
from seqmine.findings.drivers.pattern_study import PatternStudy, half_of
from seqmine.findings.drivers.plain_comparisons import activity_rows, attribute_rows, first_moments
from seqmine.findings.drivers.result import Drivers
from seqmine.findings.drivers.scoring import Scorer, TermSources, common_items, fit_scorer
from seqmine.findings.drivers.search import STRONG_Z, FoundPattern
from seqmine.findings.drivers.study_design import StudyDesign, TooLittleDataError, design_study
from seqmine.findings.drivers.table import driver_table, with_q_values
from seqmine.findings.drivers.wording import Wording
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import FEWEST_SHOWN, UNBOUNDED, Sequences
from seqmine.sequences.patterns import Steps
from seqmine.sequences.sharding import without_shards
from seqmine.settings.drivers import DriverSettings
from seqmine.settings.values import parse_share
from seqmine.text.nouns import nouns_of

_NAME_AN_OUTCOME = (
    "Name an --outcome: this data has no default one, since its customers don't come back over weeks. "
    + CHOICES
)
_FLOOR = 20
_FLOOR_SHARE = 0.001


def find_drivers(sequences: Sequences, settings: DriverSettings, workers: Workers) -> Drivers:
    """With no outcome given, it is `repeat`."""
    outcome = REPEAT if settings.outcome is None else parse_outcome(settings.outcome, sequences)
    if settings.outcome is None and nouns_of(sequences).is_process:
        raise TooLittleDataError(_NAME_AN_OUTCOME)
    reader = RecordReader.of(sequences, outcome)
    records = sample_customers(sequences, reader, workers)
    _require_outcome(outcome, records)
    design = design_study(sequences, records, outcome, settings)
    if settings.outcome is None and not design.customers_come_back:
        raise TooLittleDataError(_NAME_AN_OUTCOME)
    explain = partial(_explain, without_shards(sequences), records, design, reader, settings)
    explained: tuple[Drivers, Scorer] = workers.call_all(explain)[0]
    drivers, scorer = explained
    # The caller's workers may be gone by the time that scores are asked for.
    return replace(drivers, score_all=partial(_scores, scorer, sequences, Workers(workers.resources)))


def _scores(scorer: Scorer, sequences: Sequences, local: Workers, workers: Workers | None) -> pa.Table:
    return scorer.scores(sequences, workers or local)


def _explain(
    sequences: Sequences,
    records: CustomerRecords,
    design: StudyDesign,
    reader: RecordReader,
    settings: DriverSettings,
    resources: Resources,
) -> tuple[Drivers, Scorer]:
    # Sums made by several threads would depend on how many there are.
    with threadpool_limits(1):
        return _search_and_fit(sequences, CustomerActivity(records, design), reader, settings, resources)


def _search_and_fit(
    sequences: Sequences,
    activity: CustomerActivity,
    reader: RecordReader,
    settings: DriverSettings,
    resources: Resources,
) -> tuple[Drivers, Scorer]:
    records, design, outcome = activity.records, activity.design, activity.design.outcome
    wording = Wording(sequences, design)
    _, first_outcomes = follow(records, first_moments(activity), design)
    if len(first_outcomes) < FEWEST_SHOWN:
        raise TooLittleDataError(wording.too_few)
    floor = settings.findings_floor or max(_FLOOR, int(_FLOOR_SHARE * len(records.keys)))
    filters, gaps = Filters.of(sequences.items, settings), sequences.clock.gaps(settings)
    groups = [
        group for group in attribute_groups(records.attributes, floor) if group.column != outcome.column
    ]

    study, half = PatternStudy(activity, filters, gaps, floor), half_of(records)
    searched = study.searched_customers(~half)
    found = study.search(searched, resources)
    rows = [
        *with_q_values(study.check(found, ~searched, wording), tested=len(found)),
        *with_q_values(attribute_rows(activity, groups, wording, floor), tested=len(groups)),
        *with_q_values(activity_rows(activity, wording, floor)),
    ]
    rate = float(parse_share(settings.false_discovery_rate))

    # The searched customers' scores are judged with patterns that were found without them.
    found_in_rest = study.search(study.searched_customers(half), resources) if _strong(found) else []
    sources = TermSources(groups, common_items(records, filters.mined), len(sequences.items), gaps)
    fitted = fit_scorer(activity, reader, sources, [_strong(found), _strong(found_in_rest)])
    drivers = Drivers(
        table=driver_table(rows, rate, sequences.items, wording),
        outcome=outcome.text,
        within=design.within,
        first=settings.first,
        is_amount=outcome.is_amount,
        title=wording.title,
        overview=wording.overview(first_outcomes),
        customers=len(first_outcomes),
        observed=float(first_outcomes.sum()),
        auc=fitted.auc,
        auc_without_patterns=fitted.auc_without_patterns,
        accuracy=wording.accuracy(fitted.auc, fitted.auc_without_patterns),
        notes=(*filters.notes, *wording.notes(rows, rate, first_outcomes, sampled=len(records.keys))),
    )
    return drivers, fitted.scorer


def _strong(found: list[FoundPattern]) -> list[Steps]:
    return [pattern.steps for pattern in found if abs(pattern.z_score) >= STRONG_Z]


def _require_outcome(outcome: OutcomeDefinition, records: CustomerRecords) -> None:
    if outcome.is_amount and not records.paid.any():
        raise InputError("--outcome spend needs amounts. Name their column with --value or --price.")
    if outcome.kind == "return" and np.all(records.outcome_times == UNBOUNDED):
        raise InputError(
            "--outcome return: nobody returned anything after their first basket. "
            "A return is a row with a negative --quantity."
        )

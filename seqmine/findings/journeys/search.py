"""The steps from sequences to findings."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from seqmine.execution.workers import Workers
from seqmine.findings.batches import Cohorts
from seqmine.findings.journeys.extension import Families, Journey, Links, best_windows, fold
from seqmine.findings.journeys.p_values import corrected, gather, weigh
from seqmine.findings.journeys.permutation_test import Terms, Trial
from seqmine.findings.journeys.screening import SHORTLIST, screen_of, shortlist_pairs
from seqmine.findings.null_model.calendar import blank_calendar, count_sales, fit_calendar
from seqmine.findings.result import Findings, journey_table, repeat_table
from seqmine.findings.windows import ANY, choose_windows, same_trip, survey
from seqmine.kernels.arrays import Bools
from seqmine.matching import count_patterns
from seqmine.mining.query import Query
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import patterns_of, take_patterns
from seqmine.settings import Settings
from seqmine.settings.mining import QuerySettings
from seqmine.settings.values import parse_share
from seqmine.text.words import plural

_FLOOR_SHARE, _FLOOR_CUSTOMERS = Fraction(1, 200), 20
_CANDIDATES_SHOWN = 20
_FEWEST_WORLDS, _MOST_WORLDS, _PURCHASES_IN_ALL_WORLDS = 8, 64, 32_000_000
"""More worlds give a little more power, which large data can spare."""
_WORLDS_PER_CALENDAR_DRAW = 8


def find_journeys(sequences: Sequences, settings: Settings) -> Findings:
    """The journeys that habit and the calendar don't explain, and the repeat purchases.

    The mining threshold plays no part. The same data and options always give the same tables.
    """
    study = _Study(sequences, settings)
    search, level = study.search, study.level
    judged, tests = study.judge()
    judged = [journey for journey in judged if journey.strength > 0 and search.filters.passes(journey.steps)]
    rows = fold([journey for journey in judged if journey.q_value <= level], study.families)
    rows += fold([journey for journey in judged if journey.q_value > level], study.families)
    # Each discovery lowers the bar for the next, so near-duplicates must count once.
    recount = corrected(np.array([row.strength for row in rows]), tests).tolist()
    rows = [
        row._replace(q_value=max(row.q_value, q_value)) for row, q_value in zip(rows, recount, strict=True)
    ]
    proven = [row for row in rows if row.q_value <= level]
    unproven = [row for row in rows if row.q_value > level]
    repeated = study.frequent[[search.filters.passes(((item,), (item,))) for item in study.frequent.tolist()]]
    return Findings(
        journey_table(proven + unproven[:_CANDIDATES_SHOWN], len(proven), study.windows, sequences, settings),
        repeat_table(repeated, study.floor, sequences, settings),
        study.floor,
        tuple(window.name for window in study.windows),
        tests,
        study.notes(tests, judged, len(proven)),
    )


class _Study:
    """The terms on which one set of sequences is examined."""

    def __init__(self, sequences: Sequences, settings: Settings) -> None:
        self.sequences, self.families = sequences, Families(sequences.items.ancestors)
        self.floor = settings.findings_floor or max(
            _FLOOR_CUSTOMERS, math.ceil(_FLOOR_SHARE * sequences.customers)
        )
        self.level = float(parse_share(settings.false_discovery_rate))
        self.search = Query.of(
            sequences, QuerySettings.select(settings), self.floor, Workers.on_threads(settings)
        )
        self.cohorts = Cohorts(sequences, self.search.resources)
        self.seen = survey(sequences, self.cohorts)
        frequent = np.flatnonzero(self.search.filters.mined & (self.seen.buyers >= self.floor))
        self.frequent = frequent[np.argsort(-self.seen.buyers[frequent], kind="stable")].astype(np.int32)
        self.windows = choose_windows(sequences, settings, self.seen)
        self.ticks = np.array([window.ticks for window in self.windows], np.int64)
        self.same_trip = same_trip(sequences.clock, settings, self.seen, self.windows)
        self.gaps = self.search.gaps._replace(min_gap=self.same_trip or self.search.gaps.min_gap)

    def judge(self) -> tuple[list[Journey], int]:
        """The shortlisted pairs and what grows from the proven ones; and how many tests there were in all."""
        calendar = blank_calendar(self.sequences, self.seen, self.frequent)
        sales = count_sales(self.cohorts, calendar)
        screen = screen_of(
            calendar, self.frequent, sales, self.ticks, self.gaps.min_gap, self.search.min_count
        )
        favoured = _named_by_filters(self.search)
        pairs, tests = shortlist_pairs(self.cohorts, screen, favoured, self.sequences.items.ancestors)
        if not len(pairs):
            return [], tests
        worlds = min(_MOST_WORLDS, max(_FEWEST_WORLDS, _PURCHASES_IN_ALL_WORLDS // self.seen.purchases))
        calendar = fit_calendar(self.cohorts, calendar, sales, worlds // _WORLDS_PER_CALENDAR_DRAW)
        terms = Terms(self.ticks, self.gaps, calendar, worlds)

        def test(trials: list[Trial], alike: int = 0) -> list[Journey]:
            return best_windows(trials, weigh(gather(self.cohorts, trials, terms, alike), worlds, tests))

        shortlist = [Trial(((first,), (second,)), window) for first, second, window in pairs.tolist()]
        judged = test(shortlist, 0 if self.seen.weighted else self.sequences.customers)
        links = Links([pair for pair in judged if pair.q_value <= self.level], self.families)
        if grown := links.grow(self._count, self.search):
            judged += [
                journey._replace(q_value=max(link.q_value for link in (journey, *links.of(journey.steps))))
                for journey in test(self._widened(grown))
                if journey.q_value <= self.level
            ]
        return judged, tests

    def _widened(self, trials: list[Trial]) -> list[Trial]:
        last = len(self.windows)
        return sorted({Trial(steps, wider) for steps, window in trials for wider in range(window, last)})

    def _count(self, trials: list[Trial]) -> list[int]:
        counts, windows = np.zeros(len(trials), np.int64), np.array([trial.window for trial in trials])
        patterns = patterns_of([trial.steps for trial in trials])
        for shard in self.sequences.shards() if trials else ():
            part = replace(self.sequences, parts=(shard,))
            for window in np.unique(windows):
                rows, gaps = (
                    np.flatnonzero(windows == window),
                    self.gaps._replace(max_gap=int(self.ticks[window])),
                )
                counts[rows] += count_patterns(part, take_patterns(patterns, rows), gaps, self.search.workers)
        return list(counts.tolist())

    def notes(self, tests: int, judged: list[Journey], proven: int) -> tuple[str, ...]:
        bounds = ", ".join(window.name for window in self.windows if window.name != ANY)
        apart = [f"at most {bounds} apart"] * bool(bounds) + ["at any distance"] * (
            self.windows[-1].name == ANY
        )
        notes = [
            f"Journeys need {plural(self.floor, 'customer')} (--findings-floor), with steps {' or '.join(apart)}."
        ]
        standard = f"at q ≤ {self.level:g}, in {plural(tests, 'test')}"
        if not tests:
            notes.append(
                "No journey could be tested: too few customers have several baskets and the same two items."
            )
        elif proven:
            notes.append(
                f"{plural(proven, 'journey beats', 'journeys beat')} habit and the calendar {standard}."
            )
        else:
            candidates = " The strongest candidates are marked as unproven." if judged else ""
            notes.append(
                f"No journey is proven {standard}: none stands out from habit and the calendar.{candidates}"
            )
        if tests and self.same_trip:
            notes.append(
                "Steps under an hour apart are one errand, and no evidence. --min-gap 0 counts them."
            )
        if sum(journey.q_value <= self.level for journey in judged) >= SHORTLIST // 2:
            notes.append(
                f"Only the {SHORTLIST} most promising pairs of each window are tested in full, so weaker journeys "
                "may be missing. --contains looks further into one item's."
            )
        if self.seen.untested:
            notes.append(
                f"{plural(self.seen.untested, 'history', 'histories')} too long to shuffle gave no evidence."
            )
        return tuple(notes)


def _named_by_filters(search: Query) -> Bools:
    filters = search.filters
    masks = [mask for mask in (*filters.contains, filters.starts_with, filters.ends_with) if mask is not None]
    return np.asarray(np.any([np.zeros_like(filters.mined), *masks], axis=0))

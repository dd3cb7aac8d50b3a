"""The steps from sequences to findings."""

import math
from fractions import Fraction
from functools import partial

import numpy as np

from seqmine.analysis.findings.contrast import Trial, contrast_trials
from seqmine.analysis.findings.evidence import weigh
from seqmine.analysis.findings.index import Indexes
from seqmine.analysis.findings.journeys import Families, Journey, Links, best_windows, fits, fold
from seqmine.analysis.findings.result import Findings, journey_table, repeat_table
from seqmine.analysis.findings.screening import SHORTLIST, screen_of, shortlist_pairs
from seqmine.analysis.findings.seasons import blank_calendar, count_sales, fit_calendar
from seqmine.analysis.findings.survey import ANY, Survey, Window, choose_windows, survey
from seqmine.analysis.findings.worlds import MOST_WORLDS
from seqmine.analysis.matching import count_patterns
from seqmine.arrays import Bools, Int64s
from seqmine.mining.search import Search
from seqmine.report.words import plural
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import patterns_of
from seqmine.settings import Settings
from seqmine.settings.values import parse_share

_FLOOR_SHARE, _FLOOR_CUSTOMERS = Fraction(1, 200), 20
_CANDIDATES_SHOWN = 20
_FEWEST_WORLDS, _PURCHASES_IN_ALL_WORLDS = 8, 40_000_000
"""More worlds give a little more power, which large data can spare."""
_WORLDS_PER_CALENDAR_DRAW = 8


def find_journeys(sequences: Sequences, settings: Settings) -> Findings:
    """The journeys that habit and the calendar don't explain, and the repeat purchases.

    The mining threshold plays no part. The same data and options always give the same tables.
    """
    floor = settings.findings_floor or max(_FLOOR_CUSTOMERS, math.ceil(_FLOOR_SHARE * sequences.customers))
    search = Search.of(sequences, settings, floor)
    indexes = Indexes(sequences, search.resources)
    seen = survey(sequences, indexes)
    windows = choose_windows(sequences, settings, seen)
    frequent = search.filters.mined & (seen.buyers >= floor)
    level = float(parse_share(settings.false_discovery_rate))

    judged, tests = _judge(sequences, search, indexes, seen, windows, frequent, level)
    judged = [journey for journey in judged if journey.strength > 0 and fits(journey.steps, search)]
    families = Families(sequences.items.ancestors)
    proven = fold([journey for journey in judged if journey.q_value <= level], families)
    unproven = fold([journey for journey in judged if journey.q_value > level], families)
    repeats = [
        steps for item in np.flatnonzero(frequent).tolist() if fits(steps := ((item,), (item,)), search)
    ]
    return Findings(
        journey_table(proven + unproven[:_CANDIDATES_SHOWN], len(proven), windows, sequences, settings),
        repeat_table(repeats, floor, sequences, settings),
        floor,
        tuple(window.name for window in windows),
        tests,
        _notes(floor, windows, seen, tests, judged, len(proven), level),
    )


def _judge(
    sequences: Sequences,
    search: Search,
    indexes: Indexes,
    seen: Survey,
    windows: list[Window],
    frequent: Bools,
    level: float,
) -> tuple[list[Journey], int]:
    """The shortlisted pairs and what grows from the proven ones, and how many tests there were in all."""
    ticks = np.array([window.ticks for window in windows], np.int64)
    calendar = blank_calendar(sequences, seen, frequent)
    sales = count_sales(indexes, calendar)
    screen = screen_of(calendar, frequent, sales, ticks, search.gaps.min_gap, search.min_count)
    pairs, tests = shortlist_pairs(indexes, screen, _named_by_filters(search), sequences.items.ancestors)
    if not len(pairs):
        return [], tests
    worlds = min(MOST_WORLDS, max(_FEWEST_WORLDS, _PURCHASES_IN_ALL_WORLDS // seen.purchases))
    calendar = fit_calendar(indexes, calendar, sales, worlds // _WORLDS_PER_CALENDAR_DRAW)

    def test(trials: list[Trial]) -> list[Journey]:
        having, direction = contrast_trials(indexes, trials, ticks, search.gaps, calendar, worlds)
        return best_windows(trials, weigh(having, direction, worlds, tests))

    judged = test([Trial(((first,), (second,)), window) for first, second, window in pairs.tolist()])
    links = Links([pair for pair in judged if pair.q_value <= level], Families(sequences.items.ancestors))
    if grown := links.grow(partial(_count, sequences, search, ticks), search):
        judged += [
            journey._replace(q_value=max(link.q_value for link in (journey, *links.of(journey.steps))))
            for journey in test(grown)
            if journey.q_value <= level
        ]
    return judged, tests


def _named_by_filters(search: Search) -> Bools:
    filters = search.filters
    masks = [mask for mask in (*filters.contains, filters.starts_with, filters.ends_with) if mask is not None]
    return np.asarray(np.any([np.zeros_like(filters.mined), *masks], axis=0))


def _count(sequences: Sequences, search: Search, windows: Int64s, trials: list[Trial]) -> list[int]:
    counts = np.zeros(len(trials), np.int64)
    for window in {trial.window for trial in trials}:
        members = [at for at, trial in enumerate(trials) if trial.window == window]
        patterns = patterns_of([trials[at].steps for at in members])
        gaps = search.gaps._replace(max_gap=int(windows[window]))
        counts[members] = count_patterns(sequences, patterns, gaps, search.resources)
    return list(counts.tolist())


def _notes(
    floor: int,
    windows: list[Window],
    seen: Survey,
    tests: int,
    judged: list[Journey],
    proven: int,
    level: float,
) -> tuple[str, ...]:
    bounds = ", ".join(window.name for window in windows if window.name != ANY)
    apart = [f"at most {bounds} apart"] * bool(bounds) + ["at any distance"] * (windows[-1].name == ANY)
    notes = [
        f"Journeys need {plural(floor, 'customer')} (--findings-floor), with steps {' or '.join(apart)}."
    ]
    if not tests:
        notes.append(
            "No journey could be tested: too few customers have the same two items and several baskets."
        )
    elif proven:
        notes.append(
            f"{plural(proven, 'journey')} beat habit and the calendar at q ≤ {level:g}, in {plural(tests, 'test')}."
        )
    else:
        candidates = " The strongest candidates are marked as unproven." if judged else ""
        notes.append(
            f"No journey is proven at q ≤ {level:g}, in {plural(tests, 'test')}: habit, the calendar and chance "
            f"could explain every order of purchases here.{candidates}"
        )
    if sum(journey.q_value <= level for journey in judged) >= SHORTLIST // 2:
        notes.append(
            f"Only the {SHORTLIST} most promising pairs of each window are tested in full, so weaker journeys may "
            "be missing. --contains looks further into one item's."
        )
    if seen.untested:
        notes.append(f"{plural(seen.untested, 'history', 'histories')} too long to shuffle gave no evidence.")
    return tuple(notes)

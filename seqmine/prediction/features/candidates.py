"""The items worth considering for each customer, with their signals."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.latest_occurrences import LatestMatches, walk_tree
from seqmine.prediction.features.item_statistics import Knowledge
from seqmine.prediction.features.signals import (
    BY_PATTERNS,
    COLUMNS,
    CONFIDENCE,
    COUNT,
    DECAYED,
    NOMINATED,
    OPEN_CONFIDENCE,
    PLAINLY,
    POPULARITY,
    RECENT_POPULARITY,
    Describer,
    Sheet,
    note_clues,
    note_habits,
    note_neighbours,
    row_of,
)
from seqmine.prediction.features.top_k import TIE_BREAK, Best, best_rows, keep_best
from seqmine.prediction.model.forest import Singles
from seqmine.sequences.model import Histories

NO_ITEMS = np.empty(0, np.int32)
_REPEAT_QUOTAS = (25, 50, 0, 0, 0, 0, 0, 0, 0)
_NEW_QUOTAS = (0, 0, 10, 15, 20, 5, 10, 0, 20)
"""By column of the signals."""


class Candidates(NamedTuple):
    starts: Int64s
    """(customers + 1) Customer c has rows `starts[c]` up to `starts[c + 1]`."""
    items: Int32s
    """(rows)"""
    signals: Singles
    """(columns, rows) Zero where a column doesn't apply."""
    standings: Int32s
    """(rows) As in `Knowledge`."""

    @property
    def new(self) -> Bools:
        never: Bools = self.signals[COUNT] == 0
        return never

    @property
    def by_patterns(self) -> Bools:
        """Whether nothing else would have made the item a candidate."""
        only: Bools = self.signals[NOMINATED] == BY_PATTERNS
        return only

    def best(self, scores: Array, top: int, allowed: Bools | bool = True) -> Best:
        """Each customer's best rows. Popularity breaks ties, then the id."""
        return best_rows(self.starts, scores, self.standings, top, allowed)


class Ballot(NamedTuple):
    """How a customer's candidates are chosen."""

    quotas: Int64s
    """(nominators, 2) How many repeat items, and how many new ones, each column nominates."""
    included: Int32s
    """Items that are candidates for everyone."""


def ballot_for(top: int, included: Int32s = NO_ITEMS) -> Ballot:
    """The model's candidates, among which are at least `top` repeat items and `top` new ones."""
    quotas = np.column_stack([_REPEAT_QUOTAS, _NEW_QUOTAS])
    for column, new in ((DECAYED, 0), (RECENT_POPULARITY, 1)):
        quotas[column, new] = max(quotas[column, new], top)
    return Ballot(quotas, included)


def ballot_of(columns: list[int], top: int) -> Ballot:
    """Each of these columns' `top` repeat items and `top` new ones."""
    quotas = np.zeros((len(_NEW_QUOTAS), 2), np.int64)
    quotas[columns] = top
    return Ballot(quotas, NO_ITEMS)


def find_candidates(histories: Histories, now: Int64s, describer: Describer, ballot: Ballot) -> Candidates:
    customers, items = len(now), len(describer.knowledge.standing)
    sheet = Sheet(
        np.empty((items + 1, COLUMNS), np.float32),
        np.zeros(items + 1, np.int32),
        np.zeros(items, np.uint32),
        np.zeros(ballot.quotas.max(), np.int64),
    )
    room = customers * min(items, int(ballot.quotas.sum()) + len(ballot.included))
    # Columns a power of two apart would evict each other from the cache.
    signals = np.empty((COLUMNS, room | 16), np.float32)
    starts, nominees = np.zeros(customers + 1, np.int64), np.empty(room, np.int32)
    for matches in walk_tree(describer.clues.tree, histories, describer.gaps):
        _nominate(
            histories, now, matches, describer, ballot, sheet, Candidates(starts, nominees, signals, NO_ITEMS)
        )
    nominees = nominees[: starts[-1]]
    return Candidates(starts, nominees, signals[:, : starts[-1]], describer.knowledge.standing[nominees])


@lean_kernel
def _nominate(
    histories: Histories,
    now: Int64s,
    matches: LatestMatches,
    describer: Describer,
    ballot: Ballot,
    sheet: Sheet,
    found: Candidates,
) -> None:
    knowledge = describer.knowledge
    for index in range(len(matches.starts) - 1):
        customer = matches.first + index
        first, stop = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        note_habits(histories, first, stop, now[customer], knowledge.recent, sheet)
        had = sheet.items[0]
        note_neighbours(knowledge, had, sheet)
        rows = matches.rows[matches.starts[index] : matches.starts[index + 1]]
        note_clues(rows, histories.times[first:stop], now[customer], describer, sheet)
        _note_popularity(knowledge, ballot, sheet)
        _vote(knowledge, ballot, sheet, had)
        found.starts[customer + 1] = _collect(sheet, found, found.starts[customer])


@lean_step
def _note_popularity(knowledge: Knowledge, ballot: Ballot, sheet: Sheet) -> None:
    """The most popular new items nominate themselves."""
    for item in ballot.included:
        sheet.signals[row_of(sheet, item), NOMINATED] = PLAINLY
    for order in range(2):
        wanted = ballot.quotas[POPULARITY + order, 1]
        for item in knowledge.by_popularity[order]:
            if not wanted or not knowledge.facts.popularity[item]:
                break
            signals = sheet.signals[row_of(sheet, item)]
            if not signals[COUNT]:
                signals[NOMINATED] = PLAINLY
                wanted -= 1
    for row in range(1, sheet.items[0] + 1):
        sheet.signals[row, POPULARITY] = knowledge.facts.popularity[sheet.items[row]]
        sheet.signals[row, RECENT_POPULARITY] = knowledge.facts.recent_popularity[sheet.items[row]]


@lean_step
def _vote(knowledge: Knowledge, ballot: Ballot, sheet: Sheet, had: int) -> None:
    """Nominate each column's best repeat items, which are the first `had` rows, and its best new ones."""
    by_popularity = knowledge.by_popularity[0]
    for column in range(len(ballot.quotas)):
        mark = BY_PATTERNS if CONFIDENCE <= column <= OPEN_CONFIDENCE else PLAINLY
        for new in range(2 if column < POPULARITY else 1):
            heap = sheet.heap[: ballot.quotas[column, new]]
            if not len(heap):
                continue
            first, last = (had + 1, np.int64(sheet.items[0])) if new else (1, had)
            for row in range(first, last + 1):
                score = sheet.signals[row, column]
                if score and last - first < len(heap):
                    sheet.signals[row, NOMINATED] = max(sheet.signals[row, NOMINATED], mark)
                elif score:
                    keep_best(heap, score, knowledge.standing[sheet.items[row]])
            for place in range(len(heap)):
                if heap[place]:
                    signals = sheet.signals[row_of(sheet, by_popularity[~(heap[place] & TIE_BREAK)])]
                    signals[NOMINATED], heap[place] = max(signals[NOMINATED], mark), 0


@lean_step
def _collect(sheet: Sheet, found: Candidates, filled: int) -> int:
    """Copy out the nominees and wipe the sheet. Gives the rows now filled."""
    for row in range(1, sheet.items[0] + 1):
        sheet.rows[sheet.items[row]] = 0
        if sheet.signals[row, NOMINATED]:
            found.items[filled] = sheet.items[row]
            for column in range(COLUMNS):
                found.signals[column, filled] = sheet.signals[row, column]
            filled += 1
    sheet.items[0] = 0
    return filled

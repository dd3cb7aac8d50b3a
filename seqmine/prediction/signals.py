"""The items worth considering for a customer, and what the customer's history says about each."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.arrays import Array, Bools, Indexes, Int32s, Int64s
from seqmine.compiled import lean_kernel, lean_step
from seqmine.prediction.best import TIE_BREAK, Best, best_rows, keep_best
from seqmine.prediction.evidence import Clues, Evidence
from seqmine.prediction.forest import Singles
from seqmine.prediction.knowledge import Knowledge
from seqmine.prediction.neighbours import Neighbours
from seqmine.prediction.walk import LAST_END, NODE, Matches, walk_tree
from seqmine.sequences.model import GapTicks, Histories

# The first columns also nominate candidates.
COUNT = 0  # Baskets with the item.
DECAYED = 1  # The same, with each basket counting a tenth less than the one after it.
FOLLOWS = 2  # Markov chances from the last basket's items, added up.
COMPANY = 3  # Co-purchase cosines with the customer's items, added up.
MATES = 4  # Same-basket cosines with the customer's items, the later ones counting more.
CONFIDENCE = 5  # The best confidence among the clues that apply.
OPEN_CONFIDENCE = 6  # The same, among open clues: the item has not come since their steps last did.
POPULARITY = 7
RECENT_POPULARITY = 8
QUICKLY_DECAYED = 9
TIME_DECAYED = 10  # Baskets with the item, fading over two recent periods.
BASKET_SHARE = 11  # The share of each of those baskets that the item was, fading slowly.
BASKETS_SINCE_LAST = 12  # 1 for the last basket.
BASKETS_SINCE_FIRST = 13
TIME_SINCE_LAST = 14  # In recent periods, as are all times here.
TIME_SINCE_FIRST = 15
OPEN_LIFT = 16
OPEN_IMMEDIACY = 17  # The open clues' best immediacy, less the item's popularity, over the baskets since.
IMMEDIACY = 18  # Of the longest clue that ends at the last basket.
IMMEDIATE_LENGTH = 19
CLUE_BASKETS_AGO = 20  # Since the steps of the clue that gave that.
CLUE_TIME_AGO = 21
LEADER_CHANCE = 22  # The best of the Markov chances.
MATE_COSINE = 23  # The best of the same-basket cosines.
FEATURES = 24
# The rest are for reasons, not for the model.
CLUE = 24  # The best open clue.
LEADER = 25  # The items that gave the best chance and the best cosine.
MATE = 26
NOMINATED = 27  # `PLAINLY`, or `BY_PATTERNS` if nothing else would have made it a candidate.
_COLUMNS = 28
BY_PATTERNS, PLAINLY = np.float32(1), np.float32(2)
NO_ITEMS = np.empty(0, np.int32)

SLOW_DECAY, DECAY, _QUICK_DECAY = 0.97, 0.9, 0.6
"""What a basket counts for, against the one after it."""
_REPEAT_QUOTAS = (25, 50, 0, 0, 0, 0, 0, 0, 0)
_NEW_QUOTAS = (0, 0, 10, 15, 20, 5, 10, 0, 20)
_FAINTEST = 1e-30
"""Single precision must not lose an item that was last had long ago."""


class Describer(NamedTuple):
    """Everything known about other customers at one time."""

    knowledge: Knowledge
    clues: Clues
    evidence: Evidence
    gaps: GapTicks
    calendar: bool
    """Whether customers share a calendar. If each has a clock of their own, now is their last basket."""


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


class _Sheet(NamedTuple):
    """One customer's signals, with a row for each item that anything points to. Row 0 is never used."""

    signals: Singles
    """(items + 1, columns)"""
    items: Int32s
    """(items + 1) The number of rows in use, and then the item of each."""
    rows: Indexes
    """(items) The row of each item, or 0."""
    heap: Int64s
    """(places) Zeros between votes."""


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
    sheet = _Sheet(
        np.empty((items + 1, _COLUMNS), np.float32),
        np.zeros(items + 1, np.int32),
        np.zeros(items, np.uint32),
        np.zeros(ballot.quotas.max(), np.int64),
    )
    room = customers * min(items, int(ballot.quotas.sum()) + len(ballot.included))
    # Columns a power of two apart would evict each other from the cache.
    signals = np.empty((_COLUMNS, room | 16), np.float32)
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
    matches: Matches,
    describer: Describer,
    ballot: Ballot,
    sheet: _Sheet,
    found: Candidates,
) -> None:
    knowledge = describer.knowledge
    for index in range(len(matches.starts) - 1):
        customer = matches.first + index
        first, stop = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        _note_habits(histories, first, stop, now[customer], knowledge.recent, sheet)
        had = sheet.items[0]
        _note_neighbours(knowledge, had, sheet)
        rows = matches.rows[matches.starts[index] : matches.starts[index + 1]]
        _note_clues(rows, histories.times[first:stop], now[customer], describer, sheet)
        _note_popularity(knowledge, ballot, sheet)
        _vote(knowledge, ballot, sheet, had)
        found.starts[customer + 1] = _collect(sheet, found, found.starts[customer])


@lean_step
def _row_of(sheet: _Sheet, item: int) -> Any:
    row = sheet.rows[np.uint32(item)]
    if not row:
        sheet.items[0] += 1
        row = sheet.rows[np.uint32(item)] = np.uint32(sheet.items[0])
        sheet.items[row] = item
        for column in range(_COLUMNS):
            sheet.signals[row, column] = 0
    return row


@lean_step
def _note_habits(histories: Histories, first: int, stop: int, now: int, recent: int, sheet: _Sheet) -> None:
    """Goes back in time, so the sheet begins with the latest items."""
    slowly = decayed = quickly = 1.0
    for basket in range(stop - 1, first - 1, -1):
        back, age = stop - basket, (now - histories.times[basket]) / recent
        items = histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]
        in_time, share = np.exp(-age / 2), slowly / len(items)
        for item in items:
            signals = sheet.signals[_row_of(sheet, item)]
            if not signals[COUNT]:
                signals[BASKETS_SINCE_LAST], signals[TIME_SINCE_LAST] = back, age
            signals[BASKETS_SINCE_FIRST], signals[TIME_SINCE_FIRST] = back, age
            signals[COUNT] += 1
            signals[DECAYED] += max(decayed, _FAINTEST)
            signals[QUICKLY_DECAYED] += quickly
            signals[TIME_DECAYED] += in_time
            signals[BASKET_SHARE] += share
        slowly, decayed, quickly = slowly * SLOW_DECAY, decayed * DECAY, quickly * _QUICK_DECAY


@lean_step
def _note_neighbours(knowledge: Knowledge, had: int, sheet: _Sheet) -> None:
    for row in range(1, had + 1):
        if sheet.signals[row, BASKETS_SINCE_LAST] == 1:
            _spread(knowledge.followers, row, np.float32(1), FOLLOWS, sheet)
        _spread(knowledge.companions, row, np.float32(1), COMPANY, sheet)
        _spread(knowledge.basket_mates, row, sheet.signals[row, DECAYED], MATES, sheet)


@lean_step
def _spread(neighbours: Neighbours, row: int, weight: np.float32, column: int, sheet: _Sheet) -> None:
    """Add to the neighbours' column. Two of the columns also keep the strongest link, and where it is from."""
    if row > neighbours.latest:
        return
    item = sheet.items[row]
    others, strengths = neighbours.items[item], neighbours.strengths[item]
    for place in range(len(others)):
        strength = strengths[place]
        if not strength:
            break
        signals = sheet.signals[_row_of(sheet, others[place])]
        signals[column] += weight * strength
        if column != COMPANY:
            best, source = (LEADER_CHANCE, LEADER) if column == FOLLOWS else (MATE_COSINE, MATE)
            signals[source] = np.float32(item) if strength > signals[best] else signals[source]
            signals[best] = max(signals[best], strength)


@lean_step
def _note_clues(rows: Int32s, times: Int64s, now: int, describer: Describer, sheet: _Sheet) -> None:
    clues, evidence = describer.clues, describer.evidence
    for row in range(len(rows)):
        node, end = rows[row, NODE], rows[row, LAST_END]
        back, age = len(times) - end, (now - times[end]) / describer.knowledge.recent
        for clue in range(clues.starts[node], clues.starts[node + 1]):
            confidence, immediacy = evidence.confidence[clue], evidence.immediacy[clue]
            if not confidence:
                continue
            signals = sheet.signals[_row_of(sheet, clues.items[clue])]
            signals[CONFIDENCE] = max(signals[CONFIDENCE], confidence)
            if 0 < signals[BASKETS_SINCE_LAST] < back:
                continue
            if confidence > signals[OPEN_CONFIDENCE]:
                signals[OPEN_CONFIDENCE], signals[OPEN_LIFT] = confidence, evidence.lift[clue]
                signals[CLUE] = clue
            if evidence.boost[clue] / back > signals[OPEN_IMMEDIACY]:
                signals[OPEN_IMMEDIACY] = evidence.boost[clue] / back
                signals[CLUE_BASKETS_AGO], signals[CLUE_TIME_AGO] = back, age
            length = np.float32(clues.lengths[clue])
            if back == 1 and (length, immediacy) > (signals[IMMEDIATE_LENGTH], signals[IMMEDIACY]):
                signals[IMMEDIATE_LENGTH], signals[IMMEDIACY] = length, immediacy


@lean_step
def _note_popularity(knowledge: Knowledge, ballot: Ballot, sheet: _Sheet) -> None:
    """The most popular new items nominate themselves."""
    for item in ballot.included:
        sheet.signals[_row_of(sheet, item), NOMINATED] = PLAINLY
    for order in range(2):
        wanted = ballot.quotas[POPULARITY + order, 1]
        for item in knowledge.by_popularity[order]:
            if not wanted or not knowledge.facts.popularity[item]:
                break
            signals = sheet.signals[_row_of(sheet, item)]
            if not signals[COUNT]:
                signals[NOMINATED] = PLAINLY
                wanted -= 1
    for row in range(1, sheet.items[0] + 1):
        sheet.signals[row, POPULARITY] = knowledge.facts.popularity[sheet.items[row]]
        sheet.signals[row, RECENT_POPULARITY] = knowledge.facts.recent_popularity[sheet.items[row]]


@lean_step
def _vote(knowledge: Knowledge, ballot: Ballot, sheet: _Sheet, had: int) -> None:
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
                    signals = sheet.signals[_row_of(sheet, by_popularity[~(heap[place] & TIE_BREAK)])]
                    signals[NOMINATED], heap[place] = max(signals[NOMINATED], mark), 0


@lean_step
def _collect(sheet: _Sheet, found: Candidates, filled: int) -> int:
    """Copy out the nominees and wipe the sheet. Gives the rows now filled."""
    for row in range(1, sheet.items[0] + 1):
        sheet.rows[sheet.items[row]] = 0
        if sheet.signals[row, NOMINATED]:
            found.items[filled] = sheet.items[row]
            for column in range(_COLUMNS):
                found.signals[column, filled] = sheet.signals[row, column]
            filled += 1
    sheet.items[0] = 0
    return filled

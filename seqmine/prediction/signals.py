"""The items worth considering for a customer, and what the customer's history says about each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.arrays import Bools, Floats, Int32s, Int64s
from seqmine.compiled import lean_kernel, lean_step
from seqmine.prediction.evidence import Clues, Evidence
from seqmine.prediction.knowledge import Knowledge
from seqmine.prediction.neighbours import LATEST_ITEMS, Neighbours, keep_best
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
_NOMINATORS = 9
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
_COLUMNS = 27

SLOW_DECAY, DECAY, _QUICK_DECAY = 0.97, 0.9, 0.6
"""What a basket counts for, against the one after it."""
_REPEAT_QUOTAS = (40, 60, 0, 0, 0, 0, 0, 0, 0)
_NEW_QUOTAS = (0, 0, 10, 15, 25, 10, 15, 0, 30)
_TIE_BREAK = 1e-9


class Candidates(NamedTuple):
    starts: Int64s
    """(customers + 1) Customer c has rows `starts[c]` up to `starts[c + 1]`."""
    items: Int32s
    """(rows)"""
    signals: NDArray[np.float32]
    """(rows, columns) Zero where a column doesn't apply."""


class _Sheet(NamedTuple):
    """One customer's signals. All zeros between customers."""

    signals: Floats
    """(items, columns)"""
    marked: Bools
    """(items) Whether the item is in `touched`."""
    touched: Int32s
    """(items + 1) A count, and then that many items."""


class _Ballot(NamedTuple):
    quotas: Int64s
    """(nominators, 2) How many repeat items, and how many new ones, each column nominates."""
    items: Int32s
    """(nominators, 2, places)"""
    scores: Floats
    included: Int32s
    """Items that are candidates for everyone."""


def find_candidates(
    histories: Histories,
    now: Int64s,
    knowledge: Knowledge,
    patterns: tuple[Clues, Evidence, GapTicks],
    top: int,
    included: Int32s,
) -> Candidates:
    """Each nominating column's `top` repeat items and `top` new items are always among the candidates."""
    clues, evidence, gaps = patterns
    facts, customers = knowledge.facts, len(now)
    items = len(facts.popularity)
    quotas = np.maximum(np.column_stack([_REPEAT_QUOTAS, _NEW_QUOTAS]), top)
    places = (*quotas.shape, int(quotas.max()))
    ballot = _Ballot(quotas, np.zeros(places, np.int32), np.zeros(places), included)
    sheet = _Sheet(np.zeros((items, _COLUMNS)), np.zeros(items, np.bool_), np.zeros(items + 1, np.int32))
    room = customers * min(items, int(quotas.sum()) + len(included))
    found = Candidates(
        np.zeros(customers + 1, np.int64), np.empty(room, np.int32), np.empty((room, _COLUMNS), np.float32)
    )
    for matches in walk_tree(clues.tree, histories, gaps):
        _nominate(histories, now, matches, knowledge, clues, evidence, sheet, ballot, found)
    return Candidates(found.starts, found.items[: found.starts[-1]], found.signals[: found.starts[-1]])


@lean_kernel
def _nominate(
    histories: Histories,
    now: Int64s,
    matches: Matches,
    knowledge: Knowledge,
    clues: Clues,
    evidence: Evidence,
    sheet: _Sheet,
    ballot: _Ballot,
    found: Candidates,
) -> None:
    for index in range(len(matches.starts) - 1):
        customer = matches.first + index
        first, stop = histories.basket_starts[customer], histories.basket_starts[customer + 1]
        _note_habits(histories, first, stop, now[customer], knowledge.recent, sheet)
        _note_neighbours(knowledge, sheet)
        rows = matches.rows[matches.starts[index] : matches.starts[index + 1]]
        _note_clues(
            rows, histories.times[first:stop], now[customer], knowledge.recent, clues, evidence, sheet
        )
        _vote(knowledge, sheet, ballot)
        found.starts[customer + 1] = _collect(sheet, ballot, found, found.starts[customer])


@lean_step
def _touch(sheet: _Sheet, item: int) -> None:
    if not sheet.marked[item]:
        sheet.marked[item] = True
        sheet.touched[0] += 1
        sheet.touched[sheet.touched[0]] = item


@lean_step
def _note_habits(histories: Histories, first: int, stop: int, now: int, recent: int, sheet: _Sheet) -> None:
    """Goes back in time, so `touched` begins with the latest items."""
    signals = sheet.signals
    for basket in range(stop - 1, first - 1, -1):
        back, age = stop - basket, (now - histories.times[basket]) / recent
        begin, end = histories.item_starts[basket], histories.item_starts[basket + 1]
        slowly, quickly, in_time = DECAY ** (back - 1.0), _QUICK_DECAY ** (back - 1.0), np.exp(-age / 2)
        share = SLOW_DECAY ** (back - 1.0) / (end - begin)
        for entry in range(begin, end):
            item = histories.items[entry]
            if not signals[item, COUNT]:
                _touch(sheet, item)
                signals[item, BASKETS_SINCE_LAST], signals[item, TIME_SINCE_LAST] = back, age
            signals[item, BASKETS_SINCE_FIRST], signals[item, TIME_SINCE_FIRST] = back, age
            signals[item, COUNT] += 1
            signals[item, DECAYED] += slowly
            signals[item, QUICKLY_DECAYED] += quickly
            signals[item, TIME_DECAYED] += in_time
            signals[item, BASKET_SHARE] += share


@lean_step
def _note_neighbours(knowledge: Knowledge, sheet: _Sheet) -> None:
    for index in range(1, min(sheet.touched[0], LATEST_ITEMS) + 1):
        item = sheet.touched[index]
        if sheet.signals[item, BASKETS_SINCE_LAST] == 1:
            _spread(knowledge.followers, item, 1.0, FOLLOWS, sheet)
            _credit(knowledge.followers, item, LEADER_CHANCE, LEADER, sheet)
        _spread(knowledge.companions, item, 1.0, COMPANY, sheet)
        _spread(knowledge.basket_mates, item, sheet.signals[item, DECAYED], MATES, sheet)
        _credit(knowledge.basket_mates, item, MATE_COSINE, MATE, sheet)


@lean_step
def _spread(neighbours: Neighbours, item: int, weight: float, column: int, sheet: _Sheet) -> None:
    for place in range(neighbours.items.shape[1]):
        if not neighbours.strengths[item, place]:
            break
        _touch(sheet, neighbours.items[item, place])
        sheet.signals[neighbours.items[item, place], column] += weight * neighbours.strengths[item, place]


@lean_step
def _credit(neighbours: Neighbours, item: int, best: int, source: int, sheet: _Sheet) -> None:
    for place in range(neighbours.items.shape[1]):
        other, strength = neighbours.items[item, place], neighbours.strengths[item, place]
        if strength > sheet.signals[other, best]:
            sheet.signals[other, best], sheet.signals[other, source] = strength, item


@lean_step
def _note_clues(
    rows: Int32s, times: Int64s, now: int, recent: int, clues: Clues, evidence: Evidence, sheet: _Sheet
) -> None:
    signals = sheet.signals
    for row in range(len(rows)):
        node, end = rows[row, NODE], rows[row, LAST_END]
        back = len(times) - end
        for clue in range(clues.starts[node], clues.starts[node + 1]):
            item, confidence, immediacy = (
                clues.items[clue],
                evidence.confidence[clue],
                evidence.immediacy[clue],
            )
            if not confidence:
                continue
            _touch(sheet, item)
            signals[item, CONFIDENCE] = max(signals[item, CONFIDENCE], confidence)
            if 0 < signals[item, BASKETS_SINCE_LAST] < back:
                continue
            if confidence > signals[item, OPEN_CONFIDENCE]:
                signals[item, OPEN_CONFIDENCE], signals[item, CLUE] = confidence, clue
                signals[item, OPEN_LIFT] = evidence.lift[clue]
            if evidence.boost[clue] / back > signals[item, OPEN_IMMEDIACY]:
                signals[item, OPEN_IMMEDIACY] = evidence.boost[clue] / back
                signals[item, CLUE_BASKETS_AGO] = back
                signals[item, CLUE_TIME_AGO] = (now - times[end]) / recent
            best = signals[item, IMMEDIATE_LENGTH], signals[item, IMMEDIACY]
            if back == 1 and (float(clues.lengths[clue]), immediacy) > best:
                signals[item, IMMEDIATE_LENGTH], signals[item, IMMEDIACY] = clues.lengths[clue], immediacy


@lean_step
def _vote(knowledge: Knowledge, sheet: _Sheet, ballot: _Ballot) -> None:
    """Fill the ballot with each column's best repeat items and best new ones. Popularity breaks ties."""
    signals, facts = sheet.signals, knowledge.facts
    for item in ballot.included:
        _touch(sheet, item)
    for order in range(2):
        wanted = ballot.quotas[POPULARITY + order, 1]
        for item in knowledge.by_popularity[order]:
            if not wanted:
                break
            _touch(sheet, item)
            wanted -= signals[item, COUNT] == 0
    for index in range(1, sheet.touched[0] + 1):
        item = sheet.touched[index]
        signals[item, POPULARITY] = facts.popularity[item]
        signals[item, RECENT_POPULARITY] = facts.recent_popularity[item]
    for column in range(_NOMINATORS):
        for new in range(2):
            quota = ballot.quotas[column, new]
            items, scores = ballot.items[column, new, :quota], ballot.scores[column, new, :quota]
            for index in range(1, sheet.touched[0] + 1):
                item = sheet.touched[index]
                if signals[item, column] and (signals[item, COUNT] == 0) == new:
                    keep_best(
                        items, scores, item, signals[item, column] + _TIE_BREAK * facts.popularity[item]
                    )


@lean_step
def _collect(sheet: _Sheet, ballot: _Ballot, found: Candidates, filled: int) -> int:
    """Copy out the nominees, each once, and wipe the sheet and the ballot. Gives the rows now filled."""
    for item in ballot.included:
        filled = _copy(sheet, item, found, filled)
    for column in range(_NOMINATORS):
        for new in range(2):
            for place in range(ballot.quotas[column, new]):
                if ballot.scores[column, new, place]:
                    filled = _copy(sheet, ballot.items[column, new, place], found, filled)
                    ballot.scores[column, new, place] = 0
    for index in range(1, sheet.touched[0] + 1):
        sheet.marked[sheet.touched[index]] = False
        for column in range(_COLUMNS):
            sheet.signals[sheet.touched[index], column] = 0
    sheet.touched[0] = 0
    return filled


@lean_step
def _copy(sheet: _Sheet, item: int, found: Candidates, filled: int) -> int:
    if not sheet.marked[item]:
        return filled
    sheet.marked[item] = False
    found.items[filled] = item
    for column in range(_COLUMNS):
        found.signals[filled, column] = sheet.signals[item, column]
    return filled + 1

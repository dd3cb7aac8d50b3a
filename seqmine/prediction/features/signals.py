"""What a customer's history says about each item."""

from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Indexes, Int32s, Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.matching.latest_occurrences import LAST_END, NODE
from seqmine.prediction.features.item_statistics import Knowledge
from seqmine.prediction.features.neighbours import Neighbours
from seqmine.prediction.features.rules import Clues, Evidence
from seqmine.prediction.model.forest import Singles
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
COLUMNS = 28
BY_PATTERNS, PLAINLY = np.float32(1), np.float32(2)

SLOW_DECAY, DECAY, _QUICK_DECAY = 0.97, 0.9, 0.6
"""What a basket counts for, against the one after it."""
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


class Sheet(NamedTuple):
    """One customer's signals, with a row for each item that anything points to. Row 0 is never used."""

    signals: Singles
    """(items + 1, columns)"""
    items: Int32s
    """(items + 1) The number of rows in use, and then the item of each."""
    rows: Indexes
    """(items) The row of each item, or 0."""
    heap: Int64s
    """(places) Zeros between votes."""


@lean_step
def row_of(sheet: Sheet, item: int) -> Any:
    row = sheet.rows[np.uint32(item)]
    if not row:
        sheet.items[0] += 1
        row = sheet.rows[np.uint32(item)] = np.uint32(sheet.items[0])
        sheet.items[row] = item
        for column in range(COLUMNS):
            sheet.signals[row, column] = 0
    return row


@lean_step
def note_habits(histories: Histories, first: int, stop: int, now: int, recent: int, sheet: Sheet) -> None:
    """Goes back in time, so the sheet begins with the latest items."""
    slowly = decayed = quickly = 1.0
    for basket in range(stop - 1, first - 1, -1):
        back, age = stop - basket, (now - histories.times[basket]) / recent
        items = histories.items[histories.item_starts[basket] : histories.item_starts[basket + 1]]
        in_time, share = np.exp(-age / 2), slowly / len(items)
        for item in items:
            signals = sheet.signals[row_of(sheet, item)]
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
def note_neighbours(knowledge: Knowledge, had: int, sheet: Sheet) -> None:
    for row in range(1, had + 1):
        if sheet.signals[row, BASKETS_SINCE_LAST] == 1:
            _spread(knowledge.followers, row, np.float32(1), FOLLOWS, sheet)
        _spread(knowledge.companions, row, np.float32(1), COMPANY, sheet)
        _spread(knowledge.basket_mates, row, sheet.signals[row, DECAYED], MATES, sheet)


@lean_step
def _spread(neighbours: Neighbours, row: int, weight: np.float32, column: int, sheet: Sheet) -> None:
    """Add to the neighbours' column. Two of the columns also keep the strongest link, and where it is from."""
    if row > neighbours.latest:
        return
    item = sheet.items[row]
    others, strengths = neighbours.items[item], neighbours.strengths[item]
    for place in range(len(others)):
        strength = strengths[place]
        if not strength:
            break
        signals = sheet.signals[row_of(sheet, others[place])]
        signals[column] += weight * strength
        if column != COMPANY:
            best, source = (LEADER_CHANCE, LEADER) if column == FOLLOWS else (MATE_COSINE, MATE)
            signals[source] = np.float32(item) if strength > signals[best] else signals[source]
            signals[best] = max(signals[best], strength)


@lean_step
def note_clues(rows: Int32s, times: Int64s, now: int, describer: Describer, sheet: Sheet) -> None:
    clues, evidence = describer.clues, describer.evidence
    for row in range(len(rows)):
        node, end = rows[row, NODE], rows[row, LAST_END]
        back, age = len(times) - end, (now - times[end]) / describer.knowledge.recent
        for clue in range(clues.starts[node], clues.starts[node + 1]):
            confidence, immediacy = evidence.confidence[clue], evidence.immediacy[clue]
            if not confidence:
                continue
            signals = sheet.signals[row_of(sheet, clues.items[clue])]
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

"""The null model: worlds in which order means nothing.

Items swap between a customer's own baskets, so visit dates, basket sizes and taste stay as they are. A swap is
accepted by Metropolis's rule on the calendar's weights, so each item keeps its seasons.

The real history is shuffled once into a hub, and every other world is shuffled from the hub (Besag and
Clifford's parallel method). If order means nothing, the real world is then just one among them, however
short the shuffles are. Too short a shuffle costs power, never validity.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.findings.batches import Cohort
from seqmine.kernels.arrays import Bytes, Int32s, Words
from seqmine.kernels.compiling import lean_step
from seqmine.kernels.random import INCREMENT, mix

_HALF = np.uint64(32)


class Calendar(NamedTuple):
    """How readily each item sells in each slot of time, such as a week."""

    origin: int
    width: int
    """Time t lies in slot `(t - origin) // width`."""
    rows: Int32s
    """(items) Frequent items have a row of `weights` each, the most bought first; the rest share the last."""
    slots: int
    weights: NDArray[np.float32]
    """(rows * slots)"""


class Deck(NamedTuple):
    """Room to shuffle one customer at a time.

    A card is an item and a place is a basket. Their sum holds two indexes: that of the item's weight in the
    basket's slot, and that of the cell for the item's row and the basket. See `weight_of` and `cell_of`.
    """

    rows: Int32s
    """(item codes) The customer's own numbering of their items; -1 for the rest."""
    items: Int32s
    """(rows) The code of each."""
    places: Words
    """(purchases) These stay, and the cards move."""
    cards: Words
    hub: Words
    """(purchases) The card at each place, in the current world and in the hub."""
    held: Bytes
    """(cells) During a shuffle, whether the basket has the item. Otherwise zero."""


class Hand(NamedTuple):
    """The customer who is in the deck."""

    purchases: int
    rows: int
    seed: Any


def deck_for(cohort: Cohort, calendar: Calendar) -> Deck:
    places, cards, hub = np.empty((3, cohort.most.purchases), np.uint64)
    rows, items = np.full(len(calendar.rows), -1, np.int32), np.empty(len(places) + 1, np.int32)
    return Deck(rows, items, places, cards, hub, np.zeros(cohort.most.cells, np.uint8))


@lean_step
def enter(deck: Deck, item: Any, rows: int, wanted: bool) -> int:
    """Give a wanted item the next row, unless it has one. Returns how many rows there then are."""
    row = deck.rows[np.uint32(item)]
    new = (row < 0) & wanted
    deck.rows[np.uint32(item)], deck.items[np.uint64(rows)] = row + new * (rows + 1), item
    return int(rows + new)


@lean_step
def put_away(deck: Deck, rows: int) -> None:
    for item in deck.items[:rows]:
        deck.rows[np.uint32(item)] = -1


@lean_step
def deal(deck: Deck, cohort: Cohort, customer: int, calendar: Calendar, rows: int, seed: int) -> Hand:
    """Lay out the real history, of whose items `rows` are entered already."""
    first, stop = cohort.basket_starts[customer], cohort.basket_starts[customer + 1]
    start, slots = cohort.item_starts[first], calendar.slots
    for basket in range(first, stop):
        place = (cohort.times[basket] - calendar.origin) // calendar.width << 32 | basket - first
        for entry in range(cohort.item_starts[basket], cohort.item_starts[basket + 1]):
            item, purchase = np.uint32(cohort.items[np.uint64(entry)]), np.uint64(entry - start)
            rows = enter(deck, item, rows, True)
            deck.places[purchase] = place
            deck.cards[purchase] = calendar.rows[item] * slots << 32 | deck.rows[item] * (stop - first)
    return Hand(cohort.item_starts[stop] - start, rows, mix(lot_of(cohort, customer) + np.uint64(seed)))


@lean_step
def draw_world(deck: Deck, hand: Hand, world: int, worlds: int, calendar: Calendar) -> None:
    """Lay out the next world, from 1 up. It is the same in whichever shard or thread."""
    # A swap for each purchase, and a few more where data is small.
    swaps = hand.purchases + max(8, worlds // 2)
    for turn in range(world - (world == 1), world + 1):
        source, cards = (deck.hub, deck.cards) if turn else (deck.cards, deck.hub)
        _shuffle(deck, source, cards[: hand.purchases], calendar, swaps, mix(hand.seed + np.uint64(turn)))


@lean_step
def _shuffle(deck: Deck, source: Words, cards: Words, calendar: Calendar, swaps: int, state: Any) -> None:
    """Every step is reversible."""
    places, held, size, weights = deck.places, deck.held, np.uint64(len(cards)), calendar.weights
    for purchase in range(size):
        cards[purchase] = source[purchase]
        held[cell_of(source[purchase], places[purchase])] = 1
    for _ in range(swaps):
        state += INCREMENT
        # 24 bits choose each purchase, and 16 decide.
        choice, bits = mix(state), np.uint64(24)
        one, other = (choice >> np.uint64(40)) * size >> bits, (choice & np.uint64(0xFFFFFF)) * size >> bits
        chance = (np.float32(np.uint16(choice >> bits)) + np.float32(0.5)) * np.float32(2.0**-16)
        card, partner, here, there = cards[one], cards[other], places[one], places[other]
        before = weights[weight_of(card, here)] * weights[weight_of(partner, there)]
        after = weights[weight_of(card, there)] * weights[weight_of(partner, here)]
        has_card, has_partner = held[cell_of(card, there)], held[cell_of(partner, here)]
        # Acceptance is too unpredictable for a branch, so a refused swap writes what was there.
        accepted = np.uint8((chance * before < after) & (has_card | has_partner == 0))
        held[cell_of(card, here)] = held[cell_of(partner, there)] = accepted ^ 1
        held[cell_of(card, there)], held[cell_of(partner, here)] = has_card | accepted, has_partner | accepted
        move = (card ^ partner) & -np.uint64(accepted)
        cards[one], cards[other] = card ^ move, partner ^ move
    for purchase in range(size):
        held[cell_of(cards[purchase], places[purchase])] = 0


@lean_step
def weight_of(card: Any, place: Any) -> Any:
    return (card + place) >> _HALF


@lean_step
def cell_of(card: Any, place: Any) -> Any:
    return np.uint32(card + place)


@lean_step
def lot_of(cohort: Cohort, customer: int) -> Any:
    """A customer's own random word."""
    return mix(np.uint64(cohort.first_customer + customer + 1))

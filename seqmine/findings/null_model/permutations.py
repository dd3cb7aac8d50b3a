"""The null model: permutations of a customer's purchases, under which order means nothing.

Items swap between a customer's own baskets, so visit dates, basket sizes and taste stay as they are. A swap is
accepted by Metropolis's rule on the seasonal weights, so each item keeps its seasons.

Permutation 0 is the observed history. It is shuffled once into a hub, and every other permutation is shuffled
from the hub (Besag and Clifford's parallel method). If order means nothing, the observed history is then
exchangeable with the others, however short the shuffles are. Too short a shuffle costs power, never validity.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from seqmine.findings.batches import CustomerBatch, customer_hash
from seqmine.kernels.arrays import Bytes, Int32s, Words
from seqmine.kernels.compiling import lean_step
from seqmine.kernels.random import INCREMENT, mix

_HALF = np.uint64(32)


class SeasonalWeights(NamedTuple):
    """How readily each item sells in each slot of time, such as a week."""

    origin: int
    width: int
    """Time t lies in slot `(t - origin) // width`."""
    rows: Int32s
    """(items) Frequent items have a row of `weights` each, the most bought first; the rest share the last."""
    slots: int
    weights: NDArray[np.float32]
    """(rows * slots)"""


class ShuffleBuffers(NamedTuple):
    """For shuffling one customer at a time.

    A purchase is an item's key and a basket's key. Their sum holds two indexes: that of the item's weight in the
    basket's slot, and that of the cell for the item's row and the basket. See `weight_index` and `cell_index`.
    """

    rows: Int32s
    """(item codes) The customer's own numbering of their items; -1 for the rest."""
    items: Int32s
    """(rows) The code of each."""
    basket_keys: Words
    """(purchases) These stay, and the items move."""
    item_keys: Words
    hub: Words
    """(purchases) The item of each purchase, in the current permutation and in the hub."""
    held: Bytes
    """(cells) During a shuffle, whether the basket has the item. Otherwise zero."""


class LoadedHistory(NamedTuple):
    """The customer who is in the buffers."""

    purchases: int
    rows: int
    seed: Any


def shuffle_buffers(batch: CustomerBatch, seasons: SeasonalWeights) -> ShuffleBuffers:
    basket_keys, item_keys, hub = np.empty((3, batch.largest.purchases), np.uint64)
    return ShuffleBuffers(
        rows=np.full(len(seasons.rows), -1, np.int32),
        items=np.empty(len(hub) + 1, np.int32),
        basket_keys=basket_keys,
        item_keys=item_keys,
        hub=hub,
        held=np.zeros(batch.largest.cells, np.uint8),
    )


@lean_step
def assign_row(buffers: ShuffleBuffers, item: Any, rows: int, wanted: bool) -> int:
    """Give a wanted item the next row, unless it has one. Returns how many rows there then are."""
    row = buffers.rows[np.uint32(item)]
    new = (row < 0) & wanted
    buffers.rows[np.uint32(item)], buffers.items[np.uint64(rows)] = row + new * (rows + 1), item
    return int(rows + new)


@lean_step
def clear_rows(buffers: ShuffleBuffers, rows: int) -> None:
    for item in buffers.items[:rows]:
        buffers.rows[np.uint32(item)] = -1


@lean_step
def load_history(
    buffers: ShuffleBuffers,
    batch: CustomerBatch,
    customer: int,
    seasons: SeasonalWeights,
    rows: int,
    seed: int,
) -> LoadedHistory:
    """Put the observed history in the buffers. `rows` of its items have been assigned a row already."""
    first, stop = batch.basket_starts[customer], batch.basket_starts[customer + 1]
    start, slots = batch.item_starts[first], seasons.slots
    for basket in range(first, stop):
        basket_key = (batch.times[basket] - seasons.origin) // seasons.width << 32 | basket - first
        for entry in range(batch.item_starts[basket], batch.item_starts[basket + 1]):
            item, purchase = np.uint32(batch.items[np.uint64(entry)]), np.uint64(entry - start)
            rows = assign_row(buffers, item, rows, True)
            buffers.basket_keys[purchase] = basket_key
            buffers.item_keys[purchase] = seasons.rows[item] * slots << 32 | buffers.rows[item] * (
                stop - first
            )
    return LoadedHistory(
        batch.item_starts[stop] - start, rows, mix(customer_hash(batch, customer) + np.uint64(seed))
    )


@lean_step
def draw_permutation(
    buffers: ShuffleBuffers,
    history: LoadedHistory,
    permutation: int,
    permutations: int,
    seasons: SeasonalWeights,
) -> None:
    """Put the next permutation, from 1 up, in the buffers. It is the same in whichever shard or thread."""
    # A swap for each purchase, and a few more where data is small.
    swaps = history.purchases + max(8, permutations // 2)
    for turn in range(permutation - (permutation == 1), permutation + 1):
        source, item_keys = (buffers.hub, buffers.item_keys) if turn else (buffers.item_keys, buffers.hub)
        _shuffle(
            buffers,
            source,
            item_keys[: history.purchases],
            seasons,
            swaps,
            mix(history.seed + np.uint64(turn)),
        )


@lean_step
def _shuffle(
    buffers: ShuffleBuffers, source: Words, item_keys: Words, seasons: SeasonalWeights, swaps: int, state: Any
) -> None:
    """Copy `source` to `item_keys`, and propose that many swaps. The chain is reversible."""
    basket_keys, held, size, weights = (
        buffers.basket_keys,
        buffers.held,
        np.uint64(len(item_keys)),
        seasons.weights,
    )
    for purchase in range(size):
        item_keys[purchase] = source[purchase]
        held[cell_index(source[purchase], basket_keys[purchase])] = 1
    for _ in range(swaps):
        state += INCREMENT
        # 24 bits choose each purchase, and 16 decide.
        choice, bits = mix(state), np.uint64(24)
        one, other = (choice >> np.uint64(40)) * size >> bits, (choice & np.uint64(0xFFFFFF)) * size >> bits
        chance = (np.float32(np.uint16(choice >> bits)) + np.float32(0.5)) * np.float32(2.0**-16)
        item, other_item, here, there = item_keys[one], item_keys[other], basket_keys[one], basket_keys[other]
        before = weights[weight_index(item, here)] * weights[weight_index(other_item, there)]
        after = weights[weight_index(item, there)] * weights[weight_index(other_item, here)]
        has_item, has_other = held[cell_index(item, there)], held[cell_index(other_item, here)]
        # Acceptance is too unpredictable for a branch, so a refused swap writes what was there.
        accepted = np.uint8((chance * before < after) & (has_item | has_other == 0))
        held[cell_index(item, here)] = held[cell_index(other_item, there)] = accepted ^ 1
        held[cell_index(item, there)], held[cell_index(other_item, here)] = (
            has_item | accepted,
            has_other | accepted,
        )
        move = (item ^ other_item) & -np.uint64(accepted)
        item_keys[one], item_keys[other] = item ^ move, other_item ^ move
    for purchase in range(size):
        held[cell_index(item_keys[purchase], basket_keys[purchase])] = 0


@lean_step
def weight_index(item: Any, basket_key: Any) -> Any:
    return (item + basket_key) >> _HALF


@lean_step
def cell_index(item: Any, basket_key: Any) -> Any:
    return np.uint32(item + basket_key)

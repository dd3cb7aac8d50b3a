"""The steps after which a case of a process is finished, and so waits for nothing."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, Floats, groups_of
from seqmine.matching.written_patterns import baskets_with
from seqmine.sequences.model import FEWEST_SHOWN, Sequences, Shard
from seqmine.sequences.notation import PatternStep
from seqmine.sequences.sharding import sum_shards
from seqmine.text.nouns import nouns_of

_USUALLY = 0.5
_SELDOM = 0.1


def find_last_steps(sequences: Sequences, awaited: Sequence[PatternStep], workers: Workers) -> Bools:
    """(awaited, items) Whether a case that has reached the item no longer waits for the step.

    Histories usually end at such an item: its `drop_off` in `seqmine paths` is over a half. Cases also stall, and
    branches run side by side, so the awaited step must seldom come after it. A shop's customers never finish.
    """
    if not nouns_of(sequences).has_cases:
        return np.zeros((len(awaited), len(sequences.items)), np.bool_)
    times, ends, followed = sum_shards(partial(_tally, awaited, len(sequences.items)), sequences, workers)
    return np.asarray((ends >= FEWEST_SHOWN) & (ends > _USUALLY * times) & (followed < _SELDOM * times))


def _tally(
    awaited: Sequence[PatternStep], items: int, shard: Shard, _: Resources
) -> tuple[Floats, Floats, Floats]:
    """Each item's baskets; those that end a history; and (awaited, items) those that the step comes after."""
    histories = shard.histories
    baskets = groups_of(histories.item_starts)
    owners = groups_of(histories.basket_starts)[baskets]

    def count(entries: Bools | bool) -> Floats:
        return np.asarray(
            np.bincount(histories.items, histories.weights[owners] * entries, items), np.float64
        )

    followed = np.zeros((len(awaited), items))
    for row, step in zip(followed, awaited, strict=True):
        places = np.arange(len(histories.times)) * baskets_with(histories, step)
        row[:] = count(baskets < np.maximum.reduceat(places, histories.basket_starts[:-1])[owners])
    return count(True), count(baskets + 1 == histories.basket_starts[owners + 1]), followed

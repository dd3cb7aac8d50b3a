"""Each item's closest items: those that follow it, and those that its customers also have."""

from typing import NamedTuple

import numpy as np

from seqmine.arrays import Array, Floats, Int32s, Int64s, groups_of, starts_of, take_groups
from seqmine.compiled import lean_kernel, lean_step
from seqmine.prediction.moments import item_keys
from seqmine.prediction.tree import transpose
from seqmine.resources import Resources
from seqmine.sequences.model import Histories

_NEIGHBOURS = 50
LATEST_ITEMS = 200
"""Pairs grow with the square of a group, so a customer or basket gives at most this many items."""


class Neighbours(NamedTuple):
    items: Int32s
    """(items, neighbours) Closest first."""
    strengths: Floats
    """(items, neighbours) Zero where an item has fewer neighbours."""


class _Groups(NamedTuple):
    starts: Int64s
    members: Int32s


def followers(histories: Histories, items: int, resources: Resources) -> Neighbours:
    """A first-order Markov chain: the chance of each item in the basket after one with this item."""
    owners = groups_of(histories.basket_starts)
    before = np.flatnonzero(owners[:-1] == owners[1:])
    weights = histories.weights[owners[before]].astype(np.float64)
    sources, targets = _baskets(histories, before), _baskets(histories, before + 1)
    totals = np.bincount(sources.members, weights[groups_of(sources.starts)], items)
    found = _closest(sources, targets, weights, np.ones(items), resources, itself=True)
    return Neighbours(found.items, found.strengths / np.maximum(totals, 1)[:, None])


def companions(histories: Histories, items: int, resources: Resources) -> Neighbours:
    """Order-free co-purchase: the cosine between two items' sets of customers."""
    keys = item_keys(histories)
    entries = np.sort(len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1])
    starts = starts_of(np.bincount(keys[entries] >> 32, minlength=len(histories.weights)))
    return _cosines(_capped(starts, histories.items[entries]), histories.weights, items, resources)


def basket_mates(histories: Histories, items: int, resources: Resources) -> Neighbours:
    """The cosine between two items' sets of baskets."""
    weights = histories.weights[groups_of(histories.basket_starts)]
    return _cosines(_capped(histories.item_starts, histories.items), weights, items, resources)


def _cosines(groups: _Groups, weights: Array, items: int, resources: Resources) -> Neighbours:
    # The 5 keeps items seen once or twice from looking like everything's twin.
    scales: Array = (np.bincount(groups.members, weights[groups_of(groups.starts)], items) + 5) ** -0.5
    found = _closest(groups, groups, weights.astype(np.float64), scales, resources, itself=False)
    return Neighbours(found.items, found.strengths * scales[:, None])


def _baskets(histories: Histories, baskets: Array) -> _Groups:
    starts, entries = take_groups(histories.item_starts, baskets)
    return _capped(starts, histories.items[entries])


def _capped(starts: Int64s, members: Int32s) -> _Groups:
    kept = starts[1:][groups_of(starts)] - np.arange(len(members)) <= LATEST_ITEMS
    return _Groups(starts_of(np.minimum(np.diff(starts), LATEST_ITEMS)), members[kept])


def _closest(
    sources: _Groups, targets: _Groups, weights: Floats, scales: Floats, resources: Resources, *, itself: bool
) -> Neighbours:
    """For each source item, the targets with the most weight of groups in common, times their scale."""
    items = len(scales)
    holders = _Groups(*transpose(groups_of(sources.starts), sources.members, items))
    width = min(_NEIGHBOURS, items)
    found = Neighbours(np.zeros((items, width), np.int32), np.zeros((items, width)))

    def fill(start: int, stop: int) -> None:
        scratch = np.zeros(items), np.empty(items + 1, np.int32)
        _fill_closest(holders, targets, weights, scales, itself, start, stop, scratch, found)

    resources.map_ranges(fill, items, grain=256)
    return found


@lean_kernel
def _fill_closest(
    holders: _Groups,
    targets: _Groups,
    weights: Floats,
    scales: Floats,
    itself: bool,
    start: int,
    stop: int,
    scratch: tuple[Floats, Int32s],
    found: Neighbours,
) -> None:
    totals, touched = scratch
    for item in range(start, stop):
        count = 0
        for index in range(holders.starts[item], holders.starts[item + 1]):
            group = holders.members[index]
            for entry in range(targets.starts[group], targets.starts[group + 1]):
                other = touched[count] = targets.members[entry]
                count += totals[other] == 0
                totals[other] += weights[group]
        closest, strengths = found.items[item], found.strengths[item]
        for index in range(count):
            other = touched[index]
            if itself or other != item:
                keep_best(closest, strengths, other, totals[other] * scales[other])
            totals[other] = 0


@lean_step
def keep_best(items: Int32s, scores: Floats, item: int, score: float) -> None:
    """Put the item among the best so far, if it belongs. Scores start at zero; a lower code wins a tie."""
    place = len(items)
    while place and (score > scores[place - 1] or (score == scores[place - 1] and item < items[place - 1])):
        place -= 1
        if place + 1 < len(items):
            items[place + 1], scores[place + 1] = items[place], scores[place]
    if place < len(items):
        items[place], scores[place] = item, score

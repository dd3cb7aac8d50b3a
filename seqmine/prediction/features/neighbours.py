"""Each item's closest items: those that follow it, and those that share its baskets or its customers."""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import (
    Array,
    Float32s,
    Floats,
    Indexes,
    Int32s,
    Int64s,
    groups_of,
    spans,
    starts_of,
    transpose,
)
from seqmine.kernels.bits import prefetch
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features.top_k import TIE_BREAK, key_of, move_best_first
from seqmine.sequences.model import Histories

_AHEAD = 8
"""A group is fetched from memory this many groups before it is read."""


class NeighbourLimits(NamedTuple):
    neighbours: int
    """How many each item keeps."""
    latest: int
    """Pairs grow with the square of a group, so a customer or basket gives at most this many items."""


class Neighbours(NamedTuple):
    items: Int32s
    """(items, neighbours) Closest first."""
    strengths: Float32s
    """(items, neighbours) Zero where an item has fewer neighbours."""
    latest: int
    """As in `NeighbourLimits`."""


class _ItemGroups(NamedTuple):
    starts: Int64s
    members: Indexes


class _Targets(NamedTuple):
    groups: _ItemGroups
    weights: Floats
    """(groups)"""
    scales: Floats
    """(items)"""
    itself: bool
    """Whether an item can be its own neighbour."""


def transitions(
    histories: Histories, items: int, limits: NeighbourLimits, resources: Resources
) -> Neighbours:
    """A first-order Markov chain: the chance of each item in the basket after one with this item."""
    owners = groups_of(histories.basket_starts)
    # A basket that nothing follows is an empty source.
    followed = np.append(owners[:-1] == owners[1:], False)[: len(owners)]
    baskets = _capped(histories.item_starts, histories.items, limits.latest)
    sizes = np.diff(baskets.starts)
    sources = _ItemGroups(starts_of(sizes * followed), baskets.members[np.repeat(followed, sizes)])
    weights = histories.weights[owners].astype(np.float64)
    targets = _Targets(baskets._replace(starts=baskets.starts[1:]), weights, np.ones(items), itself=True)
    return _closest(sources, targets, 1 / np.maximum(_totals(sources, weights, items), 1), limits, resources)


def customer_cosines(
    histories: Histories, items: int, limits: NeighbourLimits, resources: Resources
) -> Neighbours:
    """Order-free co-purchase: the cosine between two items' sets of customers."""
    latest = _ItemGroups(
        np.zeros(len(histories.weights) + 1, np.int64), np.empty(len(histories.items), np.uint32)
    )
    _list_latest_items(histories, limits.latest, np.full(items, -1, np.int32), latest)
    groups = latest._replace(members=latest.members[: latest.starts[-1]])
    return _cosines(groups, histories.weights, items, limits, resources)


@lean_kernel
def _list_latest_items(histories: Histories, most: int, last_buyers: Int32s, latest: _ItemGroups) -> None:
    """Each customer's `most` latest different items."""
    filled = 0
    for customer in range(len(histories.weights)):
        first, full = histories.item_starts[histories.basket_starts[customer]], filled + most
        entry = histories.item_starts[histories.basket_starts[customer + 1]]
        while entry > first and filled < full:
            entry -= 1
            item = latest.members[filled] = histories.items[entry]
            filled += last_buyers[item] != customer
            last_buyers[item] = customer
        latest.starts[customer + 1] = filled


def basket_cosines(
    histories: Histories, items: int, limits: NeighbourLimits, resources: Resources
) -> Neighbours:
    """The cosine between two items' sets of baskets."""
    groups = _capped(histories.item_starts, histories.items, limits.latest)
    return _cosines(groups, histories.weights[groups_of(histories.basket_starts)], items, limits, resources)


def _cosines(
    groups: _ItemGroups, weights: Array, items: int, limits: NeighbourLimits, resources: Resources
) -> Neighbours:
    # The 5 keeps items seen once or twice from having high cosines.
    scales = (_totals(groups, weights, items) + 5) ** -0.5
    targets = _Targets(groups, weights.astype(np.float64), scales, itself=False)
    return _closest(groups, targets, scales, limits, resources)


def _totals(groups: _ItemGroups, weights: Array, items: int) -> Array:
    return np.bincount(groups.members, np.repeat(weights, np.diff(groups.starts)), items)


def _capped(starts: Int64s, members: Int32s, most: int) -> _ItemGroups:
    """The last `most` members of each group."""
    if np.diff(starts).max(initial=0) <= most:
        return _ItemGroups(starts, members.view(np.uint32))
    kept, entries = spans(np.maximum(starts[:-1], starts[1:] - most), starts[1:])
    return _ItemGroups(kept, members[entries].view(np.uint32))


def _closest(
    sources: _ItemGroups, targets: _Targets, scales: Floats, limits: NeighbourLimits, resources: Resources
) -> Neighbours:
    """For each source item, the targets with the most weight of groups in common, times both their scales."""
    items = len(scales)
    holders = _ItemGroups(*transpose(groups_of(sources.starts).view(np.uint32), sources.members, items))
    keys = np.zeros((items, min(limits.neighbours, items)), np.int64)

    def fill(start: int, stop: int) -> None:
        scratch = np.zeros(items), np.empty(items + 1, np.int64)
        _fill_closest(holders, targets, start, scratch, keys[start:stop])

    resources.map_ranges(fill, items, grain=256)
    keys.sort()
    closest = keys[:, ::-1]
    strengths = (closest >> 32).astype(np.int32).view(np.float32) * scales.astype(np.float32)[:, None]
    return Neighbours(items=(~closest).astype(np.int32), strengths=strengths, latest=limits.latest)


@lean_kernel
def _fill_closest(
    holders: _ItemGroups, targets: _Targets, first: int, scratch: tuple[Floats, Int64s], closest: Int64s
) -> None:
    """Fill in the keys of the closest targets of each item from `first` on. A lower code wins a tie."""
    (starts, members), (totals, touched) = targets.groups, scratch
    for item in range(first, first + len(closest)):
        count = kept = np.uint64(0)
        groups = holders.members[holders.starts[item] : holders.starts[item + 1]]
        for place in range(len(groups)):
            prefetch(members, starts[groups[min(place + _AHEAD, len(groups) - 1)]])
            group = np.uint64(groups[place])
            weight = targets.weights[group]
            for entry in range(np.uint64(starts[group]), np.uint64(starts[group + np.uint64(1)])):
                other = touched[count] = members[entry]
                count += np.uint64(totals[other] == 0)
                totals[other] += weight
        for place in range(count):
            other = np.uint32(touched[place])
            touched[kept] = key_of(totals[other] * targets.scales[other], TIE_BREAK - other)
            kept += np.uint64(targets.itself | (other != item))
            totals[other] = 0
        move_best_first(touched[:kept], closest.shape[1])
        for place in range(min(np.int64(kept), closest.shape[1])):
            closest[item - first, place] = touched[place]

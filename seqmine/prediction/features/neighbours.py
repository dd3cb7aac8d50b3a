"""Each item's closest items: those that follow it, and those that share its baskets or its customers."""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Float32s, Floats, Int32s, Int64s, groups_of, starts_of, transpose
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features.top_k import TIE_BREAK, keep_best
from seqmine.prediction.points import item_keys, spans
from seqmine.sequences.model import Histories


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
    members: Int32s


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
    keys = item_keys(histories)
    entries = np.sort(len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1])
    starts = starts_of(np.bincount(keys[entries] >> 32, minlength=len(histories.weights)))
    groups = _capped(starts, histories.items[entries], limits.latest)
    return _cosines(groups, histories.weights, items, limits, resources)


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
        return _ItemGroups(starts, members)
    kept, entries = spans(np.maximum(starts[:-1], starts[1:] - most), starts[1:])
    return _ItemGroups(kept, members[entries])


def _closest(
    sources: _ItemGroups, targets: _Targets, scales: Floats, limits: NeighbourLimits, resources: Resources
) -> Neighbours:
    """For each source item, the targets with the most weight of groups in common, times both their scales."""
    items = len(scales)
    holders = _ItemGroups(*transpose(groups_of(sources.starts), sources.members, items))
    heaps = np.zeros((items, min(limits.neighbours, items)), np.int64)

    def fill(start: int, stop: int) -> None:
        _fill_closest(
            holders, targets, start, (np.zeros(items), np.empty(items + 1, np.int32)), heaps[start:stop]
        )

    resources.map_ranges(fill, items, grain=256)
    heaps.sort()
    closest = heaps[:, ::-1]
    strengths = (closest >> 32).astype(np.int32).view(np.float32) * scales.astype(np.float32)[:, None]
    return Neighbours(items=(~closest).astype(np.int32), strengths=strengths, latest=limits.latest)


@lean_kernel
def _fill_closest(
    holders: _ItemGroups, targets: _Targets, first: int, scratch: tuple[Floats, Int32s], heaps: Int64s
) -> None:
    """Fill a heap for each item from `first` on. A lower code wins a tie."""
    (starts, members), (totals, touched) = targets.groups, scratch
    for item in range(first, first + len(heaps)):
        count = 0
        for group in holders.members[holders.starts[item] : holders.starts[item + 1]]:
            weight = targets.weights[group]
            for member in members[starts[group] : starts[group + 1]]:
                other = touched[np.uint64(count)] = np.uint32(member)
                count += totals[other] == 0
                totals[other] += weight
        heap = heaps[item - first]
        for member in touched[:count]:
            other = np.uint32(member)
            if targets.itself or other != item:
                keep_best(heap, totals[other] * targets.scales[other], TIE_BREAK - member)
            totals[other] = 0

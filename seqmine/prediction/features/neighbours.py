"""Each item's closest items: those that follow it, and those that share its baskets or its customers."""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Floats, Int32s, Int64s, groups_of, starts_of, transpose
from seqmine.kernels.compiling import lean_kernel
from seqmine.prediction.features.top_k import TIE_BREAK, keep_best
from seqmine.prediction.model.forest import Singles
from seqmine.prediction.moments import item_keys, spans
from seqmine.sequences.model import Histories


class Reach(NamedTuple):
    neighbours: int
    """How many each item keeps."""
    latest: int
    """Pairs grow with the square of a group, so a customer or basket gives at most this many items."""


class Neighbours(NamedTuple):
    items: Int32s
    """(items, neighbours) Closest first."""
    strengths: Singles
    """(items, neighbours) Zero where an item has fewer neighbours."""
    latest: int
    """As in `Reach`."""


class _Groups(NamedTuple):
    starts: Int64s
    members: Int32s


class _Targets(NamedTuple):
    groups: _Groups
    weights: Floats
    """(groups)"""
    scales: Floats
    """(items)"""
    itself: bool
    """Whether an item can be its own neighbour."""


def followers(histories: Histories, items: int, reach: Reach, resources: Resources) -> Neighbours:
    """A first-order Markov chain: the chance of each item in the basket after one with this item."""
    owners = groups_of(histories.basket_starts)
    # A basket that nothing follows is an empty source.
    followed = np.append(owners[:-1] == owners[1:], False)[: len(owners)]
    baskets = _capped(histories.item_starts, histories.items, reach.latest)
    sizes = np.diff(baskets.starts)
    sources = _Groups(starts_of(sizes * followed), baskets.members[np.repeat(followed, sizes)])
    weights = histories.weights[owners].astype(np.float64)
    targets = _Targets(baskets._replace(starts=baskets.starts[1:]), weights, np.ones(items), itself=True)
    return _closest(sources, targets, 1 / np.maximum(_totals(sources, weights, items), 1), reach, resources)


def companions(histories: Histories, items: int, reach: Reach, resources: Resources) -> Neighbours:
    """Order-free co-purchase: the cosine between two items' sets of customers."""
    keys = item_keys(histories)
    entries = np.sort(len(keys) - 1 - np.unique(keys[::-1], return_index=True)[1])
    starts = starts_of(np.bincount(keys[entries] >> 32, minlength=len(histories.weights)))
    groups = _capped(starts, histories.items[entries], reach.latest)
    return _cosines(groups, histories.weights, items, reach, resources)


def basket_mates(histories: Histories, items: int, reach: Reach, resources: Resources) -> Neighbours:
    """The cosine between two items' sets of baskets."""
    groups = _capped(histories.item_starts, histories.items, reach.latest)
    return _cosines(groups, histories.weights[groups_of(histories.basket_starts)], items, reach, resources)


def _cosines(groups: _Groups, weights: Array, items: int, reach: Reach, resources: Resources) -> Neighbours:
    # The 5 keeps items seen once or twice from looking like everything's twin.
    scales = (_totals(groups, weights, items) + 5) ** -0.5
    targets = _Targets(groups, weights.astype(np.float64), scales, itself=False)
    return _closest(groups, targets, scales, reach, resources)


def _totals(groups: _Groups, weights: Array, items: int) -> Array:
    return np.bincount(groups.members, np.repeat(weights, np.diff(groups.starts)), items)


def _capped(starts: Int64s, members: Int32s, most: int) -> _Groups:
    """The last `most` members of each group."""
    if np.diff(starts).max(initial=0) <= most:
        return _Groups(starts, members)
    kept, entries = spans(np.maximum(starts[:-1], starts[1:] - most), starts[1:])
    return _Groups(kept, members[entries])


def _closest(
    sources: _Groups, targets: _Targets, scales: Floats, reach: Reach, resources: Resources
) -> Neighbours:
    """For each source item, the targets with the most weight of groups in common, times both their scales."""
    items = len(scales)
    holders = _Groups(*transpose(groups_of(sources.starts), sources.members, items))
    heaps = np.zeros((items, min(reach.neighbours, items)), np.int64)

    def fill(start: int, stop: int) -> None:
        _fill_closest(
            holders, targets, start, (np.zeros(items), np.empty(items + 1, np.int32)), heaps[start:stop]
        )

    resources.map_ranges(fill, items, grain=256)
    heaps.sort()
    closest = heaps[:, ::-1]
    strengths = (closest >> 32).astype(np.int32).view(np.float32) * scales.astype(np.float32)[:, None]
    return Neighbours((~closest).astype(np.int32), strengths, reach.latest)


@lean_kernel
def _fill_closest(
    holders: _Groups, targets: _Targets, first: int, scratch: tuple[Floats, Int32s], heaps: Int64s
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

"""Dropping the litemsets, baskets and customers that can add to no further count."""

from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bools, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import Lists, Occurrences


class LiveLitemsets(NamedTuple):
    """What all the candidates of a level are made of."""

    live: Bools
    """The litemsets in any row of the level before. Those past its end are in none."""
    length: int
    within_baskets: bool
    """Whether a candidate is `length` singles in one basket, and not `length` baskets."""
    keep_empty: bool = False
    """Whether baskets with no live litemset stay, since skipped baskets are being counted."""

    def covers(self, other: "LiveLitemsets") -> bool:
        """Whether what is kept for these needs also serves the others."""
        return (
            self.length <= other.length
            and len(self.live) >= len(other.live)
            and bool((self.live[: len(other.live)] >= other.live).all())
        )


def live_share(shard: Occurrences, needs: LiveLitemsets) -> float:
    """Of the shard's entries, those that are of a live litemset."""
    holders = np.diff(shard.baskets.starts)[: len(needs.live)]
    return int(holders.sum(where=needs.live)) / max(len(shard.baskets.members), 1)


def prune_shard(shard: Occurrences, needs: LiveLitemsets) -> Occurrences:
    """A smaller shard in which every candidate has the same count. Litemsets keep their ids."""
    live = np.zeros(len(shard.baskets.starts) - 1, np.bool_)
    live[: len(needs.live)] = needs.live
    sizes = np.bincount(
        shard.baskets.members[np.repeat(live, np.diff(shard.baskets.starts))], minlength=len(shard.times)
    )
    useful = (sizes >= (needs.length if needs.within_baskets else 1)) | needs.keep_empty
    lengths = np.diff(starts_of(useful)[shard.basket_starts])
    customers = lengths >= (1 if needs.within_baskets else needs.length)
    baskets = useful & np.repeat(customers, np.diff(shard.basket_starts))
    singles = _filtered(shard.singles, baskets, np.where(live, np.arange(len(live)), -1))
    return Occurrences(
        basket_starts=starts_of(lengths[customers]),
        times=shard.times[baskets],
        weights=shard.weights[customers],
        singles=Lists(singles.starts[np.append(baskets, True)], singles.members),
        baskets=_filtered(shard.baskets, live, np.where(baskets, np.cumsum(baskets) - 1, -1)),
    )


def _filtered(lists: Lists, kept: Bools, numbers: Int64s) -> Lists:
    """The lists that are not kept become empty. Members are renumbered, and those numbered -1 go."""
    out = Lists(np.zeros_like(lists.starts), np.empty(len(lists.members) + 1, np.uint32))
    _filter_lists(lists, kept, numbers, out)
    return Lists(out.starts, out.members[: out.starts[-1]].copy())


@lean_kernel
def _filter_lists(lists: Lists, kept: Bools, numbers: Int64s, out: Lists) -> None:
    size = 0
    for group in range(len(kept)):
        if kept[group]:
            for member in lists.members[lists.starts[group] : lists.starts[group + 1]]:
                out.members[size] = numbers[member]
                size += numbers[member] >= 0
        out.starts[group + 1] = size

"""Stage 2: each basket becomes the litemsets that it contains."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from seqmine.execution.workers import Part, Workers
from seqmine.kernels.arrays import Bools, Indexes, Int32s, Int64s, starts_of
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import Lists, Occurrences
from seqmine.mining.litemsets import Litemsets, single_baskets
from seqmine.mining.query import Budget, Query
from seqmine.mining.sharded.rounds import ShardMaker, Transformed
from seqmine.sequences.model import Sequences

_GRAIN = 100_000


def transform(sequences: Sequences, litemsets: Litemsets, query: Query) -> Transformed:
    """Each shard is transformed when it is first counted or saved, by the process that does so."""
    singles = litemsets.singles or single_baskets(sequences, litemsets.single_items, query)
    make = partial(_transform_shard, singles.maker, replace(litemsets, singles=None), query)
    return replace(singles, maker=ShardMaker(make, query.gaps))


def _transform_shard(
    singles: ShardMaker, litemsets: Litemsets, query: Query, here: Workers, part: Part
) -> Occurrences:
    return _add_larger(singles.fetch(here, part).shard, litemsets, replace(query, workers=here))


def _add_larger(shard: Occurrences, litemsets: Litemsets, query: Query) -> Occurrences:
    """The baskets that hold a litemset are those that hold both its rarest subset and its one other item."""
    if len(litemsets) == litemsets.size_starts[1]:
        return shard
    by_item = np.argsort(litemsets.single_items)
    others = litemsets.items[litemsets.is_rarest_subset]
    other_singles = by_item[np.searchsorted(litemsets.single_items, others, sorter=by_item)]
    by_size = [shard.baskets]
    for size, (first, stop) in enumerate(pairwise(litemsets.size_starts[1:]), start=2):
        subsets = litemsets.rarest_subsets[first:stop] - np.int32(litemsets.size_starts[size - 2])
        budget = Budget(query, int(first), f"the transform, at {size} items", f"--max-items {size - 1}")
        by_size.append(_intersect(shard, by_size[-1], subsets, other_singles[first:stop], budget))
    budget.allow_bytes(sum(lists.members.nbytes for lists in by_size))
    lengths = np.concatenate([np.diff(lists.starts) for lists in by_size])
    return shard._replace(
        baskets=Lists(starts_of(lengths), np.concatenate([lists.members for lists in by_size]))
    )


def _intersect(shard: Occurrences, smaller: Lists, subsets: Int32s, singles: Int64s, budget: Budget) -> Lists:
    """Twice over: first for the lengths, so that memory is checked before it is taken."""
    order = np.argsort(singles, kind="stable")
    grain = max(1, len(order) * _GRAIN // max(int(np.diff(smaller.starts)[subsets].sum()), 1))

    def sweep(out: Lists) -> None:
        def part(start: int, stop: int) -> None:
            flags, kept = np.zeros(len(shard.times), np.bool_), np.empty(len(shard.times) + 1, np.uint32)
            _filter(shard.baskets, smaller, subsets, singles, order[start:stop], flags, kept, out)

        budget.query.resources.map_ranges(part, len(order), grain)

    lengths = np.zeros(len(order), np.int64)
    sweep(Lists(lengths, np.empty(0, np.uint32)))
    budget.allow_bytes(4 * int(lengths.sum()))
    larger = Lists(starts_of(lengths), np.empty(lengths.sum(), np.uint32))
    if len(larger.members):
        sweep(larger)
    return larger


@lean_kernel
def _filter(
    holders: Lists,
    smaller: Lists,
    subsets: Int32s,
    singles: Int64s,
    order: Int64s,
    flags: Bools,
    kept: Indexes,
    out: Lists,
) -> None:
    """Fill in `out.members` or, if that is empty, put each list's length in `out.starts`."""
    flagged, current = holders.members[:0], -1
    for litemset in order:
        if singles[litemset] != current:
            current = singles[litemset]
            for basket in flagged:
                flags[basket] = False
            flagged = holders.members[holders.starts[current] : holders.starts[current + 1]]
            for basket in flagged:
                flags[basket] = True
        size = np.uint64(0)
        for basket in smaller.members[
            smaller.starts[subsets[litemset]] : smaller.starts[subsets[litemset] + 1]
        ]:
            kept[size] = basket
            size += np.uint64(flags[basket])
        if len(out.members):
            members = out.members[out.starts[litemset] :]
            for at in range(size):
                members[at] = kept[at]
        else:
            out.starts[litemset] = size

"""Stage 1: the item sets that lie inside some basket of at least `min_count` customers."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Part, Workers, numbered
from seqmine.kernels.arrays import Array, Bools, Indexes, Int32s, Int64s, groups_of, starts_of
from seqmine.mining.counting.litemset_occurrences import Occurrences, count_items, keep_singles
from seqmine.mining.counting.litemset_sets import MISSING
from seqmine.mining.counting.support import Counted
from seqmine.mining.filter_pushdown import push_down_filters
from seqmine.mining.level import Level, row_bytes
from seqmine.mining.long_paths import is_exploding, may_search_depth_first
from seqmine.mining.pattern_trie import PatternTrie, Subpatterns
from seqmine.mining.query import Budget, Query
from seqmine.mining.sharded.rounds import ShardMaker, Transformed
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.sharding import shard_sources, split_sequences, sum_shards

_LARGE_ROWS, _PIECE_ROWS = 8_000_000, 1_500_000
"""On less data, adding up the pieces' counts costs about what the cache saves."""
_COUNT_PER_PART = 100
"""With less of the threshold to each part, the parts report too many rare candidates."""


class Supersets(NamedTuple):
    """For each litemset, those of which it is the rarest subset."""

    starts: Int64s
    members: Indexes
    seconds: Indexes
    """Each member's next rarest subset: the likeliest to rule it out."""


@dataclass(frozen=True)
class Litemsets:
    """Ids go by size, and then by falling count, which puts the most used in the fewest words."""

    counts: Int32s
    starts: Int64s
    items: Int32s
    """Litemset x has the item codes `items[starts[x]:starts[x + 1]]`, ascending."""
    subsets: Int32s
    """Beside each of those items, the litemset that lacks it: `MISSING`, for a single."""
    singles: Transformed | None = field(default=None, repr=False)
    """The baskets in which these were found: those still in memory spare `transform` making them again."""
    is_complete: bool = True
    """If not, the larger sets were exploding, and only the singles are here."""

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def sizes(self) -> Int64s:
        return np.diff(self.starts)

    @cached_property
    def size_starts(self) -> Int64s:
        """Litemsets of size s have the ids from `size_starts[s - 1]` up to `size_starts[s]`."""
        return np.searchsorted(self.sizes, np.arange(self.sizes.max(initial=1) + 1), side="right")

    @property
    def single_items(self) -> Int32s:
        return self.items[: self.size_starts[1]]

    @property
    def links(self) -> Subpatterns:
        return Subpatterns(self.starts, self.subsets)

    @cached_property
    def rarest_subsets(self) -> Int32s:
        return np.maximum.reduceat(self.subsets, self.starts[:-1])

    @cached_property
    def repeats(self) -> Bools:
        """Which have the same count as one of their subsets."""
        return np.asarray(
            (self.rarest_subsets != MISSING) & (self.counts[self.rarest_subsets] == self.counts)
        )

    @property
    def is_rarest_subset(self) -> Array:
        """Beside `subsets`."""
        return np.equal(self.subsets, np.repeat(self.rarest_subsets, self.sizes))

    @cached_property
    def supersets(self) -> Supersets:
        larger = slice(self.size_starts[1], None)
        members = np.argsort(self.rarest_subsets[larger], kind="stable") + larger.start
        others = np.where(self.is_rarest_subset, MISSING, self.subsets)
        return Supersets(
            starts=starts_of(np.bincount(self.rarest_subsets[larger], minlength=len(self))),
            members=members.astype(np.uint32),
            seconds=np.maximum.reduceat(others, self.starts[:-1])[members].astype(np.uint32),
        )

    def holding(self, items: Bools) -> Bools:
        """Which litemsets have any of the flagged items."""
        return np.bincount(groups_of(self.starts)[items[self.items]], minlength=len(self)) > 0


def count_customers(sequences: Sequences, query: Query) -> Int64s:
    """How many customers have each item that is to be mined; 0 for the rest."""
    activity.debug("Counting items")
    return sum_shards(partial(_count_items, query.filters), sequences, query.workers) * query.filters.mined


def _parts(sequences: Sequences, query: Query) -> tuple[Part, ...]:
    """Large data in memory is cut finer, so that each part's index fits the processor's cache."""
    rows, shards = sequences.ledger.accepted, len(sequences.parts)
    pieces = min(rows // _PIECE_ROWS, query.min_count // _COUNT_PER_PART) // shards
    in_memory = not query.workers.is_remote and all(isinstance(part, Shard) for part in sequences.parts)
    if rows > _LARGE_ROWS and pieces > 1 and in_memory:
        sequences = split_sequences(sequences, pieces)
    return numbered(shard_sources(sequences, query.workers))


def _count_items(filters: Filters, shard: Shard, resources: Resources) -> Int64s:
    return count_items(push_down_filters(shard.histories, filters), len(filters.mined), resources)


def single_baskets(sequences: Sequences, single_items: Int32s, query: Query) -> Transformed:
    """The baskets with only these items, renumbered in this order."""
    single_of = np.full(len(sequences.items), MISSING, np.int32)
    single_of[single_items] = np.arange(len(single_items))
    maker = ShardMaker(partial(_keep_singles, query.filters, single_of, query.counts_skips), None)
    parts = _parts(sequences, query)
    return Transformed(maker, parts, query.workers)


def _keep_singles(
    filters: Filters, single_of: Int32s, keep_empty: bool, here: Workers, part: Part
) -> Occurrences:
    histories = push_down_filters(part.source.load().histories, filters)
    return keep_singles(histories, single_of, keep_empty, here.resources)


def find_litemsets(
    sequences: Sequences, query: Query, counts: Int64s | None = None, *, may_stop: bool = False
) -> Litemsets:
    """Apriori, one size at a time. A set is a sequence of singles in one basket, rarest first.

    `counts` are those of `count_customers`, if already known. With `may_stop`, it gives up where
    a depth-first search would do better.
    """
    counts = count_customers(sequences, query) if counts is None else counts
    frequent = np.flatnonzero(counts >= query.min_count)
    single_items = frequent[np.argsort(-counts[frequent], kind="stable")].astype(np.int32)
    Budget(query, 0, "litemsets of 1 item").allow_patterns(len(single_items), 0)
    singles = single_baskets(sequences, single_items, query)
    levels = [Level.first(counts[single_items].astype(np.int32))]
    while len(levels[0]) > 1 and len(levels) < query.filters.max_items and singles.has_pairs:
        if may_stop and may_search_depth_first(sequences, query) and is_exploding(levels, query):
            return replace(_number(levels[:1], single_items, singles, query), is_complete=False)
        larger = _count_larger(singles, levels, query)
        if len(levels) == 1:
            larger = _without_ancestors(larger, single_items, sequences)
        if not len(larger.counts):
            break
        levels.append(levels[-1].extended(larger, query.resources))
    return _number(levels, single_items, singles, query)


def _count_larger(singles: Transformed, levels: list[Level], query: Query) -> Counted:
    size, level = len(levels) + 1, levels[-1]
    budget = Budget(query, sum(map(len, levels)), f"litemsets of {size} items", f"--max-items {size - 1}")
    return singles.count(
        level,
        level.join(level.lasts, contiguous=False),
        budget,
        lambda found: budget.allow_patterns(found, row_bytes(size)),
    )


def _without_ancestors(pairs: Counted, single_items: Int32s, sequences: Sequences) -> Counted:
    """Drop each pair of an item and a catalogue value that always accompanies it."""
    if not len(sequences.items.ancestors):
        return pairs
    return pairs.take(
        ~sequences.items.are_related(single_items[pairs.prefixes], single_items[pairs.litemsets])
    )


def _number(levels: list[Level], single_items: Int32s, singles: Transformed, query: Query) -> Litemsets:
    """Give the sets their ids."""
    count = len(single_items)
    subsets = np.full(count, MISSING, np.int32)
    counts, items, all_subsets = [levels[0].counts], [single_items], [subsets]
    if len(levels) > 1:
        trie = PatternTrie(levels)
        Budget(query, 0, "the litemsets' subsets").allow_bytes(
            32 * sum(level.sequences.size for level in levels)
        )
        links = islice(trie.links(Subpatterns(np.arange(count + 1), subsets), query.resources), 1, None)
        ids = np.arange(-1, len(trie.parents) - 1, dtype=np.int32)
        for level, first, (_, nodes) in zip(levels[1:], trie.level_starts[2:], links, strict=False):
            order = np.argsort(-level.counts, kind="stable")
            ids[first + order] = ids[first : first + len(level)].copy()
            codes = single_items[level.sequences[order]]
            by_code = np.argsort(codes, axis=1)
            counts.append(level.counts[order])
            items.append(np.take_along_axis(codes, by_code, axis=1).ravel())
            all_subsets.append(
                np.take_along_axis(ids[nodes].reshape(codes.shape)[order], by_code, axis=1).ravel()
            )
    sizes = np.repeat(np.arange(1, len(levels) + 1), [len(level) for level in levels])
    return Litemsets(
        counts=np.concatenate(counts),
        starts=starts_of(sizes),
        items=np.concatenate(items),
        subsets=np.concatenate(all_subsets),
        singles=singles,
    )

"""Counting over all customers. Counts add up across shards, so each is counted alone, here or on a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple
from uuid import UUID, uuid4

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Part, Workers
from seqmine.kernels.arrays import Int64s
from seqmine.mining.counting.counter import ShardCounter, concatenate
from seqmine.mining.counting.litemset_occurrences import Occurrences
from seqmine.mining.counting.litemset_sets import pack
from seqmine.mining.counting.support import CandidateSets, Counted
from seqmine.mining.level import Level
from seqmine.mining.query import Budget
from seqmine.mining.sharded.partial_counts import PartialCounts, slack_for
from seqmine.mining.sharded.pruning import LiveLitemsets, live_share, prune_shard
from seqmine.mining.sharded.shard_cache import CachedShard, ShardCache
from seqmine.sequences.model import GapTicks

_WORTH_PRUNING = 0.7
"""When memory is short, a shard is pruned once less than this share of it is live."""
_SAMPLE = 2000
_ENTRIES_PER_PREFIX = 30
"""Counting any prefix costs about as much as this many entries."""
_MEMORY_PER_ROW = 400
_FEWEST_ROWS, _MOST_ROWS = 1 << 16, 1 << 24
"""Bounds on the partial counts that are held at a time."""


@dataclass(frozen=True)
class ShardMaker:
    """How to get a shard's baskets as litemsets. One that doesn't stay in memory is simply made again."""

    make: Callable[[Workers, Part], Occurrences]
    gaps: GapTicks | None
    """None while litemsets are sought, when items are counted within baskets."""
    key: UUID = field(default_factory=uuid4)

    def fetch(self, here: Workers, part: Part, needs: LiveLitemsets | None = None) -> CachedShard:
        """From the cache, if it is there."""
        return here.cache(ShardCache).take(part.number, self.key, needs) or CachedShard(
            self.key, self.make(here, part)
        )


class _Round(NamedTuple):
    """What each shard is asked."""

    candidates: CandidateSets
    floor: int
    entries: Int64s
    needs: LiveLitemsets | None


class _TooManyRowsError(Exception):
    """The partial counts don't fit, and must be taken for fewer prefixes at a time."""


@dataclass(frozen=True)
class Transformed:
    """Every customer's baskets as litemsets."""

    maker: ShardMaker
    parts: tuple[Part, ...]
    workers: Workers

    @cached_property
    def has_pairs(self) -> bool:
        """False where a single shard has no basket of two items, as in most event logs."""
        return len(self.parts) > 1 or any(self.workers.map(partial(_has_pairs, self.maker), self.parts))

    @property
    def is_one_shard(self) -> bool:
        """Whether all is one shard in this process, so that a round costs nothing but its counting."""
        return len(self.parts) == 1 and not self.workers.is_remote

    def count(
        self, level: Level, candidates: CandidateSets, budget: Budget, allow: Callable[[int], None]
    ) -> Counted:
        """The frequent candidates, whose prefixes are the level's rows. `allow` hears how many are found."""
        budget.announce()
        min_count = budget.query.min_count
        if self.is_one_shard:
            asked = _Round(candidates, min_count, _entries(level, candidates), None)
            return _count_shard(self.maker, asked, allow, self.workers, self.parts[0])
        needs = LiveLitemsets(
            live=np.bincount(level.sequences.ravel()) > 0,
            length=level.length + 1,
            within_baskets=self.maker.gaps is None,
            keep_empty=budget.query.counts_skips,
        )
        frequent: list[Counted] = []
        start, width = 0, len(level)
        while start < len(level):
            limits = np.zeros_like(candidates.limits)
            limits[start : start + width] = candidates.limits[start : start + width]
            try:
                frequent.append(self._frequent(level, candidates._replace(limits=limits), needs, min_count))
            except _TooManyRowsError:
                width = (width + 3) // 4
                continue
            allow(sum(len(counted.counts) for counted in frequent))
            start, width = start + width, width + width // 4 + 1
        return concatenate(frequent)

    def _frequent(
        self, level: Level, candidates: CandidateSets, needs: LiveLitemsets, min_count: int
    ) -> Counted:
        """A second pass counts those candidates that the shards' reports leave in doubt, if there are any."""
        shards = len(self.parts)
        slack = slack_for(min_count, shards)
        sums = self._add_up(_Round(candidates, slack + 1, _entries(level, candidates) // shards, needs))
        at_most = sums.at_most(shards, slack)
        undecided = (at_most >= min_count) & (at_most > sums.counts)
        if undecided.any():
            again = listed(level, sums.keys[undecided], singles=candidates.singles)
            exact = self._add_up(_Round(again, 1, _entries(level, again) // shards, needs))
            sums.counts[undecided] = exact.counts
        return sums.counted(sums.counts >= min_count)

    def _add_up(self, asked: _Round) -> PartialCounts:
        sums = PartialCounts.empty()
        if asked.candidates.limits.any():
            allow = _row_limit(asked, self.workers.resources)
            for counted in self.workers.map(partial(_report, self.maker, asked), self.parts):
                sums = sums.plus(counted)
                allow(len(sums.keys))
        return sums


def listed(level: Level, keys: Int64s, *, singles: bool) -> CandidateSets:
    """Just these candidates, each given as `row << 32 | litemset`, in ascending order."""
    litemsets = keys.astype(np.uint32)
    own = pack((keys >> 32).astype(np.int32), litemsets, len(level))
    rows = np.arange(len(level), dtype=np.int32)
    limits = (np.diff(own.starts) > 0) * np.uint32(litemsets.max(initial=0) + 1)
    return CandidateSets(
        prefixes=level.sequences,
        parents=level.prefixes,
        sets=own,
        first=rows,
        second=rows,
        limits=limits,
        singles=singles,
    )


def _entries(level: Level, candidates: CandidateSets) -> Int64s:
    """About how many there are in each of some equal ranges of the level."""
    step = len(level) // _SAMPLE + 1
    entries: Int64s = (level.counts[::step] + np.int64(_ENTRIES_PER_PREFIX)) * (candidates.limits[::step] > 0)
    return entries * step


def _row_limit(asked: _Round, resources: Resources) -> Callable[[int], None]:
    """A check on the number of partial counts. Those of a single prefix always pass."""
    most = min(max(resources.free_memory() // _MEMORY_PER_ROW, _FEWEST_ROWS), _MOST_ROWS)
    can_split = np.count_nonzero(asked.candidates.limits) > 1

    def allow(rows: int) -> None:
        if can_split and rows > most:
            raise _TooManyRowsError

    return allow


def _has_pairs(maker: ShardMaker, here: Workers, part: Part) -> bool:
    cached = maker.fetch(here, part)
    here.cache(ShardCache).put(part.number, part.total, cached)
    return bool(np.diff(cached.shard.singles.starts).max(initial=0) > 1)


def _report(maker: ShardMaker, asked: _Round, here: Workers, part: Part) -> Counted:
    return _count_shard(maker, asked, _row_limit(asked, here.resources), here, part)


def _count_shard(
    maker: ShardMaker, asked: _Round, allow: Callable[[int], None], here: Workers, part: Part
) -> Counted:
    cached = maker.fetch(here, part, asked.needs)
    if (
        asked.needs
        and here.cache(ShardCache).is_short
        and live_share(cached.shard, asked.needs) < _WORTH_PRUNING
    ):
        cached = CachedShard(cached.maker, prune_shard(cached.shard, asked.needs), asked.needs)
    counter = cached.counter = cached.counter or ShardCounter(
        cached.shard, maker.gaps, here.resources, saves=part.total == 1
    )
    try:
        return counter.count(asked.candidates, asked.floor, asked.entries, allow)
    finally:
        here.cache(ShardCache).put(part.number, part.total, cached)

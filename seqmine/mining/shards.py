"""Counting over all customers. Counts add up across shards, so only one is in memory at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np

from seqmine.compiled import lean_kernel
from seqmine.mining.counter import Counter, empty_counted
from seqmine.mining.counting import Candidates, Counted
from seqmine.mining.occurrences import Occurrences
from seqmine.mining.search import Budget
from seqmine.mining.shard_files import read_shard, write_shard
from seqmine.resources import Resources
from seqmine.sequences.model import GapTicks

COUNTED_BYTES = 12


@dataclass(frozen=True)
class Transformed:
    """Every customer's baskets as litemsets: one shard in memory, or the folders of several."""

    parts: tuple[Occurrences | Path, ...]
    gaps: GapTicks | None
    """None while litemsets are sought, when items are counted within baskets."""
    resources: Resources
    spill: TemporaryDirectory[str] | None = None
    """Holds the folders, if they last only as long as this object."""

    @classmethod
    def of(
        cls, shards: Iterable[Occurrences], count: int, gaps: GapTicks | None, resources: Resources
    ) -> Self:
        if count == 1:
            return cls((next(iter(shards)),), gaps, resources)
        spill = TemporaryDirectory(prefix="seqmine-")
        folders = tuple(write_shard(shard, Path(spill.name, str(n))) for n, shard in enumerate(shards))
        return cls(folders, gaps, resources, spill)

    def shards(self) -> Iterable[Occurrences]:
        return (read_shard(part, self.resources) if isinstance(part, Path) else part for part in self.parts)

    @property
    def has_pairs(self) -> bool:
        """False where no basket has two items, as in most event logs."""
        return any(
            isinstance(part, Path) or len(part.singles.members) > len(part.times) for part in self.parts
        )

    def count(
        self, candidates: Candidates, entries: int, budget: Budget, allow: Callable[[int], None]
    ) -> Counted:
        """The frequent candidates. `entries` and `allow` are as for `Counter.count`."""
        budget.announce()
        min_count = budget.search.min_count
        if len(self.parts) == 1:
            return self._only_counter.count(candidates, min_count, entries, allow)
        total = empty_counted(0)
        for shard in self.shards():
            counted = Counter(shard, self.gaps, self.resources).count(
                candidates,
                1,
                entries // len(self.parts),
                lambda rows: budget.allow_bytes((len(total.counts) + 2 * rows) * COUNTED_BYTES),  # noqa: B023
            )
            total = add_counts(total, counted)
        frequent = total.take(total.counts >= min_count)
        allow(len(frequent.counts))
        return frequent

    @cached_property
    def _only_counter(self) -> Counter:
        """Kept from level to level, with the dense tables that it has built."""
        return Counter(next(iter(self.shards())), self.gaps, self.resources)


def add_counts(one: Counted, two: Counted) -> Counted:
    total = empty_counted(len(one.counts) + len(two.counts))
    return total.take(slice(_merge(one, two, total)))


@lean_kernel
def _merge(one: Counted, two: Counted, total: Counted) -> int:
    left = right = rows = 0
    past_all = np.iinfo(np.int64).max
    while left < len(one.counts) or right < len(two.counts):
        left_key = (
            one.prefixes[left] << 32 | np.int64(one.litemsets[left]) if left < len(one.counts) else past_all
        )
        right_key = (
            two.prefixes[right] << 32 | np.int64(two.litemsets[right])
            if right < len(two.counts)
            else past_all
        )
        key, count = min(left_key, right_key), 0
        if left_key == key:
            count += one.counts[left]
            left += 1
        if right_key == key:
            count += two.counts[right]
            right += 1
        total.prefixes[rows], total.litemsets[rows], total.counts[rows] = key >> 32, key & 0xFFFFFFFF, count
        rows += 1
    return rows

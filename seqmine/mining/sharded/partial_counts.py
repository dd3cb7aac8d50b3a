"""Adding up the shards' counts, when each shard reports only those above a slack.

Most candidates are rare in every shard, and are never reported. A shard that is silent on a candidate has a
count between 0 and the slack, so the total is known within bounds. This is the uniform threshold of Cao and
Wang's TPUT.
"""

from typing import NamedTuple, Self

import numpy as np

from seqmine.kernels.arrays import Bools, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.support import Counted

_SLACK_SHARE = 0.75
"""All the slacks add up to less than this share of the threshold. Less slack gives longer reports, and more
leaves more candidates to count again."""


def slack_for(min_count: int, shards: int) -> int:
    """
    >>> slack_for(25_000, 40), slack_for(7, 17)
    (468, 0)
    """
    return int(_SLACK_SHARE * (min_count - 1)) // shards


class PartialCounts(NamedTuple):
    keys: Int64s
    """`prefix << 32 | litemset`, ascending."""
    counts: Int32s
    reports: Int32s
    """How many shards' counts are in the sum."""

    @classmethod
    def empty(cls, rows: int = 0) -> Self:
        return cls(np.empty(rows, np.int64), np.empty(rows, np.int32), np.empty(rows, np.int32))

    def plus(self, counted: Counted) -> "PartialCounts":
        total = PartialCounts.empty(len(self.keys) + len(counted.counts))
        rows = _merge(self, counted, total)
        return PartialCounts(total.keys[:rows], total.counts[:rows], total.reports[:rows])

    def at_most(self, shards: int, slack: int) -> Int64s:
        """The highest that each true count can be."""
        return self.counts + (shards - self.reports.astype(np.int64)) * slack

    def counted(self, rows: Bools) -> Counted:
        keys = self.keys[rows]
        return Counted((keys >> 32).astype(np.int32), keys.astype(np.uint32), self.counts[rows])


@lean_kernel
def _merge(sums: PartialCounts, counted: Counted, total: PartialCounts) -> int:
    old = new = rows = 0
    past_all = np.iinfo(np.int64).max
    while old < len(sums.keys) or new < len(counted.counts):
        old_key = sums.keys[old] if old < len(sums.keys) else past_all
        new_key = np.int64(past_all)
        if new < len(counted.counts):
            new_key = np.int64(counted.prefixes[new]) << 32 | np.int64(counted.litemsets[new])
        key, count, reports = min(old_key, new_key), 0, 0
        if old_key == key:
            count, reports = sums.counts[old], sums.reports[old]
            old += 1
        if new_key == key:
            count, reports = count + counted.counts[new], reports + 1
            new += 1
        total.keys[rows], total.counts[rows], total.reports[rows] = key, count, reports
        rows += 1
    return rows

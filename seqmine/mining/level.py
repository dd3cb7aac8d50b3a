"""A level: all frequent sequences of one length, and the Apriori join that gives the next level's candidates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Indexes, Int32s
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_sets import LitemsetSets, find_member, pack
from seqmine.mining.counting.support import CandidateSets, Counted

_GRAIN = 20_000


@dataclass(frozen=True)
class Level:
    """Rows are in ascending order of their litemset ids, first basket first."""

    sequences: Indexes
    """(rows, length) Litemset ids."""
    lasts: Indexes
    """Its last column."""
    counts: Int32s
    prefixes: Int32s
    suffixes: Int32s
    """The row of the level before that lacks the last litemset, and the one that lacks the first."""

    @classmethod
    def first(cls, counts: Int32s) -> Self:
        """Each litemset alone. Its prefix and suffix are the empty sequence, row 0 of level 0."""
        litemsets, empty = np.arange(len(counts), dtype=np.uint32), np.zeros(len(counts), np.int32)
        return cls(litemsets.reshape(-1, 1), litemsets, counts, empty, empty)

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def length(self) -> int:
        return int(self.sequences.shape[1])

    @cached_property
    def extensions(self) -> LitemsetSets:
        """The litemsets that frequently follow each row of the level before."""
        parents = max(self.prefixes.max(initial=0), self.suffixes.max(initial=0)) + 1
        return pack(self.prefixes, self.lasts, int(parents))

    def partners(self, *, contiguous: bool) -> Int32s:
        """Along with its suffix, the row of the level before whose extensions bound each row's candidates.

        `a > b > x` needs `b > x` and `a > x` to be frequent, but under a maximum gap only the `contiguous` one.
        """
        return self.suffixes if contiguous else self.prefixes

    def join(self, limits: Indexes, *, contiguous: bool) -> CandidateSets:
        """For each row, the singles under its limit that may follow it."""
        partners = self.partners(contiguous=contiguous)
        return CandidateSets(
            prefixes=self.sequences,
            parents=self.prefixes,
            sets=self.extensions,
            first=self.suffixes,
            second=partners,
            limits=limits,
            singles=True,
        )

    def extended(self, frequent: Counted, resources: Resources) -> Self:
        rows = len(frequent.counts)
        sequences, suffixes = np.empty((rows, self.length + 1), np.uint32), np.empty(rows, np.int32)
        extensions = self.extensions

        def fill(start: int, stop: int) -> None:
            part = frequent.take(slice(start, stop))
            _extend(
                self.sequences, self.suffixes, extensions, part, sequences[start:stop], suffixes[start:stop]
            )

        resources.map_ranges(fill, rows, _GRAIN)
        return type(self)(sequences, frequent.litemsets, frequent.counts, frequent.prefixes, suffixes)


def row_bytes(length: int) -> int:
    """Memory that a frequent sequence takes while its level is made and joined."""
    return 4 * length + 48


@lean_kernel
def _extend(
    before: Indexes,
    suffixes_before: Int32s,
    extensions: LitemsetSets,
    frequent: Counted,
    sequences: Indexes,
    suffixes: Int32s,
) -> None:
    length = before.shape[1]
    for row in range(len(suffixes)):
        prefix, litemset = np.uint32(frequent.prefixes[row]), frequent.litemsets[row]
        # Downwards, so that LLVM doesn't make vector code, with all its checks, of so short a loop.
        position = np.uint64(length)
        while position:
            position -= np.uint64(1)
            sequences[row, position] = before[prefix, position]
        sequences[row, length] = litemset
        suffixes[row] = find_member(extensions, suffixes_before[prefix], litemset)

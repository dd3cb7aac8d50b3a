"""Stage 3: from the frequent sequences of one length to those of the next.

A level goes in rounds by the size of the litemset added: `p > a,b` is counted only if `p > a` and `p > b` are frequent.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seqmine.kernels.arrays import Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.counting.counter import concatenate
from seqmine.mining.counting.litemset_sets import MISSING, LitemsetSets, find_member
from seqmine.mining.counting.support import CandidateSets, Counted
from seqmine.mining.level import Level, row_bytes
from seqmine.mining.litemsets import Litemsets, Supersets
from seqmine.mining.long_paths import is_exploding, may_search_depth_first
from seqmine.mining.pattern_trie import Subpatterns
from seqmine.mining.query import Budget, Query
from seqmine.mining.sharded.rounds import Transformed, listed
from seqmine.sequences.model import UNBOUNDED, Sequences
from seqmine.settings.mining import PatternKind

_GRAIN = 5_000
_FEW_CANDIDATES = 20_000


def first_level(litemsets: Litemsets) -> Level:
    return Level.first(litemsets.counts)


def has_next_level(level: Level, query: Query) -> bool:
    return bool(len(level)) and level.length < min(query.filters.max_length, query.filters.max_items)


def should_count_level(
    sequences: Sequences, litemsets: Litemsets, levels: Sequence[Level], query: Query, kind: PatternKind
) -> bool:
    """Whether there is a next level, and it is the best way to the patterns of this kind."""
    if not litemsets.is_complete or not has_next_level(levels[-1], query):
        return False
    if kind == "all" or not may_search_depth_first(sequences, query):
        return True
    return not is_exploding(levels, query, litemsets.repeats, kind)


def next_level(
    transformed: Transformed, litemsets: Litemsets, level: Level, query: Query, found: int
) -> Level:
    """`found` is the number of frequent patterns so far, this level's included."""
    length = level.length + 1
    budget = Budget(query, found, f"level {length}", f"--max-length {level.length}")
    contiguous = query.gaps.limits_steps
    room = _room(level, litemsets, query)
    rounds: list[Counted] = []

    def allow(more: int) -> None:
        budget.allow_patterns(more + sum(len(counted.counts) for counted in rounds), row_bytes(length))

    sizes = len(litemsets.size_starts) - 1
    at_once = not transformed.is_one_shard and _has_few_candidates(level)
    limits = litemsets.size_starts.astype(np.uint32)
    candidates = level.join(
        limits[np.clip(room, 0, sizes)] if at_once else (room > 0).astype(np.uint32) * limits[1],
        contiguous=contiguous,
    )
    candidates = candidates._replace(singles=not at_once or sizes == 1)
    while True:
        rounds.append(transformed.count(level, candidates, budget, allow))
        if at_once or len(rounds) == sizes:
            break
        candidates = _larger_candidates(
            rounds[-1], litemsets, level, level.partners(contiguous=contiguous), budget
        )
        candidates.limits[room <= len(rounds)] = 0
        if not candidates.limits.any():
            break
    frequent = rounds[0] if len(rounds) == 1 else concatenate(rounds)
    if len(rounds) > 1:
        frequent = frequent.take(np.argsort(frequent.prefixes, kind="stable"))
    return level.extended(frequent, query.resources)


def _has_few_candidates(level: Level) -> bool:
    """Whether counting them all costs less than the further passes over the shards that rounds would take."""
    members = np.bincount(level.prefixes, minlength=level.suffixes.max(initial=0) + 1)
    return int(members[level.suffixes].sum()) <= _FEW_CANDIDATES


def _room(level: Level, litemsets: Litemsets, query: Query) -> Any:
    """How many more items each row may take: none if the threshold has since risen above its count."""
    frequent = level.counts >= query.min_count
    if query.filters.max_items == UNBOUNDED:
        return frequent.astype(np.int32) * len(litemsets.size_starts)
    return frequent * (query.filters.max_items - litemsets.sizes[level.sequences].sum(axis=1))


def _larger_candidates(
    frequent: Counted, litemsets: Litemsets, level: Level, partners: Int32s, budget: Budget
) -> CandidateSets:
    """The next round's candidates: litemsets with one item more, all of whose subsets follow the prefix."""
    supersets, extensions = litemsets.supersets, level.extensions

    def list_keys(start: int, stop: int) -> Int64s:
        # Whole prefixes only: a range begins where its first row's prefix does.
        start, stop = (
            int(np.searchsorted(frequent.prefixes, frequent.prefixes[at]))
            if at < len(frequent.counts)
            else at
            for at in (start, stop)
        )
        part = frequent.take(slice(start, stop))
        follows = np.full(len(litemsets), MISSING, np.int32)
        keys, size = np.empty(0, np.int64), 16 * (stop - start) + 1
        while size > len(keys):
            budget.allow_bytes(24 * size)
            keys = np.empty(size, np.int64)
            size = _superset_keys(
                part, supersets, litemsets.links, extensions, level.suffixes, partners, follows, keys
            )
        return np.sort(keys[:size])

    keys = np.concatenate(budget.query.resources.map_ranges(list_keys, len(frequent.counts), _GRAIN))
    return listed(level, keys, singles=False)


@lean_kernel
def _superset_keys(
    frequent: Counted,
    supersets: Supersets,
    subsets: Subpatterns,
    extensions: LitemsetSets,
    suffixes: Int32s,
    partners: Int32s,
    follows: Int32s,
    keys: Int64s,
) -> int:
    """Writes `prefix << 32 | litemset` for as many candidates as fit, and gives how many there are."""
    size = start = 0
    while start < len(frequent.counts):
        prefix, stop = frequent.prefixes[start], start
        while stop < len(frequent.counts) and frequent.prefixes[stop] == prefix:
            follows[frequent.litemsets[stop]] = prefix
            stop += 1
        # A larger litemset has a second subset, and ids put its rarest one last.
        for rarest in frequent.litemsets[start + 1 : stop]:
            for at in range(np.uint64(supersets.starts[rarest]), np.uint64(supersets.starts[rarest + 1])):
                litemset = supersets.members[at]
                if (
                    follows[supersets.seconds[at]] == prefix
                    and _all_follow(subsets, litemset, follows, prefix)
                    and find_member(extensions, suffixes[prefix], litemset) != MISSING
                    and find_member(extensions, partners[prefix], litemset) != MISSING
                ):
                    if size < len(keys):
                        keys[size] = np.int64(prefix) << 32 | np.int64(litemset)
                    size += 1
        start = stop
    return size


@lean_step
def _all_follow(subsets: Subpatterns, litemset: Any, follows: Int32s, prefix: Any) -> bool:
    for subset in subsets.targets[subsets.starts[litemset] : subsets.starts[litemset + 1]]:
        if follows[np.uint32(subset)] != prefix:
            return False
    return True

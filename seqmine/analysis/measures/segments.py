"""Segments as they may be shown, and the patterns in which they differ."""

from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.analysis.significance import fisher_log_p, q_values
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.sequences.model import FEWEST_SHOWN, Sequences, Shard
from seqmine.sequences.sharding import sum_shards

MOST_SEGMENTS = 100
POOLED = "(other)"


class Groups(NamedTuple):
    """Segments after pooling. There are none, or at least two."""

    names: tuple[str, ...] = ()
    sizes: Int64s = np.empty(0, np.int64)
    of_segment: Int32s = np.empty(0, np.int32)
    """(segments) The group of each of `Sequences.segments`."""
    notes: tuple[str, ...] = ()


class Differences(NamedTuple):
    """For each pattern, the group that differs most from the rest."""

    groups: Int64s
    lifts: Floats
    """The group's support over that of all customers."""
    q_values: Floats


def pool_segments(sequences: Sequences, workers: Workers, most: int = MOST_SEGMENTS) -> Groups:
    """Pool the small segments. A pool that is itself small takes in the next smallest segment."""
    if not sequences.segments:
        return Groups()
    sizes = sum_shards(partial(_segment_sizes, len(sequences.segments)), sequences, workers)
    ranked = sorted(zip((-sizes).tolist(), sequences.segments, range(len(sizes)), strict=True))
    kept = [segment for size, name, segment in ranked if -size >= FEWEST_SHOWN and name != POOLED]
    del kept[most:]
    if kept and 0 < sizes.sum() - sizes[kept].sum() < FEWEST_SHOWN:
        kept.pop()
    kept.sort(key=sequences.segments.__getitem__)
    names, group_sizes = [sequences.segments[segment] for segment in kept], sizes[kept].tolist()
    notes = []
    if rest := int(sizes.sum()) - sum(group_sizes):
        names.append(POOLED)
        group_sizes.append(rest)
        notes.append(
            f"{POOLED} pools the smallest segments: none is shown with fewer than {FEWEST_SHOWN} "
            f"customers, and at most {most} are shown by name."
        )
    if len(names) < 2:
        return Groups(
            notes=(f"Segments are not compared: that needs two with {FEWEST_SHOWN} or more customers.",)
        )
    of_segment = np.full(len(sizes), len(names) - 1, np.int32)
    of_segment[kept] = np.arange(len(kept))
    return Groups(tuple(names), np.array(group_sizes, np.int64), of_segment, tuple(notes))


def _segment_sizes(segments: int, shard: Shard, resources: Resources) -> Int64s:
    assert shard.segments is not None
    return np.bincount(shard.segments, shard.histories.weights, segments).astype(np.int64)


def compare_groups(counts: Int64s, sizes: Int64s) -> Differences:
    """Corrects by Bonferroni over a pattern's groups, and then for false discoveries over the patterns."""
    log_p, supports = fisher_log_p(counts, sizes), counts / sizes
    # Two groups make one test, which is told from the side that has the pattern more.
    groups, tests = (supports.argmax(1), 1) if len(sizes) == 2 else (log_p.argmin(1), len(sizes))
    chosen = np.arange(len(counts)), groups
    overall = counts.sum(1) / sizes.sum()
    lifts = np.divide(supports[chosen], overall, out=np.ones(len(counts)), where=overall > 0)
    return Differences(groups, lifts, q_values(np.minimum(elementary.exp(log_p[chosen]) * tests, 1)))

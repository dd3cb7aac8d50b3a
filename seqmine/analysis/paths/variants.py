"""Variants: the distinct whole histories, or the distinct runs of baskets that start or end at an item."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.measures.quartiles import quartiles
from seqmine.analysis.paths.counting import keep_items
from seqmine.analysis.paths.steps import pattern_columns
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, Int32s, Int64s, from_arrow, starts_of, take_groups, to_arrow
from seqmine.matching.plan import pattern_keys
from seqmine.matching.written_patterns import baskets_with
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.notation import PatternStep
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.sequences.sharding import map_shards

_BYTES_PER_ENTRY = 32


def variants(
    sequences: Sequences,
    workers: Workers,
    *,
    anchor: tuple[int, int] | None = None,
    min_count: int = 1,
    limit: int | None = None,
    kept: Bools | None = None,
) -> pa.Table:
    """The `limit` commonest. `anchor` is an item and how many baskets to go from it, back if that is negative.

    A run is shorter where the history ends first. docs/paths.md describes the columns.
    """
    shards = map_shards(partial(_list_runs, anchor, kept), sequences, workers)
    texts, *columns = zip(*shards, strict=True)
    distinct = pc.dictionary_encode(pa.concat_arrays(texts))
    weights, is_first, spans = map(np.concatenate, columns)
    numbers = from_arrow(distinct.indices, np.int64)
    times, customers = (np.bincount(numbers, each).astype(np.int64) for each in (weights, weights * is_first))
    # Ties go by content, so that shards don't change the order.
    rows = from_arrow(pc.sort_indices(distinct.dictionary), np.int64)
    rows = rows[np.lexsort((-times[rows], -customers[rows]))][: np.count_nonzero(customers >= min_count)][
        :limit
    ]

    starts, places = take_groups(starts_of(np.bincount(numbers)), rows)
    members = np.argsort(numbers, kind="stable")[places]
    lasting = quartiles(spans[members], starts, weights[members] if (weights != 1).any() else None)
    patterns = _decode(distinct.dictionary.take(to_arrow(rows)))
    figures = {
        "count": customers[rows],
        "times": times[rows],
        "share": times[rows] / max(weights.sum(), 1),
        "length": np.diff(patterns.basket_starts),
        **dict(
            zip(("span_q1", "span_median", "span_q3"), lasting / sequences.clock.ticks_per_unit, strict=True)
        ),
    }
    return pa.table(
        pattern_columns(patterns, sequences.items) | {name: to_arrow(each) for name, each in figures.items()}
    )


def _list_runs(
    anchor: tuple[int, int] | None, kept: Bools | None, shard: Shard, resources: Resources
) -> tuple[pa.Array, Int64s, Bools, Int64s]:
    """Each run as bytes, with its weight, whether it is its customer's first of that kind, and its ticks."""
    histories = shard.histories if kept is None else keep_items(shard.histories, kept)
    bounds, item_starts = histories.basket_starts, histories.item_starts
    if anchor is None:
        owners = np.flatnonzero(np.diff(bounds))
        starts, stops = bounds[owners], bounds[owners + 1]
    else:
        baskets = np.flatnonzero(baskets_with(histories, PatternStep(((anchor[0],),))))
        owners = np.searchsorted(bounds, baskets, "right") - 1
        starts = np.maximum(baskets + min(anchor[1], 0), bounds[owners])
        stops = np.minimum(baskets + max(anchor[1], 0) + 1, bounds[owners + 1])
    sizes = item_starts[stops] - item_starts[starts]
    resources.require(int(sizes.sum()) * _BYTES_PER_ENTRY, "Listing the variants")
    runs = CodedPatterns(
        basket_starts=starts_of(stops - starts), item_starts=item_starts, items=histories.items
    )
    if anchor is not None:
        # Runs may overlap, so each has its own two bounds, and the groups between them are not taken.
        chosen = CodedPatterns(np.column_stack([starts, stops]).ravel(), item_starts, histories.items)
        runs = take_patterns(chosen, np.arange(0, 2 * len(starts), 2))
    texts, is_first = pattern_keys(runs), np.full(len(owners), anchor is None)
    if anchor is not None:
        keys = owners * len(owners) + from_arrow(pc.dictionary_encode(texts).indices, np.int64)
        is_first[np.unique(keys, return_index=True)[1]] = True
    return texts, histories.weights[owners], is_first, histories.times[stops - 1] - histories.times[starts]


def _decode(texts: pa.Array) -> CodedPatterns:
    """The reverse of `pattern_keys`."""
    offsets = starts_of(from_arrow(pc.binary_length(texts), np.int64) // 4)
    marked: Int32s = np.frombuffer(texts.buffers()[2] or b"", np.int32, offsets[-1])
    item_starts = np.append(0, np.flatnonzero(marked & 1) + 1)
    return CodedPatterns(
        basket_starts=np.searchsorted(item_starts, offsets), item_starts=item_starts, items=marked // 2 - 1
    )

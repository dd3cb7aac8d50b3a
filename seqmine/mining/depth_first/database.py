"""Every customer's frequent items in one set of arrays, with the constraints worked out for each."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import (
    Array,
    Bools,
    Floats,
    Indexes,
    Int32s,
    Int64s,
    allocate,
    as_bytes,
    from_arrow,
    groups_of,
    starts_of,
    take_groups,
    transpose,
)
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.shard_index import find_reach
from seqmine.mining.filter_pushdown import useful_baskets
from seqmine.mining.litemsets import count_customers
from seqmine.mining.query import Query
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import GapTicks, Sequences, Shard
from seqmine.sequences.sharding import map_shards

_BYTES_PER_ENTRY = 80


class Database(NamedTuple):
    """An entry is one item of one basket. Entries go by history, then by time, then by item."""

    codes: Int32s
    """(items) The code of each frequent item, ascending. The other arrays have an item's place here."""
    starts: Int64s
    """(histories + 1) The entries of each."""
    weights: Int64s
    items: Indexes
    owners: Indexes
    """(entries) The item, and the history."""
    basket_stops: Indexes
    """(entries) The first entry after each one's basket."""
    reach_starts: Indexes
    reach_stops: Indexes
    """(entries) The next step may be any entry from the start up to the stop."""
    span_stops: Indexes
    """(entries) The first entry too late for an occurrence that begins here."""
    posting_starts: Int64s
    postings: Indexes
    """Item i has the entries `postings[posting_starts[i]:posting_starts[i + 1]]`."""


class _Entries(NamedTuple):
    """One shard's part of the database."""

    lengths: Int64s
    weights: Int64s
    """(histories)"""
    fields: Int32s
    """(entries, 5) The item, and the four bounds counted from the entry, so that equal histories have equal rows."""
    values: Floats


def gather(sequences: Sequences, query: Query, *, valued: bool = False) -> tuple[Database, Floats]:
    """The database, and each entry's value. Unless values are wanted, equal histories become one."""
    counts = count_customers(sequences, query)
    frequent = counts >= query.min_count
    parts, size = [], 0
    for part in map_shards(
        partial(_entries, frequent, query.filters, query.gaps, valued), sequences, query.workers
    ):
        parts.append(part)
        size += len(part.fields)
        advice = "Raise --min-count or --memory-limit."
        query.resources.require(size * _BYTES_PER_ENTRY, "Searching all histories at once", advice)
    whole = _Entries(*map(np.concatenate, zip(*parts, strict=True))) if len(parts) > 1 else parts[0]
    if len(parts) > 1 and not valued:
        whole = _distinct(starts_of(whole.lengths), whole.weights, whole.fields)
    lengths, weights, fields, values = whole
    starts, entries, items = (
        starts_of(lengths),
        np.arange(len(fields), dtype=np.uint32),
        fields[:, 0].astype(np.uint32),
    )
    basket_stops, reach_starts, reach_stops, span_stops = (
        entries + bound.view(np.uint32) for bound in fields.T[1:]
    )
    posting_starts, postings = transpose(entries, items, int(frequent.sum()))
    database = Database(
        codes=np.flatnonzero(frequent).astype(np.int32),
        starts=starts,
        weights=weights,
        items=items,
        owners=groups_of(starts).view(np.uint32),
        basket_stops=basket_stops,
        reach_starts=reach_starts,
        reach_stops=reach_stops,
        span_stops=span_stops,
        posting_starts=posting_starts,
        postings=postings,
    )
    return database, values


def _entries(
    frequent: Bools, filters: Filters, gaps: GapTicks, valued: bool, shard: Shard, _: Resources
) -> _Entries:
    histories, baskets = shard.histories, len(shard.histories.times)
    kept = frequent[histories.items]
    if filters.on_patterns:
        kept &= np.repeat(useful_baskets(histories, filters), np.diff(histories.item_starts))
    item_starts = starts_of(kept)[histories.item_starts]
    starts = item_starts[histories.basket_starts]
    reach = allocate((3, baskets), np.uint32)
    find_reach(histories.basket_starts, histories.times, (0, len(histories.weights)), gaps, *reach)
    items = (np.cumsum(frequent, dtype=np.int32) - 1).take(histories.items[kept])
    fields = allocate((len(items), 5), np.int32)
    _fill_fields(item_starts, items, reach, fields)
    if valued and shard.values is not None:
        return _Entries(
            lengths=np.diff(starts), weights=histories.weights, fields=fields, values=shard.values[kept]
        )
    return _distinct(starts, histories.weights, fields)


@lean_kernel
def _fill_fields(item_starts: Int64s, items: Int32s, reach: Indexes, fields: Int32s) -> None:
    """`reach` has the three bounds of each basket, as baskets."""
    for basket in range(len(item_starts) - 1):
        for entry in range(item_starts[basket], item_starts[basket + 1]):
            fields[entry, 0], fields[entry, 1] = items[entry], item_starts[basket + 1] - entry
            for bound in range(3):
                fields[entry, 2 + bound] = item_starts[reach[bound, basket]] - entry


def _distinct(starts: Int64s, weights: Int64s, fields: Array) -> _Entries:
    encoded = pc.dictionary_encode(as_bytes(starts * fields.shape[1], fields.ravel()))
    numbers, examples = from_arrow(encoded.indices, np.int64), np.empty(len(encoded.dictionary), np.int64)
    examples[numbers] = np.arange(len(numbers))
    starts, entries = take_groups(starts, examples)
    weights = np.bincount(numbers, weights).astype(np.int64)
    return _Entries(
        lengths=np.diff(starts), weights=weights, fields=fields.take(entries, 0), values=np.empty(0)
    )

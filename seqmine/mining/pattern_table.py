"""Chosen patterns as an Arrow table, written straight into its buffers."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import (
    Array,
    Bytes,
    Indexes,
    Int32s,
    Int64s,
    masked,
    take_groups,
    to_arrow,
    to_lists,
)
from seqmine.kernels.bits import BLOCK, copy_block
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.counting.litemset_occurrences import transposed
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.pattern_trie import PatternTrie
from seqmine.sequences.model import Items, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns

_BATCH_BYTES = 1 << 30
"""Arrow's offsets are 32 bits wide."""
_BATCH_ROWS = 1 << 15


class LitemsetText(NamedTuple):
    """Each litemset's items as text, with `BLOCK` spare bytes after the last."""

    item_starts: Int64s
    letter_starts: Int64s
    letters: Bytes


def code_nodes(trie: PatternTrie, litemsets: Litemsets, nodes: Int64s) -> CodedPatterns:
    basket_starts, baskets = trie.litemsets_of(nodes)
    item_starts, entries = take_groups(litemsets.starts, baskets)
    return CodedPatterns(basket_starts, item_starts, litemsets.items[entries])


def by_falling_count(nodes: Int64s, counts: Int32s, resources: Resources) -> Int64s:
    """Ties keep their order: shorter first, then by litemset."""
    keys = counts.take(nodes)
    highest = int(keys.max(initial=0))
    np.subtract(highest, keys, out=keys)
    if highest > len(nodes):
        return nodes[np.argsort(keys, kind="stable")]
    by_key = transposed(nodes.astype(np.uint32), keys.view(np.uint32), highest + 1, resources)
    return by_key.members.astype(np.int64)


def build_table(
    trie: PatternTrie,
    litemsets: Litemsets,
    nodes: Int64s,
    counts: Int32s,
    sequences: Sequences,
    resources: Resources,
) -> pa.Table:
    """`counts` has the true count of these nodes and their prefixes."""
    texts = {column: _litemset_text(litemsets, text) for column, text in _names(sequences.items).items()}
    parents = trie.parents

    def batches(part: Int64s) -> list[pa.RecordBatch]:
        basket_starts, baskets = trie.litemsets_of(part)
        sizes = {column: _size(baskets, names) for column, names in texts.items()}
        most = max(4 * (len(baskets) + entries) + letters for entries, letters in sizes.values())
        if most > _BATCH_BYTES and len(part) > 1:
            return batches(part[: len(part) // 2]) + batches(part[len(part) // 2 :])
        if len(nodes) > _BATCH_ROWS:
            advice = "Raise --min-count, use --patterns maximal, or raise --memory-limit."
            resources.require(most * len(sizes) * resources.threads, "The pattern table", advice)
        text = {column: _text(basket_starts, baskets, texts[column], *sizes[column]) for column in sizes}
        return [
            _batch(
                text, basket_starts, counts.take(part), counts.take(parents.take(part)), sequences.customers
            )
        ]

    parts = (nodes[start : start + _BATCH_ROWS] for start in range(0, max(len(nodes), 1), _BATCH_ROWS))
    return pa.Table.from_batches([batch for made in resources.map(batches, parts) for batch in made])


def coded_table(
    patterns: CodedPatterns, counts: Array, prefix_counts: Array, sequences: Sequences
) -> pa.Table:
    """The same table, for patterns that aren't in a trie of litemsets."""
    batches = []
    for start in range(0, max(len(counts), 1), _BATCH_ROWS):
        rows = np.arange(start, min(start + _BATCH_ROWS, len(counts)))
        part = take_patterns(patterns, rows)
        text = {
            column: to_lists(part.basket_starts, to_lists(part.item_starts, names.take(to_arrow(part.items))))
            for column, names in _names(sequences.items).items()
        }
        batches.append(
            _batch(text, part.basket_starts, counts[rows], prefix_counts[rows], sequences.customers)
        )
    return pa.Table.from_batches(batches)


def _names(items: Items) -> dict[str, pa.Array]:
    return {"pattern": items.ids} | ({} if items.labels is None else {"labels": items.labels})


def _batch(
    text: dict[str, pa.Array], basket_starts: Int64s, counts: Array, prefix_counts: Array, customers: int
) -> pa.RecordBatch:
    """Lift takes a pass over the data, so it is left for `analysis` to fill."""
    lengths = np.diff(basket_starts).astype(np.int32)
    columns = {
        "pattern": text["pattern"],
        "count": to_arrow(counts.astype(np.int64)),
        "support": to_arrow(counts / customers),
        "length": to_arrow(lengths),
        "confidence": masked(counts / np.maximum(prefix_counts, 1), lengths > 1),
        "lift": _no_lifts()[: len(counts)],
    }
    return pa.record_batch(columns | text)


@cache
def _no_lifts() -> pa.Array:
    """All batches share it."""
    return pa.nulls(_BATCH_ROWS, pa.float64())


def _litemset_text(litemsets: Litemsets, names: pa.Array) -> LitemsetText:
    text = names.take(to_arrow(litemsets.items)).cast(pa.large_string())
    starts = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1).copy()
    letters = np.zeros(starts[-1] + BLOCK, np.uint8)
    letters[: starts[-1]] = np.frombuffer(text.buffers()[2] or b"", np.uint8, starts[-1])
    return LitemsetText(litemsets.starts, starts, letters)


def _text(
    basket_starts: Int64s, baskets: Indexes, names: LitemsetText, entries: int, letters: int
) -> pa.Array:
    item_ends, letter_ends = np.empty(len(baskets) + 1, np.int32), np.empty(entries + 1, np.int32)
    text = np.empty(letters + BLOCK, np.uint8)
    _write(baskets, names, item_ends, letter_ends, text)
    items = pa.Array.from_buffers(
        pa.string(), entries, [None, pa.py_buffer(letter_ends), pa.py_buffer(text[:letters])]
    )
    return to_lists(basket_starts, to_lists(item_ends, items))


@lean_kernel
def _size(baskets: Indexes, names: LitemsetText) -> tuple[int, int]:
    """How many items and letters."""
    entries = letters = 0
    for litemset in baskets:
        start, stop = np.uint64(names.item_starts[litemset]), np.uint64(names.item_starts[litemset + 1])
        entries += names.item_starts[litemset + 1] - names.item_starts[litemset]
        letters += names.letter_starts[stop] - names.letter_starts[start]
    return entries, letters


@lean_kernel
def _write(
    baskets: Indexes, names: LitemsetText, item_ends: Int32s, letter_ends: Int32s, text: Bytes
) -> None:
    item_ends[0] = letter_ends[0] = 0
    entries, letters, one = np.uint64(0), np.uint64(0), np.uint64(1)
    for basket in range(len(baskets)):
        item, stop = (
            np.uint64(names.item_starts[baskets[basket]]),
            np.uint64(names.item_starts[baskets[basket] + one]),
        )
        first, to = np.uint64(names.letter_starts[item]), letters
        # Every litemset has an item, and most have just one, of one block.
        while True:
            item, entries = item + one, entries + one
            letters = letter_ends[entries] = to + np.uint64(names.letter_starts[item]) - first
            if item >= stop:
                break
        while True:
            copy_block(text[to:], names.letters[first:])
            to, first = to + np.uint64(BLOCK), first + np.uint64(BLOCK)
            if to >= letters:
                break
        item_ends[basket + 1] = entries

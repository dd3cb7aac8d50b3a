"""Chosen patterns as an Arrow table, written straight into its buffers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import (
    Array,
    Bools,
    Bytes,
    Floats,
    Indexes,
    Int32s,
    Int64s,
    take_groups,
    to_arrow,
)
from seqmine.kernels.bits import BLOCK, copy_block
from seqmine.kernels.compiling import lean_kernel
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.pattern_trie import PatternTrie
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns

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


def by_falling_count(nodes: Int64s, counts: Int32s) -> Int64s:
    """Ties keep their order: shorter first, then by litemset."""
    chosen = counts[nodes]
    keys = chosen.max(initial=0) - chosen
    # numpy sorts 16-bit keys by radix, in linear time.
    return nodes[np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 2**16 else keys, kind="stable")]


def build_table(
    trie: PatternTrie,
    litemsets: Litemsets,
    nodes: Int64s,
    counts: Int32s,
    sequences: Sequences,
    resources: Resources,
) -> pa.Table:
    """`counts` has the true count of these nodes, their prefixes and their last litemsets."""
    items = sequences.items
    names = {"pattern": items.ids} | ({} if items.labels is None else {"labels": items.labels})
    texts = {column: _litemset_text(litemsets, text) for column, text in names.items()}
    parents, lasts = trie.parents, trie.lasts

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
        count, figures = np.empty(len(part), np.int64), np.empty((3, len(part)))
        _rule_figures(part, counts, parents, lasts, sequences.customers, count, figures)
        lengths = np.diff(basket_starts).astype(np.int32)
        columns = {
            "pattern": text.pop("pattern"),
            "count": to_arrow(count),
            "support": to_arrow(figures[0]),
            "length": to_arrow(lengths),
            "confidence": _where(lengths > 1, figures[1]),
            "lift": _where(lengths > 1, figures[2]),
        }
        return [pa.record_batch(columns | text)]

    parts = (nodes[start : start + _BATCH_ROWS] for start in range(0, max(len(nodes), 1), _BATCH_ROWS))
    return pa.Table.from_batches([batch for made in resources.map(batches, parts) for batch in made])


def _where(valid: Bools, values: Floats) -> pa.Array:
    bitmap = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(pa.float64(), len(values), [bitmap, pa.py_buffer(values)])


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
    basket_ends = to_arrow(basket_starts.astype(np.int32))
    return pa.ListArray.from_arrays(basket_ends, pa.ListArray.from_arrays(to_arrow(item_ends), items))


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
    entries = letters = item_ends[0] = letter_ends[0] = 0
    for basket in range(len(baskets)):
        item, stop = names.item_starts[baskets[basket]], names.item_starts[baskets[basket] + 1]
        source = names.letter_starts[np.uint64(item)]
        shift = letters - source
        while item < stop:
            item += 1
            entries += 1
            letters = names.letter_starts[np.uint64(item)] + shift
            letter_ends[np.uint64(entries)] = letters
        while source + shift < letters:
            copy_block(text[source + shift :], names.letters[source:])
            source += BLOCK
        item_ends[basket + 1] = entries


@lean_kernel
def _rule_figures(
    nodes: Int64s,
    counts: Int32s,
    parents: Int32s,
    lasts: Indexes,
    customers: int,
    count: Array,
    figures: Floats,
) -> None:
    """Support, and the confidence and lift of the last basket given the rest."""
    for row in range(len(nodes)):
        node = nodes[row]
        count[row] = counts[node]
        confidence = counts[node] / max(counts[parents[node]], 1)
        figures[0, row], figures[1, row] = counts[node] / customers, confidence
        figures[2, row] = confidence * customers / counts[lasts[node] + 1]

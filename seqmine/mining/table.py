"""Chosen patterns as an Arrow table, written straight into its buffers."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.arrays import Array, Bytes, Floats, Indexes, Int32s, Int64s, starts_of, take_groups, to_arrow
from seqmine.compiled import lean_kernel
from seqmine.mining.bits import BLOCK, copy_block
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.trie import Trie
from seqmine.resources import Resources
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns

_CHUNK_BYTES = 1 << 30
"""Arrow's offsets are 32 bits wide."""
_GRAIN = 20_000


class Spelling(NamedTuple):
    """Each litemset's items as text, with `BLOCK` spare bytes after the last."""

    item_starts: Int64s
    letter_starts: Int64s
    letters: Bytes


class Rows:
    """Reads patterns out of a trie."""

    def __init__(self, trie: Trie, litemsets: Litemsets) -> None:
        self.trie, self.litemsets = trie, litemsets
        self._flat = np.concatenate([level.sequences.ravel() for level in trie.levels])
        self._flat_starts = starts_of(np.array([0, *(level.sequences.size for level in trie.levels)]))

    def baskets(self, nodes: Int64s) -> tuple[Int32s, Indexes]:
        """Each node's length, and all their litemsets."""
        lengths = np.empty(len(nodes), np.int32)
        baskets = np.empty(_measure(nodes, self.trie.level_starts, lengths), np.uint32)
        _gather(nodes, lengths, self.trie.level_starts, self._flat_starts, self._flat, baskets)
        return lengths, baskets

    def coded(self, nodes: Int64s) -> CodedPatterns:
        lengths, baskets = self.baskets(nodes)
        item_starts, entries = take_groups(self.litemsets.starts, baskets)
        return CodedPatterns(starts_of(lengths), item_starts, self.litemsets.items[entries])


def by_falling_count(nodes: Int64s, counts: Int32s) -> Int64s:
    """Ties keep their order: shorter first, then by litemset."""
    chosen = counts[nodes]
    keys = chosen.max(initial=0) - chosen
    # numpy sorts 16-bit keys by radix, in linear time.
    return nodes[np.argsort(keys.astype(np.uint16) if keys.max(initial=0) < 2**16 else keys, kind="stable")]


def build_table(
    rows: Rows, nodes: Int64s, counts: Int32s, sequences: Sequences, resources: Resources
) -> pa.Table:
    """`counts` has the true count of these nodes, their prefixes and their last litemsets."""
    trie, items = rows.trie, sequences.items
    names = {"pattern": items.ids} | ({} if items.labels is None else {"labels": items.labels})
    spellings = {column: _spell(rows.litemsets, text) for column, text in names.items()}
    parents, lasts = trie.parents, trie.lasts

    def chunks(start: int, stop: int) -> list[pa.RecordBatch]:
        part = nodes[start:stop]
        lengths, baskets = rows.baskets(part)
        sizes = {column: _size(baskets, spelling) for column, spelling in spellings.items()}
        most = max(4 * (len(baskets) + entries) + letters for entries, letters in sizes.values())
        if most > _CHUNK_BYTES and len(part) > 1:
            return chunks(start, (start + stop) // 2) + chunks((start + stop) // 2, stop)
        if most > 1 << 20:
            advice = "Raise --min-count, use --patterns maximal, or raise --memory-limit."
            resources.require(most * len(sizes) * resources.threads, "The pattern table", advice)
        text = {column: _text(lengths, baskets, spellings[column], *sizes[column]) for column in sizes}
        count, figures = np.empty(len(part), np.int64), np.empty((3, len(part)))
        _rule_figures(part, counts, parents, lasts, sequences.customers, count, figures)
        has_rest = pa.py_buffer(np.packbits(lengths > 1, bitorder="little"))
        confidence, lift = (
            pa.Array.from_buffers(pa.float64(), len(part), [has_rest, pa.py_buffer(f)]) for f in figures[1:]
        )
        columns = {"pattern": text.pop("pattern"), "count": to_arrow(count), "support": to_arrow(figures[0])}
        return [
            pa.record_batch(
                columns | {"length": to_arrow(lengths), "confidence": confidence, "lift": lift} | text
            )
        ]

    return pa.Table.from_batches(
        [batch for part in resources.map_ranges(chunks, len(nodes), _GRAIN) for batch in part]
    )


def _spell(litemsets: Litemsets, names: pa.Array) -> Spelling:
    text = names.take(to_arrow(litemsets.items)).cast(pa.large_string())
    starts = np.frombuffer(text.buffers()[1], np.int64, len(text) + 1).copy()
    letters = np.zeros(starts[-1] + BLOCK, np.uint8)
    letters[: starts[-1]] = np.frombuffer(text.buffers()[2] or b"", np.uint8, starts[-1])
    return Spelling(litemsets.starts, starts, letters)


def _text(lengths: Int32s, baskets: Indexes, spelling: Spelling, entries: int, letters: int) -> pa.Array:
    item_ends, letter_ends = np.empty(len(baskets) + 1, np.int32), np.empty(entries + 1, np.int32)
    text = np.empty(letters + BLOCK, np.uint8)
    _write(baskets, spelling, item_ends, letter_ends, text)
    items = pa.Array.from_buffers(
        pa.string(), entries, [None, pa.py_buffer(letter_ends), pa.py_buffer(text[:letters])]
    )
    basket_ends = to_arrow(starts_of(lengths).astype(np.int32))
    return pa.ListArray.from_arrays(basket_ends, pa.ListArray.from_arrays(to_arrow(item_ends), items))


@lean_kernel
def _measure(nodes: Int64s, level_starts: Int64s, lengths: Int32s) -> int:
    total, length = 0, 1
    for row in range(len(nodes)):
        while nodes[row] < level_starts[length]:
            length -= 1
        while nodes[row] >= level_starts[length + 1]:
            length += 1
        lengths[row] = length
        total += length
    return total


@lean_kernel
def _gather(
    nodes: Int64s, lengths: Int32s, level_starts: Int64s, flat_starts: Int64s, flat: Indexes, baskets: Indexes
) -> None:
    at = np.uint64(0)
    for row in range(len(nodes)):
        length = lengths[row]
        start = flat_starts[length] + (nodes[row] - level_starts[length]) * length
        for litemset in flat[start : start + length]:
            baskets[at] = litemset
            at += np.uint64(1)


@lean_kernel
def _size(baskets: Indexes, spelling: Spelling) -> tuple[int, int]:
    """How many items and letters."""
    entries = letters = 0
    for litemset in baskets:
        start, stop = np.uint64(spelling.item_starts[litemset]), np.uint64(spelling.item_starts[litemset + 1])
        entries += np.int64(stop - start)
        letters += spelling.letter_starts[stop] - spelling.letter_starts[start]
    return entries, letters


@lean_kernel
def _write(baskets: Indexes, spelling: Spelling, item_ends: Int32s, letter_ends: Int32s, text: Bytes) -> None:
    entries = letters = item_ends[0] = letter_ends[0] = 0
    for basket in range(len(baskets)):
        item, stop = spelling.item_starts[baskets[basket]], spelling.item_starts[baskets[basket] + 1]
        source = spelling.letter_starts[np.uint64(item)]
        shift = letters - source
        while item < stop:
            item += 1
            entries += 1
            letters = spelling.letter_starts[np.uint64(item)] + shift
            letter_ends[np.uint64(entries)] = letters
        while source + shift < letters:
            copy_block(text[source + shift :], spelling.letters[source:])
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

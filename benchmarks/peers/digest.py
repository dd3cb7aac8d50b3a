"""A fingerprint of a set of patterns that depends on neither their order nor the miner's format."""

from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.kernels.arrays import Int64s, Words, groups_of, starts_of


class Digest(NamedTuple):
    patterns: int
    several_items: int
    """A hash of the patterns of two or more items: all that effspm gives."""
    counted: int | None
    """A hash of all patterns with their counts."""

    def agrees_with(self, full: "Digest") -> bool:
        return self.several_items == full.several_items if self.counted is None else self == full


def of_table(table: pa.Table) -> Digest:
    baskets = pc.list_flatten(table["pattern"])
    basket_starts = starts_of(pc.list_value_length(table["pattern"]).to_numpy())
    item_starts = starts_of(pc.list_value_length(baskets).to_numpy())
    items = pc.list_flatten(baskets).cast(pa.int64()).to_numpy()
    return of_entries(item_starts[basket_starts], groups_of(item_starts), items, table["count"].to_numpy())


def of_effspm(patterns: list[list[int]], ids: Int64s) -> Digest:
    tokens = np.fromiter(chain.from_iterable(patterns), np.int64)
    starts = starts_of(np.fromiter(map(len, patterns), np.int64))
    return of_entries(starts, np.cumsum(tokens < 0), ids[np.abs(tokens)], None)


def of_spmf(output: Path, ids: Int64s) -> Digest:
    """Its lines look like `1 2 -1 3 -1 #SUP: 7`. CloFast also ends the pattern with -2."""
    tokens = np.fromstring(output.read_bytes().replace(b"#SUP:", b"-3"), np.int64, sep=" ")
    marks = np.flatnonzero(tokens == -3)
    is_item = tokens > 0
    is_item[marks + 1] = False
    starts = np.append(0, np.cumsum(is_item)[marks])
    return of_entries(starts, np.cumsum(tokens == -1)[is_item], ids[tokens[is_item]], tokens[marks + 1])


def of_entries(starts: Int64s, baskets: Int64s, items: Int64s, counts: Int64s | None) -> Digest:
    """Pattern p has the entries from `starts[p]`; `baskets` rises by one from a basket to the next."""
    sizes = np.diff(starts)
    positions = baskets - np.repeat(baskets[starts[:-1]], sizes)
    entries = _mix(_mix(items.astype(np.uint64)) + positions.astype(np.uint64))
    hashes = _mix(np.add.reduceat(entries, starts[:-1]))
    counted = None if counts is None else int(_mix(hashes + counts.astype(np.uint64)).sum())
    return Digest(len(sizes), int(hashes[sizes > 1].sum()), counted)


def _mix(words: Words) -> Words:
    """SplitMix64."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)

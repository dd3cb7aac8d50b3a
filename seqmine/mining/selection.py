"""Stage 4: the patterns to keep, from the levels or, if those were left unfinished, from a depth-first search."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import Int32s, Int64s, to_arrow
from seqmine.mining.level import Level
from seqmine.mining.level_counting import has_next_level
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.maximal import choose_nodes
from seqmine.mining.pattern_table import build_table, by_falling_count, code_nodes
from seqmine.mining.pattern_trie import PatternTrie
from seqmine.mining.query import Query
from seqmine.mining.result import Mined, check_kept, commonest, explain_result
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import SelectionSettings


def select_patterns(
    sequences: Sequences,
    litemsets: Litemsets,
    levels: Sequence[Level],
    query: Query,
    settings: SelectionSettings,
) -> Mined:
    sizes = tuple(len(level) for level in levels if len(level))
    if not litemsets.is_complete or has_next_level(levels[-1], query):
        from seqmine.mining.depth_first.pipeline import select_depth_first

        return select_depth_first(sequences, query, settings, sizes if litemsets.is_complete else ())
    trie = PatternTrie(levels)
    nodes = by_falling_count(
        choose_nodes(trie, litemsets, query, settings.patterns), trie.counts, query.resources
    )
    check_kept(len(nodes), lambda: trie.counts[choose_nodes(trie, litemsets, query, "closed")], settings)
    return Mined(
        table=_table(trie, litemsets, nodes, sequences, query),
        min_count=query.min_count,
        levels=sizes,
        notes=(*query.filters.notes, *explain_result(len(nodes), sizes, sequences, query)),
        code=partial(code_nodes, trie, litemsets, nodes),
        find_closed=partial(_closed_table, trie, litemsets, sequences, query.on_threads()),
    )


def _closed_table(trie: PatternTrie, litemsets: Litemsets, sequences: Sequences, query: Query) -> pa.Table:
    nodes = by_falling_count(choose_nodes(trie, litemsets, query, "closed"), trie.counts, query.resources)
    nodes = nodes[commonest(nodes >= trie.level_starts[2])]
    maximal = np.isin(nodes, choose_nodes(trie, litemsets, query, "maximal"))
    return _table(trie, litemsets, nodes, sequences, query).append_column("maximal", to_arrow(maximal))


def _table(
    trie: PatternTrie, litemsets: Litemsets, nodes: Int64s, sequences: Sequences, query: Query
) -> pa.Table:
    narrowed = query.filters.on_patterns
    counts = _recount_prefixes(trie, litemsets, nodes, sequences, query) if narrowed else trie.counts
    return build_table(trie, litemsets, nodes, counts, sequences, query.resources)


def _recount_prefixes(
    trie: PatternTrie, litemsets: Litemsets, nodes: Int64s, sequences: Sequences, query: Query
) -> Int32s:
    """Filters narrowed the data, which leaves too low the counts that confidence divides by."""
    from seqmine.matching import count_patterns

    prefixes = np.setdiff1d(trie.parents[nodes], np.append(nodes, 0)).astype(np.int64)
    counts = trie.counts.copy()
    counts[prefixes] = count_patterns(
        sequences, code_nodes(trie, litemsets, prefixes), query.gaps, query.workers
    )
    return counts

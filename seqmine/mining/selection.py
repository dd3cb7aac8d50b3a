"""The result of mining: the patterns chosen from the levels, and what to tell the user about them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Bools, Int32s, Int64s, to_arrow
from seqmine.mining.level import Level
from seqmine.mining.litemsets import Litemsets, count_customers
from seqmine.mining.maximal import choose_nodes
from seqmine.mining.pattern_table import build_table, by_falling_count, code_nodes
from seqmine.mining.pattern_trie import PatternTrie
from seqmine.mining.query import Query
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns
from seqmine.sequences.sharding import map_shards
from seqmine.settings.mining import PatternKind
from seqmine.text.words import plural

COMMONEST = 5_000
"""`Mined.closed` has at most this many sequences, and as many single baskets."""


@dataclass(frozen=True)
class Mined:
    table: pa.Table
    """pattern, count, support, length, confidence, lift and, if items have them, labels. Commonest first."""
    min_count: int
    levels: tuple[int, ...]
    """How many frequent patterns have 1 basket, 2 baskets, and so on."""
    notes: tuple[str, ...]
    code: Callable[[], CodedPatterns] = field(repr=False)
    find_closed: Callable[[], pa.Table] = field(repr=False)

    @cached_property
    def closed(self) -> pa.Table:
        """For people to read, whichever kind `table` has: the commonest closed patterns, marked `maximal` or not."""
        return self.find_closed()

    @cached_property
    def coded(self) -> CodedPatterns:
        """The table's patterns in item codes."""
        return self.code()

    def headline(self, kind: str, customers: int) -> str:
        if self.min_count > customers:
            return f"No patterns, from {plural(customers, 'customer')}."
        patterns = plural(len(self.table), f"{'frequent' if kind == 'all' else kind} pattern")
        return f"{patterns} in at least {self.min_count:,} of {plural(customers, 'customer')}."


def select_patterns(
    sequences: Sequences, litemsets: Litemsets, levels: Sequence[Level], query: Query, kind: PatternKind
) -> Mined:
    trie = PatternTrie(levels)
    nodes = by_falling_count(choose_nodes(trie, litemsets, query, kind), trie.counts)
    sizes = tuple(len(level) for level in levels if len(level))
    return Mined(
        table=_table(trie, litemsets, nodes, sequences, query),
        min_count=query.min_count,
        levels=sizes,
        notes=(*query.filters.notes, *_explain(len(nodes), sizes, sequences, query)),
        code=partial(code_nodes, trie, litemsets, nodes),
        find_closed=partial(
            _closed_table, trie, litemsets, sequences, replace(query, workers=Workers(query.resources))
        ),
    )


def _closed_table(trie: PatternTrie, litemsets: Litemsets, sequences: Sequences, query: Query) -> pa.Table:
    nodes = by_falling_count(choose_nodes(trie, litemsets, query, "closed"), trie.counts)
    nodes = nodes[_commonest(nodes >= trie.level_starts[2])]
    maximal = np.isin(nodes, choose_nodes(trie, litemsets, query, "maximal"))
    return _table(trie, litemsets, nodes, sequences, query).append_column("maximal", to_arrow(maximal))


def _commonest(is_sequence: Bools) -> Bools:
    """Of rows by falling count, the first `COMMONEST` of each kind."""
    return np.where(is_sequence, np.cumsum(is_sequence), np.cumsum(~is_sequence)) <= COMMONEST


def _table(
    trie: PatternTrie, litemsets: Litemsets, nodes: Int64s, sequences: Sequences, query: Query
) -> pa.Table:
    narrowed = query.filters.on_patterns
    counts = _recount_rules(trie, litemsets, nodes, sequences, query) if narrowed else trie.counts
    return build_table(trie, litemsets, nodes, counts, sequences, query.resources)


def _recount_rules(
    trie: PatternTrie, litemsets: Litemsets, nodes: Int64s, sequences: Sequences, query: Query
) -> Int32s:
    """Filters narrowed the data, which leaves too low the counts that confidence and lift divide by."""
    from seqmine.matching import count_patterns

    divisors = np.setdiff1d(
        np.concatenate([trie.parents[nodes], trie.lasts[nodes] + 1]), np.append(nodes, 0)
    ).astype(np.int64)
    counts = trie.counts.copy()
    counts[divisors] = count_patterns(
        sequences, code_nodes(trie, litemsets, divisors), query.gaps, query.workers
    )
    return counts


def _explain(chosen: int, sizes: tuple[int, ...], sequences: Sequences, query: Query) -> list[str]:
    """Why there is no pattern, or none with an order."""
    need = plural(query.min_count, "customer")
    if sequences.customers == 1 < query.min_count:
        return ["There is only one customer, so nothing can be shared. Check --customer."]
    if not sizes:
        most = int(count_customers(sequences, query).max(initial=0))
        if not most:
            return ["No pattern: no customer has the items that the filters ask for."]
        among = (
            " that the filters leave" if query.filters.on_patterns or not query.filters.mined.all() else ""
        )
        return [f"No pattern reaches {need}: the commonest item{among} has {most:,}. Lower the threshold."]
    if len(sizes) == 1 and min(query.filters.max_length, query.filters.max_items) > 1:
        if one_basket_each(sequences, query.workers):
            return [
                "Every customer has one basket, so there is no order to find. Check --customer and --time."
            ]
        if chosen or query.filters.min_length > 1:
            return [
                f"No sequence of two baskets reaches {need}. Lower the threshold, or loosen the constraints."
            ]
    if chosen:
        return []
    if len(sizes) < query.filters.min_length:
        return [
            f"No pattern of {query.filters.min_length} baskets reaches {need}: the longest has {len(sizes)}."
        ]
    return [f"No pattern that reaches {need} passes the filters."]


def one_basket_each(sequences: Sequences, workers: Workers) -> bool:
    return all(map_shards(_has_one_basket_each, sequences, workers))


def _has_one_basket_each(shard: Shard, _: Resources) -> bool:
    return bool(np.diff(shard.histories.basket_starts).max(initial=0) < 2)

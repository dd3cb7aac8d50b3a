"""The result of mining: the patterns, and what to tell the user about them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array, Bools
from seqmine.mining.litemsets import count_customers
from seqmine.mining.query import Query, TooManyPatternsError
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns
from seqmine.sequences.sharding import map_shards
from seqmine.settings.mining import SelectionSettings
from seqmine.text.words import plural

COMMONEST = 5_000
"""`Mined.closed` has at most this many sequences, and as many single baskets."""


@dataclass(frozen=True)
class Mined:
    table: pa.Table
    """pattern, count, support, length, confidence, lift and, if items have them, labels. Commonest first.
    Mining by value adds utility and largest_share, and puts the most valuable first."""
    min_count: int
    levels: tuple[int, ...]
    """How many frequent patterns have 1 basket, 2 baskets, and so on, as far as they were listed."""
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
        kind = "valuable" if "utility" in self.table.column_names else "frequent" if kind == "all" else kind
        patterns = plural(len(self.table), f"{kind} pattern")
        return f"{patterns} in at least {self.min_count:,} of {plural(customers, 'customer')}."


def commonest(is_sequence: Bools) -> Bools:
    """Of rows by falling count, the first `COMMONEST` of each kind."""
    return np.where(is_sequence, np.cumsum(is_sequence), np.cumsum(~is_sequence)) <= COMMONEST


def check_kept(kept: int, closed_counts: Callable[[], Array], settings: SelectionSettings) -> None:
    """Refuse more than `--max-patterns`. Whatever is closed or maximal at a higher threshold is closed at this one."""
    if kept > settings.max_patterns:
        fits = int(np.sort(closed_counts())[-settings.max_patterns - 1]) + 1
        raise TooManyPatternsError(
            f"{kept:,} patterns are {settings.patterns}, which is more than {settings.max_patterns:,} "
            f"(--max-patterns). --min-count {fits} would fit."
        )


def explain_result(chosen: int, sizes: tuple[int, ...], sequences: Sequences, query: Query) -> list[str]:
    """Why there is no pattern, or none with an order."""
    need = plural(query.min_count, "customer")
    if sequences.customers == 1 < query.min_count:
        return ["There is only one customer, so nothing can be shared. Check --customer."]
    if query.min_count > sequences.customers:
        return [f"No pattern can reach {need}: there are only {sequences.customers:,}."]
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

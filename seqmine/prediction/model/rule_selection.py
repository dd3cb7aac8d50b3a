"""Which rules the model reads: the most surprising of a run's patterns, and of the commonest pairs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from seqmine.errors import BudgetError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int64s
from seqmine.matching import count_steps
from seqmine.mining import choose_min_count, mine_sequences
from seqmine.mining.query import TooManyPatternsError
from seqmine.prediction.features.item_statistics import ItemFeatures
from seqmine.prediction.features.rules import Rules, index_rules, rules_in
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns, patterns_of, take_patterns
from seqmine.settings import Gaps
from seqmine.settings.mining import MiningSettings
from seqmine.settings.prediction import ModelSettings
from seqmine.settings.values import format_size

_PAIRS, _LEAST_PAIR_COUNT = 10_000, 10
_PAIR_SEARCH = {"min_length": 2, "max_items": 2, "patterns": "all", "max_patterns": 500_000}
_EARLIER_SHARE = 0.75
"""A rule that had less of its threshold at some time is known thanks to later baskets, which would leak."""
_RULES_A_CUSTOMER = 100
"""How many rules apply to the average customer, at most. The time to score one grows with it."""


class RulePool(NamedTuple):
    """Every rule that the model may read."""

    rules: Rules
    least: Int64s
    """(rules) The count that it needed to be mined."""


def pool_rules(
    sample: Sequences, patterns: CodedPatterns, settings: ModelSettings, workers: Workers
) -> RulePool:
    rules = index_rules(_join(_mine_pairs(sample, settings, workers), rules_in(patterns)), len(sample.items))
    counts, _ = _count(rules, sample, settings, workers)
    is_pair = np.diff(rules.patterns.item_starts[rules.patterns.basket_starts]) == 2
    least = np.where(is_pair, *(counts[kind].min(initial=sample.customers) for kind in (is_pair, ~is_pair)))
    return RulePool(rules, np.maximum(least, 1))


def choose_rules(
    pool: RulePool, past: Sequences, per_item: ItemFeatures, settings: ModelSettings, workers: Workers
) -> Rules:
    """Those whose item followed most beyond its share of the customers, judged by these baskets alone."""
    counts, applicable = _count(pool.rules, past, settings, workers)
    expected = applicable * per_item.buyers[pool.rules.items]
    order = np.argsort((expected - counts) / np.sqrt(expected + 1), kind="stable")
    order = order[(counts >= _EARLIER_SHARE * pool.least)[order]]
    chosen = order[np.cumsum(applicable[order]) <= _RULES_A_CUSTOMER * past.customers]
    return index_rules(take_patterns(pool.rules.patterns, chosen), len(past.items))


@contextmanager
def own_memory_advice(purpose: str, workers: Workers) -> Iterator[None]:
    """Mining's advice on a lack of memory blames the threshold, which the user didn't set for this purpose."""
    try:
        yield
    except TooManyPatternsError:
        raise
    except BudgetError:
        limit = format_size(workers.resources.memory_limit)
        raise BudgetError(f"{purpose} passes the memory limit of {limit}. Raise --memory-limit.") from None


def _count(
    rules: Rules, sequences: Sequences, settings: ModelSettings, workers: Workers
) -> tuple[Int64s, Int64s]:
    """The customers with each rule, and with its earlier steps."""
    funnel = count_steps(sequences, rules.patterns, sequences.clock.gaps(settings), workers)
    lasts = rules.patterns.basket_starts[1:] - 1
    return funnel[lasts], funnel[lasts - 1]


def _mine_pairs(sample: Sequences, settings: ModelSettings, workers: Workers) -> CodedPatterns:
    """One item and then another. A run's threshold is often too high for the pairs that tell the most."""
    shared = settings.model_dump(include={"include", "exclude", *Gaps.model_fields})
    search = MiningSettings.parse(shared | _PAIR_SEARCH)
    try:
        with own_memory_advice("Fitting the model", workers):
            kth = choose_min_count(sample, search.model_copy(update={"top_k": _PAIRS}), workers)
            at_count = search.model_copy(update={"min_count": max(kth, _LEAST_PAIR_COUNT)})
            pairs = mine_sequences(sample, at_count, workers).coded
    except TooManyPatternsError:
        # So many have the very same count that none stands out.
        return patterns_of([])
    return take_patterns(pairs, np.arange(min(len(pairs.basket_starts) - 1, _PAIRS)))


def _join(first: CodedPatterns, second: CodedPatterns) -> CodedPatterns:
    return CodedPatterns(
        basket_starts=_join_starts(first.basket_starts, second.basket_starts),
        item_starts=_join_starts(first.item_starts, second.item_starts),
        items=np.append(first.items, second.items),
    )


def _join_starts(first: Int64s, second: Int64s) -> Int64s:
    return np.append(first[:-1], second + first[-1])

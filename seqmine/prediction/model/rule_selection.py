"""Which clues the model reads: the most surprising of a run's patterns, and of the commonest pairs."""

from typing import NamedTuple

import numpy as np

from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int64s
from seqmine.matching import count_steps
from seqmine.mining import choose_min_count, mine_sequences
from seqmine.mining.query import TooManyPatternsError
from seqmine.prediction.features.item_statistics import ItemFacts
from seqmine.prediction.features.rules import Clues, clues_in, index_clues
from seqmine.prediction.model.ranker import MODEL_OPTIONS
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns, patterns_of, take_patterns
from seqmine.settings import Settings
from seqmine.settings.mining import MiningSettings

_PAIRS, _LEAST_PAIR_COUNT = 10_000, 10
_PAIR_SEARCH = {"min_length": 2, "max_items": 2, "patterns": "all", "max_patterns": 500_000}
_EARLIER_SHARE = 0.75
"""A clue that had less of its threshold at some time is known thanks to later baskets, and would give them away."""
_CLUES_A_CUSTOMER = 100
"""How many clues apply to the average customer, at most. The time to describe one follows it."""


class CluePool(NamedTuple):
    """Every clue that the model may read."""

    clues: Clues
    least: Int64s
    """(clues) The count that it needed to be mined."""


def pool_clues(sample: Sequences, patterns: CodedPatterns, settings: Settings) -> CluePool:
    clues, _ = index_clues(_join(_mine_pairs(sample, settings), clues_in(patterns)), len(sample.items))
    counts, _ = _count(clues, sample, settings)
    is_pair = np.diff(clues.patterns.item_starts[clues.patterns.basket_starts]) == 2
    least = np.where(is_pair, *(counts[kind].min(initial=sample.customers) for kind in (is_pair, ~is_pair)))
    return CluePool(clues, np.maximum(least, 1))


def choose_clues(pool: CluePool, past: Sequences, facts: ItemFacts, settings: Settings) -> Clues:
    """Those whose item followed most beyond its share of the customers, judged by these baskets alone."""
    counts, applicable = _count(pool.clues, past, settings)
    expected = applicable * facts.buyers[pool.clues.items]
    order = np.argsort((expected - counts) / np.sqrt(expected + 1), kind="stable")
    order = order[(counts >= _EARLIER_SHARE * pool.least)[order]]
    chosen = order[np.cumsum(applicable[order]) <= _CLUES_A_CUSTOMER * past.customers]
    return index_clues(take_patterns(pool.clues.patterns, chosen), len(past.items))[0]


def _count(clues: Clues, sequences: Sequences, settings: Settings) -> tuple[Int64s, Int64s]:
    """The customers with each clue, and with its earlier steps."""
    funnel = count_steps(
        sequences, clues.patterns, sequences.clock.gaps(settings), Workers.on_threads(settings)
    )
    lasts = clues.patterns.basket_starts[1:] - 1
    return funnel[lasts], funnel[lasts - 1]


def _mine_pairs(sample: Sequences, settings: Settings) -> CodedPatterns:
    """One item and then another. A run's threshold is often too high for the pairs that tell the most."""
    search = MiningSettings.select(
        Settings.parse(settings.model_dump(include={*MODEL_OPTIONS}) | _PAIR_SEARCH)
    )
    workers = Workers.on_threads(settings)
    try:
        least = max(
            choose_min_count(sample, search.model_copy(update={"top_k": _PAIRS}), workers), _LEAST_PAIR_COUNT
        )
        pairs = mine_sequences(sample, search.model_copy(update={"min_count": least}), workers).coded
    except TooManyPatternsError:
        # So many have the very same count that none stands out.
        return patterns_of([])
    return take_patterns(pairs, np.arange(min(len(pairs.basket_starts) - 1, _PAIRS)))


def _join(first: CodedPatterns, second: CodedPatterns) -> CodedPatterns:
    return CodedPatterns(
        np.append(first.basket_starts[:-1], second.basket_starts + first.basket_starts[-1]),
        np.append(first.item_starts[:-1], second.item_starts + first.item_starts[-1]),
        np.append(first.items, second.items),
    )

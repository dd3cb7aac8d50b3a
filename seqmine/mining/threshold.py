"""Choosing the threshold: as stated, or the k-th highest count."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqmine.errors import BudgetError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int32s
from seqmine.mining.k_sequences import first_level, has_next_level, next_level
from seqmine.mining.litemsets import Litemsets, count_customers, find_litemsets
from seqmine.mining.maximal import passing
from seqmine.mining.query import Query, TooManyPatternsError, stated_min_count
from seqmine.mining.selection import one_basket_each
from seqmine.mining.transformation import transform
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import MiningSettings, Threshold

AUTOMATIC_K = 1000
AUTOMATIC_LITEMSETS = 2_000_000
"""Where baskets are wide and sequences scarce, the automatic threshold stays high enough to keep within this."""
LOWEST = 2
"""A count of 1 is one customer's history, not a pattern."""
LOWEST_PUBLISHED = 5
"""A report is passed on, and what fewer customers did may identify them."""
_LARGEST_DROP, _SMALLEST_DROP = 0.5, 0.9


class ChosenThreshold(NamedTuple):
    min_count: int
    notes: tuple[str, ...] = ()
    """Why it isn't simply the k-th highest count."""


def choose_threshold(
    sequences: Sequences, settings: MiningSettings, workers: Workers, floor: int = LOWEST
) -> ChosenThreshold:
    """Only a threshold that the user stated may be under `floor`."""
    stated = stated_min_count(settings, sequences.customers)
    if stated is not None:
        return ChosenThreshold(stated)
    query, automatic = Query.of(sequences, settings, floor, workers), not settings.top_k
    filters = query.filters
    if (
        automatic
        and min(filters.max_length, filters.max_items) > 1
        and not one_basket_each(sequences, workers)
    ):
        query = replace(query, filters=replace(filters, min_length=max(filters.min_length, 2)))
    min_count = _kth_count(sequences, query, settings.top_k or AUTOMATIC_K, automatic=automatic)
    workers.release()
    if min_count == floor > LOWEST and sequences.customers > 1:
        note = (
            f"A report shows nothing that fewer than {floor} customers did, unless --min-count asks for it."
        )
        return ChosenThreshold(min_count, (note,))
    return ChosenThreshold(min_count)


def choose_min_count(sequences: Sequences, settings: MiningSettings, workers: Workers) -> int:
    return choose_threshold(sequences, settings, workers).min_count


def describe_threshold(settings: Threshold, min_count: int, customers: int) -> tuple[str, ...]:
    """A note on the threshold, if the user didn't state it and there are that many customers."""
    if stated_min_count(settings, customers) is not None or min_count > customers:
        return ()
    share = f"{min_count:,} of {customers:,} customers ({min_count / customers:.2%})"
    if settings.top_k:
        return (f"--top-k {settings.top_k} sets the threshold to {share}.",)
    return (
        f"No threshold was given, so it is {share}. Change it with --min-support, --min-count or --top-k.",
    )


def _kth_count(sequences: Sequences, query: Query, k: int, *, automatic: bool) -> int:
    """Lower a trial threshold until k patterns reach it, but not below the query's. The steps affect only the time."""
    item_counts = count_customers(sequences, query)
    commonest, floor = int(item_counts.max(initial=0)), query.min_count
    most_litemsets = min(query.max_patterns, AUTOMATIC_LITEMSETS) if automatic else query.max_patterns
    too_high, had = commonest + 1, 0
    too_low, step = floor - 1, _SMALLEST_DROP**3
    while too_high > floor:
        trial = max(int(too_high * step), (too_low + too_high) // 2 if too_low >= floor else floor)
        litemsets = None
        query.workers.release()
        try:
            litemsets = find_litemsets(
                sequences, replace(query, min_count=trial, max_patterns=most_litemsets), item_counts
            )
            counts = _highest_counts(sequences, litemsets, replace(query, min_count=trial), k)
        except BudgetError as error:
            if trial < too_high - 1:
                too_low = trial
                continue
            if automatic and litemsets is None and isinstance(error, TooManyPatternsError):
                # With no threshold that fits, mining at this one says what else would.
                return too_high if too_high <= commonest else trial
            raise
        if len(counts) == k:
            return int(counts.min())
        step = _next_step(trial / too_high, had, len(counts), k)
        too_high, had = trial, len(counts)
    return floor


def _next_step(step: float, had: int, have: int, k: int) -> float:
    """Patterns multiply about as a power of the threshold: aim a little past k."""
    if not 0 < had < have:
        return _SMALLEST_DROP**3 if have > had else _LARGEST_DROP
    aimed = math.exp(math.log(step) * math.log(1.5 * k / have) / math.log(have / had))
    return min(max(aimed, _LARGEST_DROP), _SMALLEST_DROP)


def _highest_counts(sequences: Sequences, litemsets: Litemsets, query: Query, k: int) -> Int32s:
    """Those of the top k passing patterns. Once k are known, only a higher count can matter."""
    transformed = transform(sequences, litemsets, query)
    level, found = first_level(litemsets), 0
    counts = np.empty(0, np.int32)
    while True:
        counts = np.sort(np.concatenate([counts, level.counts[passing(level, litemsets, query)]]))[-k:]
        if len(counts) == k:
            query = replace(query, min_count=int(counts[0]) + 1)
        if not has_next_level(level, query):
            return counts
        found += len(level)
        level = next_level(transformed, litemsets, level, query, found)

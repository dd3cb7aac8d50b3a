"""Choosing the threshold: as stated, or the k-th highest count."""

import math
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from seqmine.errors import BudgetError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Int32s
from seqmine.mining.level_counting import first_level, has_next_level, next_level
from seqmine.mining.litemsets import Litemsets, count_customers, find_litemsets
from seqmine.mining.maximal import passing
from seqmine.mining.pipeline import mine_frequent
from seqmine.mining.query import Query, listing_limit, stated_min_count
from seqmine.mining.result import one_basket_each
from seqmine.mining.transformation import transform
from seqmine.sequences.model import Sequences
from seqmine.settings.mining import MiningSettings, SelectionSettings, Threshold
from seqmine.text.words import plural

AUTOMATIC_K = 1000
AUTOMATIC_LITEMSETS = 2_000_000
"""Where baskets are wide and sequences scarce, the automatic threshold stays high enough to keep within this."""
LOWEST = 2
"""A count of 1 is one customer's history, not a pattern."""
_AUTOMATIC_LISTED = 4_000_000
_MOST_TIES = 10_000
"""Ties with the k-th count are followed until they are this many, to learn whether they explode."""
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
    query, k = Query.of(sequences, settings, floor, workers, listing_limit(settings)), settings.top_k
    if k:
        min_count, _ = _kth_count(sequences, query, k, automatic=False)
    else:
        query = replace(query, max_listed=min(query.max_listed, _AUTOMATIC_LISTED))
        min_count, fits = _kth_count(sequences, _for_sequences(sequences, query), AUTOMATIC_K, automatic=True)
        if not fits or query.max_patterns < query.max_listed:
            fitting = _fitting_count(sequences, replace(query, min_count=min_count), settings)
            if fitting > min_count:
                note = f"Too many patterns reach {plural(min_count, 'customer')}, so the threshold was raised to fit."
                fewer = " With --patterns closed, far fewer may." if settings.patterns == "all" else ""
                return ChosenThreshold(fitting, (note + fewer,))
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


def _for_sequences(sequences: Sequences, query: Query) -> Query:
    """Passing only patterns of two baskets or more, if there can be any."""
    filters = query.filters
    if min(filters.max_length, filters.max_items) == 1 or one_basket_each(sequences, query.workers):
        return query
    return replace(query, filters=replace(filters, min_length=max(filters.min_length, 2)))


def _fitting_count(sequences: Sequences, query: Query, settings: SelectionSettings) -> int:
    """The query's threshold, or a higher one at which mining ends. Above all the customers it must."""
    step = 1
    while query.min_count <= sequences.customers:
        query.workers.release()
        with suppress(BudgetError):
            mine_frequent(sequences, query, settings)
            break
        query, step = replace(query, min_count=min(query.min_count + step, sequences.customers + 1)), 2 * step
    return query.min_count


def _kth_count(sequences: Sequences, query: Query, k: int, *, automatic: bool) -> tuple[int, bool]:
    """Lower a trial threshold until k patterns reach it, but not below the query's. The steps affect only the time.

    Also gives whether all the patterns that reach it were listed, so that mining is known to fit.
    """
    item_counts = count_customers(sequences, query)
    commonest, floor = int(item_counts.max(initial=0)), query.min_count
    most_litemsets = min(query.max_listed, AUTOMATIC_LITEMSETS) if automatic else query.max_listed
    too_high, had = commonest + 1, 0
    too_low, step = floor - 1, _SMALLEST_DROP**3
    while too_high > floor:
        trial = max(int(too_high * step), (too_low + too_high) // 2 if too_low >= floor else floor)
        litemsets = None
        query.workers.release()
        try:
            litemsets = find_litemsets(
                sequences, replace(query, min_count=trial, max_listed=most_litemsets), item_counts
            )
            counts, listed = _highest_counts(sequences, litemsets, replace(query, min_count=trial), k)
        except BudgetError:
            if trial < too_high - 1:
                too_low = trial
                continue
            if not automatic:
                raise
            return (too_high, True) if litemsets is None and too_high <= commonest else (trial, False)
        if len(counts) == k:
            return int(counts.min()), listed
        step = _next_step(trial / too_high, had, len(counts), k)
        too_high, had = trial, len(counts)
    return floor, True


def _next_step(step: float, had: int, have: int, k: int) -> float:
    """Patterns multiply about as a power of the threshold: aim a little past k."""
    if not 0 < had < have:
        return _SMALLEST_DROP**3 if have > had else _LARGEST_DROP
    aimed = math.exp(math.log(step) * math.log(1.5 * k / have) / math.log(have / had))
    return min(max(aimed, _LARGEST_DROP), _SMALLEST_DROP)


def _highest_counts(sequences: Sequences, litemsets: Litemsets, query: Query, k: int) -> tuple[Int32s, bool]:
    """Those of the top k passing patterns, and whether all that tie with the last were listed."""
    transformed = transform(sequences, litemsets, query)
    level, found, unlisted = first_level(litemsets), 0, 0
    counts = np.empty(0, np.int32)
    while True:
        counts = np.sort(np.concatenate([counts, level.counts[passing(level, litemsets, query)]]))[-k:]
        if len(counts) == k:
            # Only a higher count can change the k-th.
            if np.count_nonzero(level.counts >= counts[0]) > k + _MOST_TIES:
                unlisted = int(counts[0])
            query = replace(query, min_count=max(int(counts[0]), unlisted + 1))
        if not has_next_level(level, query):
            return counts, len(counts) < k or counts[0] > unlisted
        found += len(level)
        level = next_level(transformed, litemsets, level, query, found)

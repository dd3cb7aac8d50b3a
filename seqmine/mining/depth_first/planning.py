"""Searching by value only where the search will end: its size is forecast from samples, and held to the forecast."""

from bisect import bisect_left
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools
from seqmine.mining.depth_first.high_utility import ValueSearch
from seqmine.mining.depth_first.sampling import draw_roots
from seqmine.mining.depth_first.search import all_passing, limit_of
from seqmine.mining.depth_first.utility_bounds import NEVER
from seqmine.mining.query import TooManyPatternsError
from seqmine.sequences.model import UNBOUNDED

ANY_VALUE = NEVER + 1
_TINY_WORK = 100_000
"""A search this small costs less than its forecast."""
_QUICK_WORK, _QUICK_WORK_PER_ENTRY = 20_000_000, 75
"""About a second, since forecasts tend to be low; or more on large data."""
_OVERRUN, _LEAST_SHARE = 5, 1 / 20
"""A search is given up at this many times its forecast, but not before this share of the query's limit."""
_SPARE = 4
"""A guess at the k-th utility aims at this many times k, since one that is too high costs a second search."""
_MOST_RAISES = 12
_SAMPLED_SHARE, _LEAST_SAMPLES = 1 / 25, 6
"""Sampling goes on until it has done this share of the work that it forecasts."""
_CLEARLY_OVER = 10
_ROUND_COUNTS = (2, 5, *(each * 10**power for power in range(9) for each in (10, 15, 20, 30, 40, 50, 70)))


class Valuable(NamedTuple):
    nodes: Array
    kept: Bools
    """Which nodes are the patterns asked for."""
    min_count: int


class _Plan(NamedTuple):
    min_count: int
    min_value: int
    """For the top k, a guess a little under the k-th utility."""
    limit: int
    """The work at which to give up."""


class Planner:
    """Its choices follow from the data and the query alone, never from time, threads or shards.

    `top` is 0 unless only that many patterns are wanted.
    """

    def __init__(self, search: ValueSearch, min_value: int, top: int) -> None:
        self._search, self._min_value, self._top = search, min_value, top
        self._most_work = limit_of(search.query).work
        quick = max(_QUICK_WORK, _QUICK_WORK_PER_ENTRY * len(search.database.items))
        self._quick_work = min(quick, self._most_work)

    def search(self) -> Valuable | None:
        """At the query's count or, if that search is too large, at a higher one. None if there is none."""
        min_count = self._search.query.min_count
        tiny = _Plan(min_count, self._min_value, min(_TINY_WORK, self._most_work))
        if found := self._follow(tiny):
            return found
        if found := self._follow(plan := self._plan(min_count, self._most_work)):
            return found
        found = self._at_higher_count()
        if found and found.kept.sum() >= self._top > 0 and plan is None:
            # A lower count can only raise the k-th utility, and this one may be far above the samples' guess.
            self._min_value = int(found.nodes["score"][found.kept].min())
            return self._follow(self._plan(min_count, self._quick_work)) or found
        return found

    def _at_higher_count(self) -> Valuable | None:
        """At about the lowest round count that makes the search quick. None if that would leave nothing."""
        lowest = self._search.query.min_count
        highest = self._search.roots(lowest, self._min_value)["count"].max(initial=0)
        counts = [each for each in _ROUND_COUNTS if lowest < each <= highest]
        plan_at = cache(lambda min_count: self._plan(min_count, self._quick_work))
        first = bisect_left(counts, True, key=lambda min_count: plan_at(min_count) is not None)
        return next(filter(None, (self._follow(plan_at(each)) for each in counts[first:])), None)

    def _follow(self, plan: _Plan | None) -> Valuable | None:
        if plan is None:
            return None
        search, top = self._search, self._top
        for least in (plan.min_value, max(plan.min_value * 2 // 3, self._min_value), self._min_value):
            try:
                nodes = search.run(
                    search.roots(plan.min_count, least), plan.min_count, least, plan.limit, top
                ).nodes
            except TooManyPatternsError:
                return None
            kept = self._valuable(nodes, least)
            if kept.sum() >= top or least == self._min_value:
                break
        if kept.sum() > top > 0:
            kept &= nodes["score"] >= np.sort(nodes["score"][kept])[-top]
        return Valuable(nodes, kept, plan.min_count)

    def _valuable(self, nodes: Array, least: int) -> Bools:
        return all_passing(nodes, self._search.database, self._search.query.filters) & (
            nodes["score"] >= least
        )

    def _plan(self, min_count: int, limit: int) -> _Plan | None:
        """None if the forecast is over the limit."""
        search, least, highest_guess, raises, spent = self._search, self._min_value, self._min_value, 0, 0
        forecasts: list[float] = []
        for seed in count(1):
            roots, sampling = draw_roots(search.roots(min_count, least), seed)
            sample = search.run(roots, min_count, least, UNBOUNDED, 0, sampling)
            # One sample may be lucky, so the second highest guess is taken.
            guess, highest_guess = sorted([self._guess(sample.nodes, least), highest_guess])
            if guess > least:
                least, raises, forecasts = guess, raises + 1, []
                if raises < _MOST_RAISES:
                    continue
                # Better patterns are easily found, so the search's own threshold should rise fast.
                forecast = 0.0
                break
            forecasts.append(sample.weighted_work)
            forecast, spent = float(np.mean(forecasts)), spent + sample.work
            is_settled = len(forecasts) >= _LEAST_SAMPLES and spent >= _SAMPLED_SHARE * min(forecast, limit)
            if is_settled or (len(forecasts) > 1 and forecast > _CLEARLY_OVER * limit):
                break
        allowed = min(max(_OVERRUN * forecast, _LEAST_SHARE * self._most_work), self._most_work)
        return _Plan(min_count, least, int(allowed)) if forecast <= limit else None

    def _guess(self, sample: Array, least: int) -> int:
        """For the top k, the utility above which the sample stands for more than enough patterns."""
        if not self._top:
            return least
        found = sample[self._valuable(sample, least)]
        found = found[np.argsort(-found["score"])]
        enough = found["score"][np.cumsum(found["weight"]) >= _SPARE * self._top]
        return max(int(enough[0]), least + 1) if len(enough) else least

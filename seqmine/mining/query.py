"""What mining looks for, in the data's own codes and ticks."""

import math
from dataclasses import dataclass, replace
from typing import Self

from seqmine.errors import BudgetError, InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.mining.sharded.shard_cache import ShardCache
from seqmine.progress import activity
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import FEWEST_SHOWN, UNBOUNDED, GapTicks, Sequences
from seqmine.settings.mining import QuerySettings, SelectionSettings, Threshold
from seqmine.settings.values import parse_share

MAX_CUSTOMERS = 2**31 - 2
"""Counts are 32 bits wide."""
LEAST_LISTED = 2_000_000


@dataclass(frozen=True)
class Query:
    min_count: int
    gaps: GapTicks
    filters: Filters
    max_patterns: int
    max_listed: int
    """How many patterns may be found on the way to the `max_patterns` that may be kept."""
    workers: Workers

    @property
    def resources(self) -> Resources:
        return self.workers.resources

    @property
    def counts_skips(self) -> bool:
        """Whether a basket matters even when it holds nothing frequent."""
        return self.gaps.max_skip < UNBOUNDED

    def on_threads(self) -> Self:
        """For work that is put off until the workers may have gone."""
        return replace(self, workers=Workers(self.resources))

    @classmethod
    def of(
        cls,
        sequences: Sequences,
        settings: QuerySettings,
        min_count: int,
        workers: Workers,
        max_listed: int = 0,
    ) -> Self:
        if sequences.customers > MAX_CUSTOMERS:
            raise InputError(f"The weights add up to {sequences.customers:,}; the most is {MAX_CUSTOMERS:,}.")
        return cls(
            min(min_count, MAX_CUSTOMERS + 1),
            sequences.clock.gaps(settings),
            Filters.of(sequences.items, settings),
            settings.max_patterns,
            max_listed or settings.max_patterns,
            workers,
        )


def listing_limit(settings: SelectionSettings) -> int:
    """A query's `max_listed`."""
    return settings.max_patterns if settings.patterns == "all" else max(settings.max_patterns, LEAST_LISTED)


def stated_min_count(settings: Threshold, customers: int) -> int | None:
    """The threshold, unless it has to be searched for."""
    if settings.min_support is not None:
        return max(1, math.ceil(parse_share(settings.min_support) * customers))
    return settings.min_count or (FEWEST_SHOWN if settings.by_value else None)


class TooManyPatternsError(BudgetError):
    """Unlike a lack of memory, this is the same on every machine."""


@dataclass(frozen=True)
class Budget:
    """What one stage may still find and allocate, and what to tell the user if that isn't enough."""

    query: Query
    found: int
    """Frequent patterns before this stage."""
    stage: str
    fits: str = ""
    """An option under which mining would have ended before this stage."""

    def announce(self) -> None:
        activity.debug("Counting %s, at a threshold of %s", self.stage, f"{self.query.min_count:,}")

    def allow_patterns(self, more: int, bytes_each: int) -> None:
        if self.found + more > self.query.max_listed:
            raise TooManyPatternsError(
                f"More than {self.query.max_listed:,} patterns are frequent (--max-patterns), "
                f"at {self.stage}. {self._advice('--max-patterns')}"
            )
        self.allow_bytes(more * bytes_each)

    def allow_bytes(self, size: int) -> None:
        resources = self.query.resources
        # Asking the system costs more than a small allocation does.
        if size > max(1 << 20, resources.memory_limit >> 8) and size > resources.free_memory():
            self.query.workers.cache(ShardCache).clear()
            resources.require(size, f"Mining {self.stage}", self._advice("--memory-limit"))

    def _advice(self, limit: str) -> str:
        fits = (
            f"{self.fits} would stop before it, at {self.found:,} patterns. Or raise"
            if self.fits and self.found <= self.query.max_patterns
            else "Raise"
        )
        return (
            f"{fits} --min-count above {self.query.min_count:,} (or --min-support), "
            f"give no threshold to get one that fits, or raise {limit}."
        )

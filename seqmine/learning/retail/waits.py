"""Who waited for each step of a journey, for how long, and whether they took it.

A customer waits for a step from when they first complete the steps before it, if they have never had any of its items.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Bools, Floats, Int64s, Words, groups_of, take_groups, to_arrow
from seqmine.matching import trace_progress
from seqmine.sequences.model import UNBOUNDED, GapTicks, Items, Shard

CodedJourney = Sequence[Sequence[int]]


class Waits(NamedTuple):
    """For one step. Each array is (customers of the shard)."""

    waited: Bools
    since: Int64s
    """When the step before was taken."""
    took_after: Int64s
    """The ticks from then to the step, or `UNBOUNDED`."""
    spend: Floats
    """What the step cost: not a number where that is unknown, and 1 an item where the data has no values."""


def code_journey(journey: Sequence[Sequence[str]], items: Items) -> CodedJourney:
    """From item ids."""
    return [[items.find(name)[0] for name in step] for step in journey]


def find_waits(shard: Shard, journey: CodedJourney, gaps: GapTicks) -> list[Waits]:
    """For each step after the first."""
    times, found = shard.histories.times, []
    began, last = _first_completion(shard, journey[:1], gaps)
    for length, step in enumerate(journey[1:], 2):
        waited = began.copy()
        for item in step:
            has_item, first = _first_completion(shard, [[item]], gaps)
            waited &= ~has_item | (first > last)
        took, basket = _first_completion(shard, journey[:length], gaps)
        found.append(
            Waits(
                waited=waited,
                since=times[last],
                took_after=np.where(took, times[basket] - times[last], UNBOUNDED),
                spend=_spend(shard, basket, step),
            )
        )
        began, last = took, basket
    return found


def lasting_hashes(shard: Shard, customers: Int64s) -> Words:
    """A random number for each customer that depends on their id alone.

    Control groups follow from it, so unlike `hash_ids` it must stay the same from one version to the next.
    """
    ids = shard.customer_ids.take(to_arrow(customers)).to_pylist()
    return np.frombuffer(
        b"".join(hashlib.blake2b(name.encode(), digest_size=8).digest() for name in ids), "<u8"
    )


def _first_completion(shard: Shard, pattern: CodedJourney, gaps: GapTicks) -> tuple[Bools, Int64s]:
    """Who has the pattern, and the basket that completes it."""
    progress = trace_progress(shard, pattern, gaps)
    return progress.steps == len(pattern), progress.baskets[:, -1]


def _spend(shard: Shard, baskets: Int64s, step: Sequence[int]) -> Floats:
    starts, entries = take_groups(shard.histories.item_starts, baskets)
    values = np.ones(len(entries)) if shard.values is None else shard.values[entries]
    in_step = np.where(np.isin(shard.histories.items[entries], step), values, 0)
    return np.bincount(groups_of(starts), in_step, len(baskets)).astype(np.float64)

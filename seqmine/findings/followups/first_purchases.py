"""Each customer's first purchase of each item, and each basket's exposure: how much it took up that was new."""

from typing import NamedTuple

import numpy as np

from seqmine.findings.batches import CustomerBatch
from seqmine.findings.pairs.counting import item_runs
from seqmine.findings.pairs.order import ItemTimes
from seqmine.findings.scope import Scope
from seqmine.findings.time_slots import TimeSlots
from seqmine.kernels.arrays import Floats, Indexes, Int32s, Int64s
from seqmine.kernels.compiling import kernel
from seqmine.sequences.constraints import is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks

COVARIATES = SLOT, DEPTH, SIZE = 0, 1, 2
"""A basket's slot of time, how many items its customer had before it, and how many new ones it has."""
DEPTH_LEVELS, SIZE_LEVELS = 16, 8
"""Each level of depth is twice the last, and each of size three times."""
_LEAST_REMAINING = 0.01


class ExposureRules(NamedTuple):
    rows: Int32s
    tested_rows: int
    shares: Floats
    """(item codes) Each item's share of all first purchases."""
    slots: TimeSlots
    gaps: GapTicks
    depth_levels: Int64s
    size_levels: Int64s
    """The level of each depth and of each size. The last entry is also that of all higher ones."""


class FirstPurchases(NamedTuple):
    """A batch's. A step is a basket that has any item new to its customer."""

    starts: Int64s
    """(customers + 1) Each customer's entries, in time order."""
    rows: Indexes
    steps: Indexes
    """(entries) A tested item's row, and the step that first has it."""
    step_starts: Int64s
    """(customers + 1)"""
    exposures: Floats
    """(steps) Its new items, over the share of all first purchases that goes to items which the customer lacked.

    So those who have had the common items are expected to take up rarer ones. A first basket follows nothing: 0.
    """
    levels: Indexes
    """(steps, covariates) The levels of all covariates are numbered in one series."""
    windows: Indexes
    """(steps, 2) The range of the steps that follow it within the gaps."""


def exposure_rules(scope: Scope, window: int) -> ExposureRules:
    def levels(factor: int, count: int) -> Int64s:
        bounds = factor ** np.arange(1, count)
        return np.searchsorted(bounds, np.arange(bounds[-1] + 1), "right")

    return ExposureRules(
        rows=scope.rows,
        tested_rows=len(scope.frequent),
        shares=scope.profile.buyers / scope.profile.buyers.sum(),
        slots=scope.slots,
        gaps=scope.evidence_gaps._replace(max_gap=window),
        depth_levels=scope.slots.total + levels(2, DEPTH_LEVELS),
        size_levels=scope.slots.total + DEPTH_LEVELS + levels(3, SIZE_LEVELS),
    )


def first_times(item_rows: Int32s, rows: int, batch: CustomerBatch) -> ItemTimes:
    runs = item_runs(item_rows, rows, batch)
    entries = runs.run_starts[-1]
    first_baskets = np.repeat(batch.basket_starts[:-1].astype(np.uint32), np.diff(runs.run_starts))
    return ItemTimes(
        starts=runs.run_starts,
        rows=runs.rows[:entries],
        positions=first_baskets + runs.baskets[runs.purchase_starts[:entries]],
        times=batch.times,
        are_baskets=True,
        keys=np.empty((entries, 0)),
    )


@kernel
def first_purchases(rules: ExposureRules, batch: CustomerBatch) -> FirstPurchases:
    customers, (first, stop) = len(batch.tested), (batch.basket_starts[0], batch.basket_starts[-1])
    purchases = batch.item_starts[stop] - batch.item_starts[first] + 1
    found = FirstPurchases(
        starts=np.zeros(customers + 1, np.int64),
        rows=np.empty(purchases, np.uint32),
        steps=np.empty(purchases, np.uint32),
        step_starts=np.zeros(customers + 1, np.int64),
        exposures=np.empty(stop - first),
        levels=np.empty((stop - first, len(COVARIATES)), np.uint32),
        windows=np.empty((stop - first, 2), np.uint32),
    )
    last_buyers, baskets = np.full(len(rules.rows), -1, np.int32), np.empty(stop - first, np.int64)
    entries = steps = 0
    for customer in range(customers):
        depth, remaining = 0, 1.0
        for basket in range(batch.basket_starts[customer], batch.basket_starts[customer + 1]):
            new, taken = 0, 0.0
            for at in range(np.uint64(batch.item_starts[basket]), np.uint64(batch.item_starts[basket + 1])):
                item = np.uint32(batch.items[at])
                is_new, last_buyers[item] = last_buyers[item] != customer, customer
                found.rows[np.uint64(entries)], found.steps[np.uint64(entries)] = rules.rows[item], steps
                entries += is_new & (rules.rows[item] < rules.tested_rows)
                new += is_new
                taken += is_new * rules.shares[item]
            if new:
                baskets[steps] = basket
                found.exposures[steps] = (
                    new / max(remaining - taken / 2 * (1 - 1 / new), _LEAST_REMAINING) if depth else 0
                )
                found.levels[steps, SLOT] = (batch.times[basket] - rules.slots.origin) // rules.slots.width
                found.levels[steps, DEPTH] = rules.depth_levels[min(depth, len(rules.depth_levels) - 1)]
                found.levels[steps, SIZE] = rules.size_levels[min(new, len(rules.size_levels) - 1)]
                depth, remaining, steps = depth + new, remaining - taken, steps + 1
        found.starts[customer + 1], found.step_starts[customer + 1] = entries, steps
        opens = closes = found.step_starts[customer]
        for step in range(found.step_starts[customer], steps):
            while opens < steps and is_too_soon(batch.times, baskets[step], baskets[opens], rules.gaps):
                opens += 1
            while closes < steps and not is_too_late(batch.times, baskets[step], baskets[closes], rules.gaps):
                closes += 1
            found.windows[step, 0], found.windows[step, 1] = opens, max(opens, closes)
    return found

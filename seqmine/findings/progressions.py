"""Progressions: customers who have two items tend to have one of them later, however slowly they move on."""

from functools import partial

import numpy as np

from seqmine.findings.batches import CustomerBatch
from seqmine.findings.pairs.counting import ItemRuns, PairCounts, item_runs
from seqmine.findings.pairs.order import EARLIER, FIRST_KEY, KEYS, LATER, UNTIED, ItemTimes, count_orders
from seqmine.findings.pairs.selection import fold_pairs, pair_table, passing, sample_pairs, shortlist
from seqmine.findings.result import KindResult
from seqmine.findings.scope import Scope
from seqmine.findings.significance import binomial_z, q_values_of
from seqmine.findings.time_slots import TimeSlots
from seqmine.findings.windows import default_windows
from seqmine.kernels.arrays import Floats, Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel
from seqmine.sequences.model import UNBOUNDED

LEAST_SHARE = 0.6
"""Of the customers who had one item later than the other."""
_SALES_QUANTILE, _OWN_RANK = 0, 1
"""Beside its time, a purchase is placed among all sales of its item, and among all purchases of its customer.

The first rules out seasons and launches. The second rules out customers who shop less and less: a rare item then
tends to come before the mean time of a common one.
"""
_SCREEN_Z = 3


def find_progressions(scope: Scope) -> KindResult:
    clock = scope.sequences.clock
    sold = np.pad(scope.sales.cumsum(1), ((0, 0), (1, 0)))
    mean_times = partial(_mean_times, scope.rows, scope.slots, sold / np.maximum(sold[:, -1:], 1))
    # What a window holds is a journey or a follow-up, and the quantiles are too coarse to judge it.
    slow = max(clock.ticks(default_windows(clock, scope.profile)[-1], "--windows"), 2 * scope.slots.width)
    obstacle = _obstacle(scope, slow)
    gaps = scope.evidence_gaps._replace(max_gap=scope.windows[-1].ticks)
    blocks = count_orders(scope, mean_times, gaps, scope.floor, with_keys=True) if not obstacle else ()
    found, tests = shortlist(scope, blocks, partial(_screen, scope.floor), columns=7)
    q_values = q_values_of(_z_scores(found), tests)
    chosen = scope.select(q_values, passing(scope, found[:, :2]))
    pairs, (customers, later, earlier), q_values = found[chosen, :2], found[chosen, 2:5].T, q_values[chosen]

    samples = sample_pairs(scope, mean_times, gaps, pairs, later)
    is_slow = samples.waits[1] * clock.ticks_per_unit > slow
    proven, passes = q_values <= scope.false_discovery_rate, passing(scope, pairs)
    ranked = np.lexsort((earlier - later, np.where(proven, 0, q_values)))
    folded, hidden = (
        fold_pairs(scope, pairs, samples, ranked[(is_slow & side)[ranked]]) for side in (passes, ~passes)
    )
    figures = {
        "customers": customers,
        "count": later,
        "reverse_count": earlier,
        "q_value": q_values,
        "proven": proven,
    }
    result = KindResult(pair_table(scope, pairs, folded, figures, samples.waits), tests, (), len(hidden))
    return result._replace(obstacle=obstacle or result.obstacle)


def _obstacle(scope: Scope, slow: int) -> str:
    first, last = scope.sequences.period
    if scope.slots.total == 1:
        return "the data has no calendar"
    if last - first <= slow:
        return "the period is too short for a slow move"
    if scope.windows[-1].ticks <= slow or scope.gaps.max_skip < UNBOUNDED:
        return "the limits between steps rule out a slow move"
    return ""


def _screen(floor: int, block: PairCounts) -> tuple[Int64s, Floats]:
    """The promising pairs, the likelier way round, and their z-scores.

    The columns are the two rows; the customers who had both, the second later, and earlier; and then the least
    lead of later over earlier by any key, and the customers whom it is among.
    """
    counts = block.counts[1:]
    way = np.sign(counts[:, LATER] - counts[:, EARLIER])
    lead = np.minimum(*(way * counts[:, FIRST_KEY + key] for key in range(KEYS)))
    kept = np.flatnonzero(lead >= _SCREEN_Z * np.sqrt(counts[:, UNTIED] + 1))
    columns = (
        block.rows,
        block.others,
        block.buyers,
        counts[:, LATER],
        counts[:, EARLIER],
        lead,
        counts[:, UNTIED],
    )
    rows = np.array([column[kept] for column in columns]).T
    rows = np.where(way[kept, None] > 0, rows, rows[:, [1, 0, 2, 4, 3, 5, 6]])
    rows = rows[rows[:, 3] >= floor]
    return rows, _z_scores(rows)


def _z_scores(rows: Int64s) -> Floats:
    """The weaker of the sign tests by time and by key, with a correction for continuity; 0 for too small a share."""
    later, earlier, key_lead, untied = rows[:, 3:].T
    leading, customers = np.array([later, (untied + key_lead) / 2]), np.array([later + earlier, untied])
    z_scores = binomial_z(leading - 0.5, customers / 2, customers)
    return np.asarray(np.where(leading >= LEAST_SHARE * customers, z_scores, 0).min(0))


def _mean_times(item_rows: Int32s, slots: TimeSlots, quantiles: Floats, batch: CustomerBatch) -> ItemTimes:
    """`quantiles` has the share of each row's sales that come before each slot, and after the last."""
    runs = item_runs(item_rows, len(quantiles) - 1, batch)
    entries = runs.run_starts[-1]
    means = ItemTimes(
        starts=runs.run_starts,
        rows=runs.rows[:entries],
        positions=np.arange(entries, dtype=np.uint32),
        times=np.empty(entries, np.int64),
        are_baskets=False,
        keys=np.empty((entries, KEYS)),
    )
    _fill_means(batch, runs, slots, quantiles, means)
    return means


@lean_kernel
def _fill_means(
    batch: CustomerBatch, runs: ItemRuns, slots: TimeSlots, quantiles: Floats, means: ItemTimes
) -> None:
    for customer in range(len(batch.tested)):
        first = batch.basket_starts[customer]
        times, item_starts = batch.times[first:], batch.item_starts[first:]
        for run in range(runs.run_starts[customer], runs.run_starts[customer + 1]):
            baskets, sold = (
                runs.baskets[runs.purchase_starts[run] : runs.purchase_starts[run + 1]],
                quantiles[runs.rows[run]],
            )
            elapsed = quantile = rank = 0.0
            for basket in baskets:
                place = (times[basket] - slots.origin) / slots.width
                slot = min(int(place), slots.total - 1)
                elapsed += times[basket] - times[0]
                quantile += sold[slot] + (sold[slot + 1] - sold[slot]) * (place - slot)
                rank += item_starts[basket] + item_starts[basket + 1] - 2 * item_starts[0]
            means.times[run] = times[0] + int(elapsed / len(baskets))
            means.keys[run, _SALES_QUANTILE], means.keys[run, _OWN_RANK] = (
                quantile / len(baskets),
                rank / len(baskets),
            )

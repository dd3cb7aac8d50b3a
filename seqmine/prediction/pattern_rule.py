"""The pattern rule: where a pattern's first baskets have occurred, the rest is expected."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.kernels.arrays import (
    Int32s,
    Int64s,
    Words,
    groups_of,
    spans,
    take_groups,
    to_arrow,
    to_lists,
    to_texts,
    transpose,
    with_nulls,
)
from seqmine.kernels.bits import bit, lowest_bit, without_lowest, words_for
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.latest_occurrences import LAST_END, LAST_START, NODE, LatestMatches, walk_tree
from seqmine.matching.pattern_tree import PatternTree, grow_tree
from seqmine.prediction.points import ranks_within
from seqmine.prediction.scoring_set import ScoringSet
from seqmine.prediction.step_statistics import StepStatistics
from seqmine.sequences.constraints import is_past_span, is_too_late
from seqmine.sequences.customers import take_customers
from seqmine.sequences.model import GapTicks, Histories, Items
from seqmine.sequences.patterns import CodedPatterns, pattern_column, take_patterns
from seqmine.settings.prediction import PredictSettings
from seqmine.settings.values import parse_share
from seqmine.text.tables import relabel

STATUSES = ("open", "completed", "expired")
_OPEN, _COMPLETED, _EXPIRED = range(3)
_NO_TARGET = -1
_FIRST_TIER, _TIER_GROWTH = 32, 4

log = logging.getLogger("seqmine")


class _Cases(NamedTuple):
    """A case is a pattern, split into a prefix and a remainder. The most confident comes first."""

    prefixes: Int32s
    """(cases) The prefix's node."""
    wholes: Int32s
    """(cases) The whole pattern's node."""
    step_starts: Int64s
    """(cases + 1) Case c's next step is `step_items[step_starts[c]:step_starts[c + 1]]`."""
    step_items: Int32s
    node_starts: Int64s
    """(nodes + 1) The cases with node n as prefix are `by_node[node_starts[n]:node_starts[n + 1]]`."""
    by_node: Int32s


class _RowLimits(NamedTuple):
    """Which predictions are wanted."""

    rows: Int64s
    """(customers) How many more each may have."""
    target: int
    new_only: bool
    now: int
    gaps: GapTicks


class _RuleBuffers(NamedTuple):
    applicable: Words
    """A bit for each case. Zeros between customers."""
    node_rows: Int64s
    """(nodes) Each node's latest row in the matches, or -1."""
    item_baskets: Int64s
    """(items) Each item's latest basket, or -1."""
    times: Int64s
    """(most baskets + 1) One customer's times and then now, the soonest that their next basket can come."""


class _Tier(NamedTuple):
    """Some consecutive cases, and the tree of their patterns."""

    first: int
    tree: PatternTree
    cases: _Cases


class PatternRule:
    """Confidences and waits are those of the run's customers, whoever is scored.

    Where few rows are wanted, the cases are tried in ever larger tiers, each only on the customers who still
    lack rows.
    """

    def __init__(
        self,
        patterns: CodedPatterns,
        steps: StepStatistics,
        settings: PredictSettings,
        scoring_set: ScoringSet,
    ):
        target = _NO_TARGET if scoring_set.target is None else scoring_set.target
        nexts, goals = _splits(patterns, settings.prefix_length, target)
        if not len(nexts):
            log.info(_why_nothing_applies(patterns, settings))
        confidences = steps.funnel[goals] / steps.funnel[nexts - 1]
        order = np.argsort(-confidences, kind="stable")
        nexts, confidences = nexts[order], confidences[order]
        rows = groups_of(patterns.basket_starts)[nexts]
        firsts, stops = patterns.basket_starts[rows], patterns.basket_starts[rows + 1]

        self._clock = scoring_set.sequences.clock
        self._top = (settings.top or len(rows)) if scoring_set.target is None else 1
        self._wanted = _RowLimits(
            np.empty(0, np.int64), target, settings.new_only, scoring_set.now, self._clock.gaps(settings)
        )
        similarity = parse_share(settings.similarity) if settings.similarity else Fraction(1)
        self._tiers, first, size = [], 0, _FIRST_TIER + _TIER_GROWTH * self._top
        while first < len(rows):
            some = take_patterns(patterns, rows[first : first + size])
            tree, nodes = grow_tree(some, len(scoring_set.items), similarity)
            self._tiers.append(
                _Tier(first, tree, _cases(some, (nexts - firsts)[first : first + size], tree, nodes))
            )
            first, size = first + size, size * _TIER_GROWTH

        remainders, waits = _spell(patterns, nexts, stops, scoring_set.items), steps.waits[nexts]
        self._columns = {
            "pattern": _spell(patterns, firsts, stops, scoring_set.items),
            "prefix_length": to_arrow((nexts - firsts).astype(np.int32)),
            "remainder": remainders,
            **(
                {} if scoring_set.items.labels is None else {"labels": relabel(remainders, scoring_set.items)}
            ),
            "confidence": to_arrow(confidences),
            "usual_wait": with_nulls(to_arrow(waits), np.isnan(waits)),
        }

    def predict(self, ids: pa.Array, histories: Histories) -> pa.RecordBatch:
        parts, lacking = [np.empty((4, 0), np.int64)], np.full(len(ids), self._top)
        for tier in self._tiers:
            waiting = np.flatnonzero(lacking)
            for found in _try(
                tier, take_customers(histories, waiting), self._wanted._replace(rows=lacking[waiting])
            ):
                found[0], found[1] = waiting[found[0]], found[1] + tier.first
                lacking -= np.bincount(found[0], minlength=len(ids))
                parts.append(found)
        found = np.concatenate(parts, axis=1)
        if len(self._tiers) > 1:
            found = found.take(found[0].argsort(kind="stable"), axis=1)
        customers, chosen, times, statuses = found
        return pa.record_batch(
            {
                "customer": ids.take(to_arrow(customers)),
                "rank": to_arrow(ranks_within(customers)),
                **{name: column.take(to_arrow(chosen)) for name, column in self._columns.items()},
                "matched_at": self._clock.to_arrow(times),
                "status": to_texts(STATUSES).take(to_arrow(statuses)),
            }
        )


def _cases(patterns: CodedPatterns, prefix_lengths: Int64s, tree: PatternTree, nodes: Int32s) -> _Cases:
    """One for each pattern. `nodes` has the node that each of their baskets reaches."""
    nexts = patterns.basket_starts[:-1] + prefix_lengths
    step_starts, entries = take_groups(patterns.item_starts, nexts)
    node_starts, by_node = transpose(np.arange(len(nexts), dtype=np.int32), nodes[nexts - 1], len(tree.steps))
    return _Cases(
        prefixes=nodes[nexts - 1],
        wholes=nodes[patterns.basket_starts[1:] - 1],
        step_starts=step_starts,
        step_items=patterns.items[entries],
        node_starts=node_starts,
        by_node=by_node,
    )


def _try(tier: _Tier, histories: Histories, wanted: _RowLimits) -> Iterator[Int64s]:
    """(4, predictions) As `_apply` gives them, for a block of customers at a time."""
    _, tree, cases = tier
    for matches in walk_tree(tree, histories, wanted.gaps):
        nodes, most = matches.rows[:, NODE], wanted.rows[matches.first :][: len(matches.starts) - 1].sum()
        found = np.empty((4, min(np.diff(cases.node_starts)[nodes].sum(), most)), np.int64)
        scratch = _RuleBuffers(
            applicable=np.zeros(words_for(len(cases.prefixes)), np.uint64),
            node_rows=np.full(len(tree.steps), -1),
            item_baskets=np.full(len(tree.holder_starts) - 1, -1),
            times=np.empty(np.diff(histories.basket_starts).max() + 1, np.int64),
        )
        yield found[:, : _apply(cases, wanted, histories, matches, scratch, found)]


def _splits(patterns: CodedPatterns, prefix_length: int | None, target: int) -> tuple[Int64s, Int64s]:
    """For each case, the basket that comes next and the one whose confidence counts."""
    owners = groups_of(patterns.basket_starts)
    baskets = np.arange(len(owners))
    places, lasts = baskets - patterns.basket_starts[owners], patterns.basket_starts[owners + 1] - 1
    if target == _NO_TARGET:
        goals, by_default = lasts, baskets == lasts
    else:
        holders = np.append(groups_of(patterns.item_starts)[patterns.items == target], len(baskets))
        goals, by_default = holders[np.searchsorted(holders, baskets)], np.ones(len(baskets), np.bool_)
    wanted = by_default if prefix_length is None else places == prefix_length
    nexts = np.flatnonzero(wanted & (places > 0) & (goals <= lasts))
    return nexts, goals[nexts]


def _why_nothing_applies(patterns: CodedPatterns, settings: PredictSettings) -> str:
    length = settings.prefix_length or 1
    longest = np.diff(patterns.basket_starts).max(initial=0)
    if longest > length:
        return (
            f"No pattern of the run has {settings.target!r} after basket {length}. Mine with --ends-with "
            f"{settings.target!r} or a lower threshold, or use --method model."
        )
    return f"No pattern of the run goes on after basket {length}: the longest has {longest}."


def _spell(patterns: CodedPatterns, firsts: Int64s, stops: Int64s, items: Items) -> pa.Array:
    """Runs of the patterns' baskets, as lists of lists of ids."""
    starts, chosen = spans(firsts, stops)
    baskets = pattern_column(patterns, items).values
    return to_lists(starts, baskets.take(to_arrow(chosen)))


@lean_kernel
def _apply(
    cases: _Cases,
    wanted: _RowLimits,
    histories: Histories,
    matches: LatestMatches,
    scratch: _RuleBuffers,
    found: Int64s,
) -> int:
    """Fill `found` with the customer, case, time and status of each prediction. Gives their number."""
    applicable, filled = scratch.applicable, 0
    for index in range(len(matches.starts) - 1):
        customer, own_rows = matches.first + index, matches.starts[index]
        if own_rows == matches.starts[index + 1]:
            continue
        _mark(cases, histories, matches, index, scratch)
        first, full = histories.basket_starts[customer], filled + wanted.rows[customer]
        coming = histories.basket_starts[customer + 1] - first
        for basket in range(coming):
            scratch.times[basket] = histories.times[first + basket]
        scratch.times[coming] = wanted.now
        for word in range(len(applicable)):
            bits, applicable[word] = applicable[word], 0
            while bits and filled < full:
                case = 64 * word + lowest_bit(bits)
                bits = without_lowest(bits)
                match = matches.rows[scratch.node_rows[cases.prefixes[case]]]
                expired = is_too_late(scratch.times, match[LAST_END], coming, wanted.gaps) or is_past_span(
                    scratch.times, match[LAST_START], coming, wanted.gaps
                )
                end, status = first + match[LAST_END], _EXPIRED if expired else _OPEN
                if wanted.target != _NO_TARGET:
                    arrived = scratch.item_baskets[wanted.target] >= (first if wanted.new_only else end + 1)
                    if arrived or expired:
                        continue
                elif wanted.new_only and _had_next_step(cases, case, scratch.item_baskets, first):
                    continue
                elif scratch.node_rows[cases.wholes[case]] >= own_rows:
                    status = _COMPLETED
                found[0, filled], found[1, filled] = customer, case
                found[2, filled], found[3, filled] = histories.times[end], status
                filled += 1
    return filled


@lean_step
def _mark(
    cases: _Cases, histories: Histories, matches: LatestMatches, index: int, scratch: _RuleBuffers
) -> None:
    """Enter one customer's items, nodes and applicable cases."""
    customer = matches.first + index
    for basket in range(histories.basket_starts[customer], histories.basket_starts[customer + 1]):
        for entry in range(histories.item_starts[basket], histories.item_starts[basket + 1]):
            scratch.item_baskets[histories.items[entry]] = basket
    for row in range(matches.starts[index], matches.starts[index + 1]):
        node = matches.rows[row, NODE]
        scratch.node_rows[node] = row
        for case in cases.by_node[cases.node_starts[node] : cases.node_starts[node + 1]]:
            scratch.applicable[case >> 6] |= bit(case)


@lean_step
def _had_next_step(cases: _Cases, case: int, item_baskets: Int64s, first: int) -> bool:
    """Whether the customer, whose baskets begin at `first`, has had every item of the next step."""
    for entry in range(cases.step_starts[case], cases.step_starts[case + 1]):
        if item_baskets[cases.step_items[entry]] < first:
            return False
    return True

"""Sequential rules made from patterns: after these steps, how often does that item follow?"""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Float32s, Floats, Int32s, Int64s, groups_of, spans, starts_of, take_groups
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching.latest_occurrences import ADJACENT, ENDS, LAST_END, NODE, LatestMatches, walk_tree
from seqmine.matching.pattern_tree import PatternTree, grow_tree
from seqmine.prediction.features.item_statistics import ItemFeatures, smoothed
from seqmine.sequences.customers import take_customers
from seqmine.sequences.model import GapTicks, Histories
from seqmine.sequences.patterns import CodedPatterns, take_patterns

_MOST_PATTERNS = 20_000
_LONGEST_ANTECEDENT = 4
_CUSTOMERS_A_JOB = 500
_PRIOR_WEIGHT = 20
"""A `next_rate` is smoothed with this many baskets at the item's popularity."""


class Rules(NamedTuple):
    """Each is a run of a pattern's consecutive steps, followed by one item of the step after."""

    patterns: CodedPatterns
    """The rules, with the item as their last basket."""
    tree: PatternTree
    nodes: Int32s
    """(rules) Ascending, so rules with the same earlier steps are consecutive."""
    starts: Int64s
    """(nodes + 1) The rules whose earlier steps are node n are `starts[n]` up to `starts[n + 1]`."""
    items: Int32s
    """(rules) The item that follows."""
    lengths: Int32s
    """(rules) The number of earlier steps."""


class RuleStatistics(NamedTuple):
    """How each rule fared in some histories."""

    confidence: Float32s
    """(rules) The share of customers with the earlier steps who went on to the item."""
    lift: Float32s
    """(rules) The confidence over the share of all customers with the item."""
    next_rate: Float32s
    """(rules) How often the item was in the very next basket."""
    next_rate_gain: Float32s
    """(rules) The same, less the item's popularity."""


def rules_in(patterns: CodedPatterns) -> CodedPatterns:
    """The rules within the commonest patterns, some more than once."""
    baskets = patterns.basket_starts[: _MOST_PATTERNS + 1]
    places = np.arange(baskets[-1]) - baskets[groups_of(baskets)]
    holders = groups_of(patterns.item_starts[: baskets[-1] + 1])
    reach_starts, firsts = spans(holders - np.minimum(places[holders], _LONGEST_ANTECEDENT), holders)
    entries = groups_of(reach_starts)

    # Every entry is also a basket of its own, so that a rule is just a list of baskets.
    pool_starts = np.append(patterns.item_starts[: baskets[-1]], len(holders) + np.arange(len(holders) + 1))
    starts, chosen = spans(firsts, holders[entries] + 1)
    chosen[starts[1:] - 1] = baskets[-1] + entries
    item_starts, taken = take_groups(pool_starts, chosen)
    return CodedPatterns(starts, item_starts, np.tile(patterns.items[: len(holders)], 2)[taken])


def index_rules(spelled: CodedPatterns, items: int) -> Rules:
    """The distinct rules, indexed by their earlier steps."""
    tree, reached = grow_tree(spelled, items)
    nodes, rows = np.unique(reached[spelled.basket_starts[1:] - 1], return_index=True)
    distinct = take_patterns(spelled, rows)
    starts = starts_of(np.bincount(tree.parents[nodes], minlength=len(tree.parents)))
    consequents = distinct.items[distinct.item_starts[distinct.basket_starts[1:]] - 1]
    lengths = np.diff(distinct.basket_starts).astype(np.int32) - 1
    return Rules(patterns=distinct, tree=tree, nodes=nodes, starts=starts, items=consequents, lengths=lengths)


def measure_rules(
    rules: Rules, histories: Histories, per_item: ItemFeatures, gaps: GapTicks, resources: Resources
) -> RuleStatistics:
    def tally(start: int, stop: int) -> Floats:
        some = take_customers(histories, np.arange(start, stop))
        tallies = np.zeros((len(rules.tree.parents), 3))
        for matches in walk_tree(rules.tree, some, gaps):
            _tally(matches, some, tallies)
        return tallies

    # They are whole numbers, so the split among threads changes no sum.
    parts = resources.map_ranges(tally, len(histories.weights), _CUSTOMERS_A_JOB)
    customers, chances, adjacent = np.sum(parts, axis=0).T
    parents, usual = rules.tree.parents[rules.nodes], per_item.popularity[rules.items]
    confidence = customers[rules.nodes] / np.maximum(customers[parents], 1)
    lift = confidence / np.maximum(per_item.buyers[rules.items], 1e-12)
    next_rate = smoothed(adjacent[rules.nodes], chances[parents], _PRIOR_WEIGHT, usual)
    found = RuleStatistics(
        confidence=confidence, lift=lift, next_rate=next_rate, next_rate_gain=next_rate - usual
    )
    return RuleStatistics(*np.array(found, np.float32))


@lean_kernel
def _tally(matches: LatestMatches, histories: Histories, tallies: Floats) -> None:
    """Add up each node's customers, ends that another basket follows, and ends right after the parent's."""
    rows = matches.rows
    for index in range(len(matches.starts) - 1):
        customer = matches.first + index
        weight = histories.weights[customer]
        last = histories.basket_starts[customer + 1] - histories.basket_starts[customer] - 1
        for row in range(matches.starts[index], matches.starts[index + 1]):
            node = rows[row, NODE]
            tallies[node, 0] += weight
            tallies[node, 1] += weight * (rows[row, ENDS] - (rows[row, LAST_END] == last))
            tallies[node, 2] += weight * rows[row, ADJACENT]

"""Patterns as evidence for single items: after these steps, how often does that item follow?"""

from typing import NamedTuple

import numpy as np

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats, Int32s, Int64s, groups_of, starts_of, take_groups
from seqmine.kernels.compiling import lean_kernel
from seqmine.matching.latest_occurrences import ADJACENT, ENDS, LAST_END, NODE, LatestMatches, walk_tree
from seqmine.matching.pattern_tree import PatternTree, grow_tree
from seqmine.prediction.features.item_statistics import ItemFacts
from seqmine.prediction.model.forest import Singles
from seqmine.prediction.moments import spans, take_customers
from seqmine.sequences.model import GapTicks, Histories
from seqmine.sequences.patterns import CodedPatterns, take_patterns

_MOST_PATTERNS = 20_000
_LONGEST_CLUE = 4
_CUSTOMERS_A_JOB = 500
_DOUBT = 20
"""An immediacy starts from this many baskets at the item's popularity."""


class Clues(NamedTuple):
    """Each is a run of a pattern's consecutive steps, followed by one item of the step after."""

    patterns: CodedPatterns
    """The clues, with the item as their last basket."""
    tree: PatternTree
    nodes: Int32s
    """(clues) Ascending, so clues with the same earlier steps are consecutive."""
    starts: Int64s
    """(nodes + 1) The clues whose earlier steps are node n are `starts[n]` up to `starts[n + 1]`."""
    items: Int32s
    """(clues) The item that follows."""
    lengths: Int32s
    """(clues) The number of earlier steps."""


class Evidence(NamedTuple):
    """How each clue fared in some histories."""

    confidence: Singles
    """(clues) The share of customers with the earlier steps who went on to the item."""
    lift: Singles
    """(clues) The confidence over the share of all customers with the item."""
    immediacy: Singles
    """(clues) How often the item was in the very next basket."""
    boost: Singles
    """(clues) The immediacy, less the item's popularity."""


def clues_in(patterns: CodedPatterns) -> CodedPatterns:
    """Those of the commonest patterns, with repeats."""
    baskets = patterns.basket_starts[: _MOST_PATTERNS + 1]
    places = np.arange(baskets[-1]) - baskets[groups_of(baskets)]
    holders = groups_of(patterns.item_starts[: baskets[-1] + 1])
    reach_starts, firsts = spans(holders - np.minimum(places[holders], _LONGEST_CLUE), holders)
    entries = groups_of(reach_starts)

    # Every entry is also a basket of its own, so that a clue is just a list of baskets.
    pool_starts = np.append(patterns.item_starts[: baskets[-1]], len(holders) + np.arange(len(holders) + 1))
    starts, chosen = spans(firsts, holders[entries] + 1)
    chosen[starts[1:] - 1] = baskets[-1] + entries
    item_starts, taken = take_groups(pool_starts, chosen)
    return CodedPatterns(starts, item_starts, np.tile(patterns.items[: len(holders)], 2)[taken])


def index_clues(spelled: CodedPatterns, items: int) -> tuple[Clues, Int64s]:
    """The distinct clues, and the row of each among those given."""
    tree, reached = grow_tree(spelled, items)
    nodes, rows = np.unique(reached[spelled.basket_starts[1:] - 1], return_index=True)
    distinct = take_patterns(spelled, rows)
    starts = starts_of(np.bincount(tree.parents[nodes], minlength=len(tree.parents)))
    outcomes = distinct.items[distinct.item_starts[distinct.basket_starts[1:]] - 1]
    lengths = np.diff(distinct.basket_starts).astype(np.int32) - 1
    return Clues(distinct, tree, nodes, starts, outcomes, lengths), rows


def weigh_clues(
    clues: Clues, histories: Histories, facts: ItemFacts, gaps: GapTicks, resources: Resources
) -> Evidence:
    def tally(start: int, stop: int) -> Floats:
        some = take_customers(histories, np.arange(start, stop))
        tallies = np.zeros((len(clues.tree.parents), 3))
        for matches in walk_tree(clues.tree, some, gaps):
            _tally(matches, some, tallies)
        return tallies

    # They are whole numbers, so the split among threads changes no sum.
    parts = resources.map_ranges(tally, len(histories.weights), _CUSTOMERS_A_JOB)
    customers, chances, adjacent = np.sum(parts, axis=0).T
    parents, usual = clues.tree.parents[clues.nodes], facts.popularity[clues.items]
    confidence = customers[clues.nodes] / np.maximum(customers[parents], 1)
    lift = confidence / np.maximum(facts.buyers[clues.items], 1e-12)
    immediacy = (adjacent[clues.nodes] + _DOUBT * usual) / (chances[parents] + _DOUBT)
    return Evidence(*np.array([confidence, lift, immediacy, immediacy - usual], np.float32))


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

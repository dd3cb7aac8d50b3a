"""Patterns as evidence for single items: after these steps, how often does that item follow?"""

from typing import NamedTuple

import numpy as np

from seqmine.arrays import Floats, Int32s, Int64s, groups_of, starts_of, take_groups
from seqmine.compiled import lean_kernel
from seqmine.prediction.knowledge import ItemFacts
from seqmine.prediction.moments import spans, take_customers
from seqmine.prediction.tree import Tree, grow_tree
from seqmine.prediction.walk import ADJACENT, ENDS, LAST_END, NODE, Matches, walk_tree
from seqmine.resources import Resources
from seqmine.sequences.model import GapTicks, Histories
from seqmine.sequences.patterns import CodedPatterns

MOST_PATTERNS = 20_000
"""The model reads this many of the commonest patterns."""
_LONGEST_CLUE = 4
_CUSTOMERS_A_JOB = 100
_DOUBT = 20
"""An immediacy starts from this many baskets at the item's popularity."""


class Clues(NamedTuple):
    """Each run of a pattern's consecutive steps, followed by one item of the step after."""

    patterns: CodedPatterns
    """The clues, with the item as their last basket."""
    tree: Tree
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

    confidence: Floats
    """(clues) The share of customers with the earlier steps who went on to the item."""
    lift: Floats
    """(clues) The confidence over the share of all customers with the item."""
    immediacy: Floats
    """(clues) How often the item was in the very next basket."""
    boost: Floats
    """(clues) The immediacy, less the item's popularity."""


def gather_clues(patterns: CodedPatterns, items: int) -> Clues:
    """The clues in the first `MOST_PATTERNS` patterns."""
    baskets = patterns.basket_starts[: MOST_PATTERNS + 1]
    places = np.arange(baskets[-1]) - baskets[groups_of(baskets)]
    holders = groups_of(patterns.item_starts[: baskets[-1] + 1])
    reaches = np.minimum(places[holders], _LONGEST_CLUE)
    entries = np.repeat(np.arange(len(holders)), reaches)
    lengths = np.arange(len(entries)) - starts_of(reaches)[entries] + 1

    # Every entry is also a basket of its own, so that a clue is just a list of baskets.
    pool_starts = np.concatenate(
        [patterns.item_starts[: baskets[-1]], len(holders) + np.arange(len(holders) + 1)]
    )
    pool_items = np.tile(patterns.items[: len(holders)], 2)

    def spell(entries: Int64s, lengths: Int64s) -> CodedPatterns:
        starts, chosen = spans(holders[entries] - lengths, holders[entries] + 1)
        chosen[starts[1:] - 1] = baskets[-1] + entries
        item_starts, taken = take_groups(pool_starts, chosen)
        return CodedPatterns(starts, item_starts, pool_items[taken])

    repeated = spell(entries, lengths)
    tree, reached = grow_tree(repeated, items)
    nodes, distinct = np.unique(reached[repeated.basket_starts[1:] - 1], return_index=True)
    entries, lengths = entries[distinct], lengths[distinct]
    starts = starts_of(np.bincount(tree.parents[nodes], minlength=len(tree.parents)))
    return Clues(spell(entries, lengths), tree, nodes, starts, pool_items[entries], lengths.astype(np.int32))


def tally_clues(clues: Clues, histories: Histories, gaps: GapTicks, resources: Resources) -> Floats:
    """(3, nodes) Customers, ends that another basket follows, and ends right after the parent's.

    They are whole numbers, so the split among threads changes no sum.
    """

    def tally(start: int, stop: int) -> Floats:
        some, tallies = (
            take_customers(histories, np.arange(start, stop)),
            np.zeros((len(clues.tree.parents), 3)),
        )
        for matches in walk_tree(clues.tree, some, gaps):
            _tally(matches, some, tallies)
        return tallies

    total: Floats = np.sum(resources.map_ranges(tally, len(histories.weights), _CUSTOMERS_A_JOB), axis=0)
    return total.T


def weigh_clues(clues: Clues, tallies: Floats, facts: ItemFacts, least: float) -> Evidence:
    """A clue with fewer than `least` customers gets zeros."""
    customers, chances, adjacent = tallies
    parents = clues.tree.parents[clues.nodes]
    common = customers[clues.nodes] >= max(least, 1)
    confidence = common * customers[clues.nodes] / np.maximum(customers[parents], 1)
    usual = facts.popularity[clues.items]
    immediacy = common * (adjacent[clues.nodes] + _DOUBT * usual) / (chances[parents] + _DOUBT)
    return Evidence(
        confidence, confidence / np.maximum(facts.buyers[clues.items], 1e-12), immediacy, immediacy - usual
    )


@lean_kernel
def _tally(matches: Matches, histories: Histories, tallies: Floats) -> None:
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

"""Finding every node of a pattern tree that occurs in each history.

`seqmine.matching` goes pattern by pattern and gives the first occurrence. A prediction needs the latest, for
one customer at a time, and lets a basket match part of a step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Int32s, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.matching.pattern_tree import ROOT, PatternTree
from seqmine.sequences.constraints import is_past_span, is_too_late, is_too_soon
from seqmine.sequences.model import GapTicks, Histories

NODE, LAST_END, LAST_START, ENDS, ADJACENT = range(5)
"""Columns of a match: its node; the last basket at which an occurrence ends, and the latest start of such
an occurrence, both counted from the customer's first; how many baskets end one; and how many of those come
straight after a basket that ends the parent."""

_MATCHES_A_BLOCK = 1 << 17
_NONE = -1


class LatestMatches(NamedTuple):
    first: int
    """The first of a run of customers."""
    starts: Int64s
    """(customers + 1) Customer `first + c` has `rows[starts[c]:starts[c + 1]]`, parents before children."""
    rows: Int32s
    """(matches, 5)"""


class _StepBaskets(NamedTuple):
    """For each step, a linked list of the baskets of one customer that match it, in time order."""

    heads: Int32s
    """(steps) The first link, or `_NONE`."""
    lasts: Int32s
    """(steps) The last basket, or `_NONE`."""
    items_held: Int32s
    """(steps) Zeros between baskets."""
    seen: Int32s
    """(steps) The steps that have a list."""
    links: Int32s
    """(room, 2) A basket, and the next link."""


class _Stack(NamedTuple):
    """The nodes from the root to where the search stands, by depth."""

    cursors: Int64s
    """(depths) The next sibling to try."""
    stops: Int64s
    """(depths) The end of the siblings."""
    lengths: Int64s
    """(depths) How many occurrences the node has."""
    occurrences: Int32s
    """(depths, baskets, 2) Each basket that ends an occurrence, and the latest start of one that ends there."""


def walk_tree(tree: PatternTree, histories: Histories, gaps: GapTicks) -> Iterator[LatestMatches]:
    """The matches in blocks of whole customers, whose size doesn't grow with the number of customers."""
    steps, customers = len(tree.needed), len(histories.weights)
    longest = int(np.diff(histories.basket_starts).max(initial=0))
    reach = np.concatenate([[0], np.cumsum(np.diff(tree.holder_starts)[histories.items])])
    links = int(np.diff(reach[histories.item_starts[histories.basket_starts]]).max(initial=0))
    step_baskets = _StepBaskets(
        heads=np.full(steps, _NONE, np.int32),
        lasts=np.full(steps, _NONE, np.int32),
        items_held=np.zeros(steps, np.int32),
        seen=np.empty(steps, np.int32),
        links=np.empty((min(links, longest * steps), 2), np.int32),
    )
    depths = _height(tree) + 1
    cursors, stops, lengths = np.empty((3, depths), np.int64)
    stack = _Stack(
        cursors=cursors, stops=stops, lengths=lengths, occurrences=np.empty((depths, longest, 2), np.int32)
    )
    first = 0
    while first < customers:
        rows = np.empty((_MATCHES_A_BLOCK + len(tree.steps), 5), np.int32)
        starts = np.zeros(customers - first + 1, np.int64)
        done = _walk(tree, histories, gaps, first, step_baskets, stack, starts, rows)
        yield LatestMatches(first, starts[: done + 1], rows[: starts[done]])
        first += done


def _height(tree: PatternTree) -> int:
    node, height = len(tree.parents) - 1, 0
    while node != ROOT:
        node, height = int(tree.parents[node]), height + 1
    return height


@lean_kernel
def _walk(
    tree: PatternTree,
    histories: Histories,
    gaps: GapTicks,
    first: int,
    step_baskets: _StepBaskets,
    stack: _Stack,
    starts: Int64s,
    rows: Int32s,
) -> int:
    """Fill `rows` until another customer might not fit. Gives the number of customers done."""
    steps, child_starts, openers = tree.steps, tree.child_starts, tree.openers
    heads, lasts, seen, links = step_baskets.heads, step_baskets.lasts, step_baskets.seen, step_baskets.links
    cursors, stops, lengths, occurrences = stack
    done = filled = 0
    while done + 1 < len(starts) and filled + len(steps) <= len(rows):
        base = histories.basket_starts[first + done]
        times = histories.times[base : histories.basket_starts[first + done + 1]]
        found = _find_steps(tree, histories, base, len(times), step_baskets)
        for index in range(found):
            if openers[seen[index]] == ROOT:
                continue
            depth = 0
            cursors[0], stops[0] = openers[seen[index]], openers[seen[index]] + 1
            while depth >= 0:
                node = cursors[depth]
                after = occurrences[depth - 1, 0, 0] if depth else _NONE
                while node < stops[depth] and lasts[steps[node]] <= after:
                    node += 1
                if node == stops[depth]:
                    depth -= 1
                    continue
                cursors[depth] = node + 1
                ends, adjacent = _extend(occurrences, lengths, depth, links, heads[steps[node]], times, gaps)
                if ends:
                    rows[filled, NODE] = node
                    rows[filled, LAST_END] = occurrences[depth, ends - 1, 0]
                    rows[filled, LAST_START] = occurrences[depth, ends - 1, 1]
                    rows[filled, ENDS] = lengths[depth] = ends
                    rows[filled, ADJACENT] = adjacent
                    filled += 1
                    depth += 1
                    cursors[depth], stops[depth] = child_starts[node], child_starts[node + 1]
        for index in range(found):
            heads[seen[index]] = lasts[seen[index]] = _NONE
        done += 1
        starts[done] = filled
    return done


@lean_step
def _find_steps(
    tree: PatternTree, histories: Histories, base: int, baskets: int, step_baskets: _StepBaskets
) -> int:
    """List where each step matches. Gives the number of steps that match anywhere."""
    heads, lasts, items_held, seen, links = step_baskets
    items, holder_starts, holders, needed = histories.items, tree.holder_starts, tree.holders, tree.needed
    found = linked = 0
    for basket in range(baskets - 1, -1, -1):
        begin, end = histories.item_starts[base + basket], histories.item_starts[base + basket + 1]
        for entry in range(begin, end):
            for index in range(holder_starts[items[entry]], holder_starts[items[entry] + 1]):
                holder = holders[index]
                items_held[holder] += 1
                if items_held[holder] == needed[holder]:
                    if heads[holder] == _NONE:
                        lasts[holder], seen[found] = basket, holder
                        found += 1
                    links[linked, 0], links[linked, 1] = basket, heads[holder]
                    heads[holder] = linked
                    linked += 1
        for entry in range(begin, end):
            for index in range(holder_starts[items[entry]], holder_starts[items[entry] + 1]):
                items_held[holders[index]] = 0
    return found


@lean_step
def _extend(
    occurrences: Int32s, lengths: Int64s, depth: int, links: Int32s, link: int, times: Int64s, gaps: GapTicks
) -> tuple[int, int]:
    """List the occurrences that add a step to those one level up. Gives the `ENDS` and `ADJACENT` columns.

    Later ends have later starts, so of the ends at least `min_gap` back only the nearest need be tried.
    In `a b a b`, `a` ends at 0 and 2, so `a > b` has (1, 0) and (3, 2), as (end, start).
    """
    ends = adjacent = passed = 0
    while link != _NONE:
        basket = start = links[link, 0]
        link = links[link, 1]
        if depth:
            while passed < lengths[depth - 1]:
                if is_too_soon(times, occurrences[depth - 1, passed, 0], basket, gaps):
                    break
                passed += 1
            if not passed:
                continue
            before, start = occurrences[depth - 1, passed - 1, 0], occurrences[depth - 1, passed - 1, 1]
            if is_too_late(times, before, basket, gaps) or is_past_span(times, start, basket, gaps):
                continue
            adjacent += before + 1 == basket
        occurrences[depth, ends, 0], occurrences[depth, ends, 1] = basket, start
        ends += 1
    return ends, adjacent

"""The patterns whose utility reaches a threshold, which may rise as they are found."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s, allocate
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.depth_first.database import Database
from seqmine.mining.depth_first.sampling import EVERYTHING, Sampling, draw_children
from seqmine.mining.depth_first.search import (
    CHILD,
    WORK_PER_CALL,
    Searched,
    Stack,
    copy_child,
    deal,
    jobs_for,
    limit_of,
    longest_history,
    passing_nodes,
    search,
)
from seqmine.mining.depth_first.utility_bounds import (
    ROW,
    Projections,
    Room,
    UtilityScratch,
    is_promising,
    mark_promising,
    new_scratch,
    project,
    project_empty,
)
from seqmine.mining.query import Query
from seqmine.sequences.model import UNBOUNDED

_READS_PER_WRITE = 6
"""Work is counted in rows written. Reading a row's item costs this many times less."""
_ROUND_STARTS, _JOBS_PER_ROUND = [8, 40, 200], 16
_LEAST_BATCH = 16
"""A job raises its threshold after each batch of nodes."""


class _Goal(NamedTuple):
    min_count: int
    max_length: int
    max_items: int
    limits_steps: bool
    barred: Int64s
    """Ascending `item * items + later item`, for the pairs that may not share a step."""
    empty: Projections
    roots: Array
    """(items) `CHILD` records, for each item alone."""
    sampling: Sampling


class _Prefixes(NamedTuple):
    """The current pattern as far as each of its items, after the empty pattern."""

    children: Array
    """`CHILD` records."""
    lengths: Int64s
    nodes: Int64s
    """0 until the prefix is needed as a node."""


class ValueSearch:
    """Searches of one database. A node's score is its utility, and some nodes are only the prefixes of others."""

    def __init__(self, database: Database, values: Int64s, barred: Int64s, query: Query) -> None:
        self.database, self.query, self._barred = database, query, barred
        items, entries, self._longest = len(database.codes), len(values), longest_history(database)
        self._max_items = min(query.filters.max_items, self._longest)
        self._empty = Projections(rows=allocate(entries + 1, ROW), items=np.empty(entries + 1, np.uint32))
        scratch = new_scratch(items, self._longest)
        project_empty(database, values, self._max_items, self._empty, scratch)
        self._roots, sums = np.zeros(items, CHILD), scratch.symbols[::2]
        self._roots["symbol"], self._roots["size"], self._roots["top"] = 2 * np.arange(items), 1, 1
        for name, own in (("count", "count"), ("first", "row"), ("score", "utility"), ("bound", "bound")):
            self._roots[name] = sums[own]

    def roots(self, min_count: int, min_value: int) -> Array:
        """`CHILD` records for the items that may begin a valuable pattern, the most valuable first."""
        roots = self._roots[(self._roots["count"] >= min_count) & (self._roots["bound"] >= min_value)]
        roots["weight"] = 1
        return np.asarray(roots[np.argsort(-roots["score"], kind="stable")])

    def run(
        self,
        roots: Array,
        min_count: int,
        min_value: int,
        most_work: int,
        top: int = 0,
        sampling: Sampling = EVERYTHING,
    ) -> Searched:
        """The patterns below these roots that reach `min_value`, or at least the `top` of them.

        The work is the same on any threads. So for the top k, jobs share their best utilities only between rounds.
        """
        database, filters = self.database, self.query.filters
        goal = _Goal(
            min_count=min_count,
            max_length=filters.max_length,
            max_items=self._max_items,
            limits_steps=self.query.gaps.limits_steps,
            barred=self._barred,
            empty=self._empty,
            roots=roots,
            sampling=sampling,
        )
        batch, highest = top // 4 + _LEAST_BATCH if top else UNBOUNDED, np.empty(0, np.int64)
        of_round: list[Int64s] = []

        def rounds() -> Iterator[list[Indexes]]:
            nonlocal highest
            for numbers in np.split(np.arange(len(roots)), _ROUND_STARTS if top else []):
                yield deal(numbers, _JOBS_PER_ROUND if top else jobs_for(self.query))
                highest = np.sort(np.concatenate([highest, *of_round]))[-top:]
                of_round.clear()

        def begin() -> Callable[[Stack], None]:
            scratch, items = new_scratch(len(database.codes), self._longest), np.empty(0, np.uint32)
            lengths, nodes = np.zeros((2, self._longest + 1), np.int64)
            prefixes = _Prefixes(children=np.zeros(self._longest + 2, CHILD), lengths=lengths, nodes=nodes)
            known, counted = highest, 1

            def advance(stack: Stack) -> None:
                nonlocal items, known, counted
                if len(items) < len(stack.rows):
                    items = np.append(items, np.empty(len(stack.rows) - len(items), np.uint32))
                least, position = int(known[0]) if len(known) == top > 0 else min_value, stack.position[0]
                own = Projections(rows=stack.rows, items=items)
                _advance(database, goal, least, counted + batch, own, scratch, prefixes, stack)
                is_done = position["roots"] == len(stack.roots) and not position["children"]
                if top and (is_done or position["nodes"] >= counted + batch):
                    new = np.arange(counted, counted := int(position["nodes"]))
                    utilities = stack.nodes["score"][new[passing_nodes(stack.nodes, new, database, filters)]]
                    of_round.append(utilities[utilities >= least])
                    known = np.sort(np.concatenate([known, utilities[utilities >= least]]))[-top:]

            return advance

        return search(
            database, rounds(), ROW, self.query, begin, limit_of(self.query)._replace(work=most_work)
        )


@lean_kernel
def _advance(
    database: Database,
    goal: _Goal,
    min_value: int,
    most_nodes: int,
    own: Projections,
    scratch: UtilityScratch,
    prefixes: _Prefixes,
    stack: Stack,
) -> None:
    """Visit patterns until it is time to pause, there are `most_nodes`, or the stack needs more room."""
    position = stack.position[0]
    pause = position.work + WORK_PER_CALL
    last_node = min(most_nodes, len(stack.nodes) - len(prefixes.nodes) + 1)
    while position.work < pause and position.nodes < last_node:
        if not position.children:
            if position.roots == len(stack.roots):
                return
            copy_child(stack.children[0], goal.roots[stack.roots[position.roots]])
            position.roots, position.children = position.roots + 1, 1
        size = stack.children[position.children - 1].size
        child, source = prefixes.children[size], goal.empty if size == 1 else own
        copy_child(child, stack.children[position.children - 1])
        if child.bound < min_value:
            position.children -= 1
            continue
        prefixes.lengths[size], prefixes.nodes[size] = prefixes.lengths[size - 1] + 1 - (child.symbol & 1), 0
        room = Room(goal.max_items - size, prefixes.lengths[size] < goal.max_length, goal.limits_steps)
        scratch.kept_at[-1] += 1
        promising, rows, read, top = 0, 0, child.count, child.top
        if room.items:
            promising, rows, read = mark_promising(source, child, goal.min_count, min_value, scratch)
        position.rows = top + rows
        if position.rows > len(own.rows) or position.children + len(scratch.symbols) > len(stack.children):
            return
        position.children -= 1
        if promising or child.score >= min_value:
            top, seen, largest = project(database, source, child, room, own, scratch)
            if child.score >= min_value:
                _add_nodes(prefixes, size, largest, stack)
            _push_children(goal, min_value, size, top, scratch.symbols, scratch.seen[:seen], prefixes, stack)
        work = top - child.top + read // _READS_PER_WRITE + 1
        position.work += work
        position.weighted_work += work * child.weight


@lean_step
def _push_children(
    goal: _Goal,
    min_value: int,
    size: Any,
    top: Any,
    sums: Array,
    symbols: Indexes,
    prefixes: _Prefixes,
    stack: Stack,
) -> None:
    """Push the promising symbols, and clear the sums of all."""
    position, parent = stack.position[0], prefixes.children[size]
    first = position.children
    for symbol in symbols:
        own = sums[symbol]
        if is_promising(own, goal.min_count, min_value) and not (
            len(goal.barred) and _is_barred(goal.barred, len(sums) // 2, prefixes, size, symbol)
        ):
            child = stack.children[position.children]
            child.symbol, child.size, child.count, child.first = symbol, size + 1, own.count, own.row
            child.top, child.score, child.bound, child.weight = top, own.utility, own.bound, parent.weight
            position.children += 1
        own.owner = own.row = own.count = own.utility = own.bound = 0
    children = stack.children[first : position.children]
    if len(goal.sampling.draws):
        position.children = first + draw_children(children, parent, goal.sampling)
    else:
        _sort_by_bound(children, prefixes.children[size + 1])


@lean_step
def _sort_by_bound(children: Array, spare: Any) -> None:
    """Visiting the highest first raises a top-k threshold sooner. This is Shell's sort, and ties go by symbol."""
    gap = len(children)
    while gap > 1:
        gap = gap // 3 + 1
        for start in range(gap, len(children)):
            copy_child(spare, children[start])
            at = start
            while at >= gap and _goes_after(children[at - gap], spare):
                copy_child(children[at], children[at - gap])
                at -= gap
            copy_child(children[at], spare)


@lean_step
def _goes_after(child: Any, other: Any) -> bool:
    return bool(child.bound > other.bound or (child.bound == other.bound and child.symbol > other.symbol))


@lean_step
def _is_barred(barred: Int64s, items: int, prefixes: _Prefixes, size: Any, symbol: Any) -> bool:
    joins = symbol & 1
    while joins:
        earlier = prefixes.children[size].symbol
        key = (earlier >> 1) * items + (symbol >> 1)
        at = np.searchsorted(barred, key)
        if at < len(barred) and barred[at] == key:
            return True
        joins, size = earlier & 1, size - 1
    return False


@lean_step
def _add_nodes(prefixes: _Prefixes, size: Any, largest: Any, stack: Stack) -> None:
    """Add the pattern, and any of its prefixes that aren't nodes yet."""
    position = stack.position[0]
    for at in range(1, size + 1):
        if not prefixes.nodes[at]:
            node, child = stack.nodes[position.nodes], prefixes.children[at]
            node.parent, node.symbol, node.size = prefixes.nodes[at - 1], child.symbol, at
            node.count, node.score, node.largest, node.weight = (
                child.count,
                child.score,
                largest,
                child.weight,
            )
            prefixes.nodes[at] = position.nodes
            position.nodes += 1

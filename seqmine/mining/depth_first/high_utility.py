"""The patterns whose utility reaches a threshold, which may rise as they are found."""

from collections.abc import Callable
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.depth_first.database import Database
from seqmine.mining.depth_first.search import (
    CHILD,
    WORK_PER_CALL,
    Stack,
    longest_history,
    passing_nodes,
    search,
)
from seqmine.mining.depth_first.utility_bounds import (
    BOUNDS,
    NEVER,
    ROW,
    UtilityScratch,
    add_occurrence,
    bound_items,
    bound_symbols,
    clear,
    drop_unpromising,
    is_promising,
    most_added,
    project,
    project_empty,
)
from seqmine.mining.query import Query
from seqmine.sequences.model import UNBOUNDED

_WORTH_BOUNDING_AGAIN = 0.7
"""While less than this share of a projection's items stay promising, the bounds are tightened once more."""


class _Goal(NamedTuple):
    values: Int64s
    ahead: Int64s
    """(entries) Each one's value, and the most that later items can add to a pattern that begins with it."""
    min_count: int
    max_length: int
    max_items: int
    has_span: bool
    barred: Int64s
    """Ascending `item * items + later item`, for the pairs that may not share a step."""


class _Prefixes(NamedTuple):
    """The current pattern as far as each of its items, after the empty pattern."""

    children: Array
    """`CHILD` records."""
    lengths: Int64s
    nodes: Int64s
    """0 until the prefix is needed as a node."""


def search_valuable(
    database: Database, values: Int64s, barred: Int64s, query: Query, min_value: int, top: int | None
) -> tuple[Array, int]:
    """Nodes whose score is their utility, with their prefixes; and the threshold, risen to the `top`-th utility."""
    items, longest, filters, lock = len(database.codes), longest_history(database), query.filters, Lock()
    goal = _Goal(
        values=values,
        ahead=np.empty_like(values),
        min_count=query.min_count,
        max_length=filters.max_length,
        max_items=min(filters.max_items, longest),
        has_span=query.gaps.max_span < UNBOUNDED,
        barred=barred,
    )
    _look_ahead(database, goal)
    highest = np.empty(0, np.int64)

    def begin() -> Callable[[Stack], None]:
        scratch = UtilityScratch(
            bounds=np.zeros(2 * items, BOUNDS),
            seen=np.empty(2 * items + 1, np.uint32),
            ends=np.empty((longest, 2), np.int64),
        )
        lengths, nodes = np.zeros((2, longest + 1), np.int64)
        prefixes = _Prefixes(children=np.zeros(longest + 1, CHILD), lengths=lengths, nodes=nodes)

        def advance(stack: Stack) -> None:
            nonlocal highest, min_value
            before = int(stack.position["nodes"][0])
            _advance(database, goal, min_value, top or UNBOUNDED, scratch, prefixes, stack)
            if top and len(new := np.arange(before, stack.position["nodes"][0])):
                utilities = stack.nodes["score"][new[passing_nodes(stack.nodes, new, database, filters)]]
                with lock:
                    highest = np.sort(np.concatenate([highest, utilities]))[-top:]
                    min_value = max(min_value, int(highest[0])) if len(highest) == top else min_value

        return advance

    by_worth = np.argsort(-np.bincount(database.items, values, items), kind="stable")
    advice = "Long, varied histories hide too many candidates. Keep to short patterns, as with --max-items 3."
    return search(database, by_worth, ROW, query, begin, advice), min_value


@lean_kernel
def _advance(
    database: Database,
    goal: _Goal,
    min_value: int,
    most: int,
    scratch: UtilityScratch,
    prefixes: _Prefixes,
    stack: Stack,
) -> None:
    """Visit patterns until it is time to pause, `most` more are found, or the stack needs more room."""
    position, rows = stack.position[0], stack.rows
    pause = position.work + WORK_PER_CALL
    last_node = min(position.nodes + most, len(stack.nodes) - len(prefixes.nodes) + 1)
    while position.work < pause and position.nodes < last_node:
        if not position.children and not _push_root(database, goal, min_value, scratch, stack):
            return
        child = stack.children[position.children - 1]
        if child.bound < min_value:
            position.children -= 1
            continue
        # A projection is no longer than its parent's.
        position.rows = 2 * child.top - prefixes.children[child.size - 1].top + 1
        if position.rows > len(rows) or position.children + 2 * len(database.codes) > len(stack.children):
            return
        size, start = child.size, child.top
        prefixes.children[size], prefixes.nodes[size] = child, 0
        prefixes.lengths[size] = prefixes.lengths[size - 1] + 1 - (child.symbol & 1)
        position.children -= 1
        may_go_on, spare_items = prefixes.lengths[size] < goal.max_length, goal.max_items - size
        stop, largest = project(database, rows, child, may_go_on, spare_items, scratch.ends)
        position.work += stop - start + 1
        if child.score >= min_value:
            _add_nodes(prefixes, size, largest, stack)
        if spare_items:
            stop = _tighten(database, rows, (start, stop), spare_items, goal.min_count, min_value, scratch)
            seen = bound_symbols(database, rows, start, stop, spare_items, scratch)
            _push_children(
                goal, min_value, size, stop + 1, scratch.bounds, scratch.seen[:seen], prefixes, stack
            )
            clear(scratch, seen)


@lean_step
def _tighten(
    database: Database,
    rows: Array,
    span: Any,
    spare_items: int,
    min_count: int,
    min_value: int,
    scratch: UtilityScratch,
) -> Any:
    """Dropping unpromising items lowers the others' bounds, and so may leave more to drop. Gives the new stop."""
    start, stop = span
    while True:
        seen, before, promising = bound_items(database, rows, start, stop, spare_items, scratch), stop, 0
        for item in scratch.seen[:seen]:
            promising += is_promising(scratch.bounds[item], min_count, min_value)
        if promising < seen:
            stop = (
                drop_unpromising(rows, start, stop, scratch.bounds, min_count, min_value)
                if promising
                else start
            )
        clear(scratch, seen)
        if not 0 < stop - start < _WORTH_BOUNDING_AGAIN * (before - start):
            return stop


@lean_step
def _push_children(
    goal: _Goal,
    min_value: int,
    size: Any,
    top: Any,
    bounds: Array,
    symbols: Indexes,
    prefixes: _Prefixes,
    stack: Stack,
) -> None:
    position = stack.position[0]
    first = position.children
    for symbol in symbols:
        own = bounds[symbol]
        if not is_promising(own, goal.min_count, min_value):
            continue
        if len(goal.barred) and _is_barred(goal.barred, len(bounds) // 2, prefixes, size, symbol):
            continue
        child = stack.children[position.children]
        child.symbol, child.size, child.count, child.first = symbol, size + 1, own.count, own.row
        child.top, child.score, child.bound = top, own.utility, own.bound
        position.children += 1
    _put_best_last(stack.children[first : position.children], prefixes.children[size + 1])


@lean_step
def _put_best_last(children: Array, spare: Any) -> None:
    """Visiting it first raises a top-k threshold sooner."""
    best = last = len(children) - 1
    for at in range(last):
        if children[at].bound > children[best].bound:
            best = at
    if best != last:
        _copy(spare, children[best])
        _copy(children[best], children[last])
        _copy(children[last], spare)


@lean_step
def _copy(target: Any, child: Any) -> None:
    target.symbol, target.size, target.count, target.first = (
        child.symbol,
        child.size,
        child.count,
        child.first,
    )
    target.top, target.score, target.bound = child.top, child.score, child.bound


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


@lean_kernel
def _look_ahead(database: Database, goal: _Goal) -> None:
    for history in range(len(database.weights)):
        total = greatest = 0
        for entry in range(database.starts[history + 1] - 1, database.starts[history] - 1, -1):
            goal.ahead[entry] = most_added(total, greatest, goal.max_items - 1)
            total, greatest = total + max(goal.values[entry], 0), max(greatest, goal.values[entry])


@lean_step
def _push_root(
    database: Database, goal: _Goal, min_value: int, scratch: UtilityScratch, stack: Stack
) -> bool:
    """Push the next first item. False if there is none left, or no room for it."""
    position, own = stack.position[0], scratch.bounds[0]
    if position.roots == len(stack.roots):
        return False
    item, child = stack.roots[position.roots], stack.children[0]
    entries = database.postings[database.posting_starts[item] : database.posting_starts[item + 1]]
    for entry in entries:
        owner, value = database.owners[entry], goal.values[entry]
        add_occurrence(own, np.int64(owner) + 1, database.weights[owner], value, value + goal.ahead[entry])
    child.symbol, child.size, child.count, child.score, child.bound = (
        2 * item,
        1,
        own.count,
        own.utility,
        NEVER,
    )
    if is_promising(own, goal.min_count, min_value):
        child.first, child.top = project_empty(database, goal.values, entries, goal.has_span, stack.rows)
        child.bound, position.rows = own.bound, child.top
    own.owner = own.count = own.utility = own.bound = 0
    if position.rows > len(stack.rows):
        return False
    position.roots, position.children = position.roots + 1, 1
    return True


@lean_step
def _add_nodes(prefixes: _Prefixes, size: Any, largest: Any, stack: Stack) -> None:
    """Add the pattern, and any of its prefixes that aren't nodes yet."""
    position = stack.position[0]
    for at in range(1, size + 1):
        if not prefixes.nodes[at]:
            node, child, prefixes.nodes[at] = (
                stack.nodes[position.nodes],
                prefixes.children[at],
                position.nodes,
            )
            node.parent, node.symbol, node.size = prefixes.nodes[at - 1], child.symbol, at
            node.count, node.score, node.largest = child.count, child.score, largest
            position.nodes += 1

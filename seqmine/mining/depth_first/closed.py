"""Closed and maximal patterns, without visiting everything that lies within them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.depth_first.backward_scan import Scan, drop_always_later, is_absorbed
from seqmine.mining.depth_first.database import Database
from seqmine.mining.depth_first.look_ahead import NO_SYMBOL, LookAhead, new_look_ahead, only_next_step
from seqmine.mining.depth_first.projection import END, EXTENSION, count_extensions, extend, is_first_end
from seqmine.mining.depth_first.search import (
    WORK_PER_CALL,
    Limit,
    Stack,
    deal,
    jobs_for,
    longest_history,
    search,
)
from seqmine.mining.query import Query

_FEWEST_AHEAD = 3
"""With fewer next steps than this, looking ahead costs more than searching them."""


class _Goal(NamedTuple):
    min_count: int
    max_length: int
    max_items: int
    looks_ahead: bool


class _Scratch(NamedTuple):
    extensions: Array
    """(2 * items) `EXTENSION` records, which are zero between uses."""
    seen: Indexes
    """(2 * items + 1) Those in use."""
    nodes: Int64s
    lengths: Int64s
    """(longest history + 1) The node and the steps of each of the pattern's prefixes."""
    scan: Scan
    ahead: LookAhead


def search_closed(database: Database, query: Query, limit: Limit, *, looks_ahead: bool = False) -> Array:
    """Nodes for every closed pattern that passes the filters, and some others. Looking ahead keeps only the maximal.

    A node's score is the sum of its histories' numbers, so patterns with the same customers have the same score.
    """
    items, longest, gaps, filters = len(database.codes), longest_history(database), query.gaps, query.filters
    may_open = (
        np.ones(items, np.bool_) if filters.starts_with is None else filters.starts_with[database.codes]
    )
    goal = _Goal(
        min_count=query.min_count,
        max_length=min(filters.max_length, longest + 1),
        max_items=min(filters.max_items, longest + 1),
        looks_ahead=looks_ahead,
    )

    def begin() -> Callable[[Stack], None]:
        scan = Scan(
            symbols=np.zeros(longest, np.uint32),
            spans=np.zeros((longest, 2), np.int64),
            insertions=np.empty((2 * longest, 2), np.int64),
            marks=np.zeros(2 * items + 1, np.int64),
            trial=np.empty(1 + 2 * len(database.items) * gaps.limits_steps, END),
            may_open=may_open,
            bounded=gaps.is_bounded,
            limits_steps=gaps.limits_steps,
        )
        scratch = _Scratch(
            extensions=np.zeros(2 * items, EXTENSION),
            seen=np.empty(2 * items + 1, np.uint32),
            nodes=np.zeros(longest + 1, np.int64),
            lengths=np.zeros(longest + 1, np.int64),
            scan=scan,
            ahead=new_look_ahead(items, longest),
        )
        return partial(_advance, database, goal, scratch)

    return search(database, [deal(np.arange(items), jobs_for(query))], END, query, begin, limit).nodes


@lean_kernel
def _advance(database: Database, goal: _Goal, scratch: _Scratch, stack: Stack) -> None:
    """Visit patterns until it is time to pause, or the stack needs more room."""
    position, scan, extensions = stack.position[0], scratch.scan, scratch.extensions
    pause = position.work + WORK_PER_CALL
    while position.work < pause and position.nodes < len(stack.nodes):
        if not position.children and not _push_root(database, stack):
            return
        if position.children + len(extensions) > len(stack.children):
            return
        child = stack.children[position.children - 1]
        size, start, stop = child.size, child.first, child.top
        scan.symbols[size - 1], scan.spans[size - 1, 0], scan.spans[size - 1, 1] = child.symbol, start, stop
        scratch.lengths[size] = scratch.lengths[size - 1] + 1 - (child.symbol & 1)
        position.work += stop - start
        ends, spare_items, spare_steps = (
            stack.rows[start:stop],
            goal.max_items - size,
            goal.max_length - scratch.lengths[size],
        )
        # A pattern is skipped for a larger one, which must be within the limits too.
        may_skip = min(goal.max_items, goal.max_length) > len(scan.symbols) or not _may_reach_limit(
            database, ends, spare_items, spare_steps, goal.min_count
        )
        if may_skip and is_absorbed(database, stack.rows, size - 1, extensions, scan):
            position.children -= 1
            continue
        seen = (
            count_extensions(database, stack.rows, start, stop, extensions, scratch.seen)
            if spare_items
            else np.uint64(0)
        )
        symbols = scratch.seen[:seen]
        if not spare_steps:
            _keep_only_step(NO_SYMBOL, symbols, extensions)
        elif may_skip and not scan.bounded:
            _skip_next_steps(database, ends, symbols, goal, scratch)
        position.rows = stop
        for symbol in symbols:
            position.work += extensions[symbol].ends
            position.rows += extensions[symbol].ends * (extensions[symbol].count >= goal.min_count)
        has_room = position.rows <= len(stack.rows)
        if has_room:
            scratch.nodes[size] = _add_node(database, child, scratch.nodes[size - 1], stack)
            position.children -= 1
            if _push_children(symbols, extensions, goal.min_count, size + 1, stop, stack) > stop:
                extend(database, stack.rows, start, stop, extensions, stack.rows, scan.bounded)
        for symbol in symbols:
            extension = extensions[symbol]
            extension.count = extension.ends = extension.owner = extension.cursor = 0
        if not has_room:
            return


@lean_step
def _may_reach_limit(database: Database, ends: Array, items: Any, steps: Any, min_count: int) -> bool:
    """Whether enough customers have this many more items, or this many more baskets, after their first end."""
    count = 0
    for row in range(len(ends)):
        if is_first_end(database, ends, row):
            end, history = ends[row].entry, database.owners[ends[row].entry]
            entry, stop, baskets = np.int64(database.basket_stops[end]), database.starts[history + 1], 0
            while entry < stop and baskets < steps:
                entry, baskets = np.int64(database.basket_stops[entry]), baskets + 1
            count += database.weights[history] * (baskets == steps or stop - end > items)
    return count >= min_count


@lean_step
def _skip_next_steps(
    database: Database, ends: Array, symbols: Indexes, goal: _Goal, scratch: _Scratch
) -> None:
    """Clear the counts of next steps that lead to nothing closed or, when looking ahead, to nothing maximal."""
    extensions, frequent, commonest, most = scratch.extensions, 0, np.int64(0), 0
    for symbol in symbols:
        count = np.int64(extensions[symbol].count) * (1 - (symbol & 1))
        frequent += count >= goal.min_count
        if count > most:
            commonest, most = np.int64(symbol), count
    if frequent < _FEWEST_AHEAD:
        return
    if goal.looks_ahead:
        only = only_next_step(database, ends, extensions, frequent, goal.min_count, scratch.ahead)
        if only != NO_SYMBOL:
            _keep_only_step(only, symbols, extensions)
            return
    if 2 * extensions[commonest].ends > len(ends):
        drop_always_later(database, ends, commonest >> 1, symbols, extensions, scratch.scan)


@lean_step
def _keep_only_step(kept: Any, symbols: Indexes, extensions: Array) -> None:
    for symbol in symbols:
        if symbol != kept and not symbol & 1:
            extensions[symbol].count = 0


@lean_step
def _push_root(database: Database, stack: Stack) -> bool:
    """False if there is none left, or no room for its ends."""
    position = stack.position[0]
    if position.roots == len(stack.roots):
        return False
    item = stack.roots[position.roots]
    entries = database.postings[database.posting_starts[item] : database.posting_starts[item + 1]]
    position.rows = 1 + len(entries)
    if position.rows > len(stack.rows):
        return False
    for row in range(len(entries)):
        end, entry = stack.rows[1 + row], entries[row]
        end.entry, end.span_stop, end.previous = entry, database.span_stops[entry], 0
        end.earliest = database.starts[database.owners[entry]]
    child = stack.children[0]
    child.symbol, child.size, child.first, child.top = 2 * item, 1, 1, position.rows
    position.roots, position.children = position.roots + 1, 1
    return True


@lean_step
def _push_children(
    symbols: Indexes, extensions: Array, min_count: int, size: Any, top: Any, stack: Stack
) -> Any:
    """Give each frequent extension its rows, from `top` on. Gives the new top."""
    position = stack.position[0]
    for symbol in symbols:
        extension = extensions[symbol]
        if extension.count >= min_count:
            child = stack.children[position.children]
            child.symbol, child.size, child.first, child.top = symbol, size, top, top + extension.ends
            extension.cursor, top = top, child.top
            position.children += 1
    return top


@lean_step
def _add_node(database: Database, child: Any, parent: Any, stack: Stack) -> Any:
    position, count, score, previous = stack.position[0], 0, 0, np.int64(-1)
    for row in range(child.first, child.top):
        owner = np.int64(database.owners[stack.rows[row].entry])
        count, score = (
            count + database.weights[owner] * (owner != previous),
            score + owner * (owner != previous),
        )
        previous = owner
    node = stack.nodes[position.nodes]
    node.parent, node.symbol, node.size, node.count, node.score = (
        parent,
        child.symbol,
        child.size,
        count,
        score,
    )
    position.nodes += 1
    return position.nodes - 1

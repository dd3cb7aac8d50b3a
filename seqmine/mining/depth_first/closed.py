"""Closed and maximal patterns, without visiting everything that lies within them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from seqmine.kernels.arrays import Array, Indexes, Int64s
from seqmine.kernels.compiling import lean_kernel, lean_step
from seqmine.mining.depth_first.backward_scan import Scan, is_absorbed
from seqmine.mining.depth_first.database import Database
from seqmine.mining.depth_first.projection import END, EXTENSION, count_extensions, extend
from seqmine.mining.depth_first.search import (
    WORK_PER_CALL,
    Stack,
    deal,
    jobs_for,
    longest_history,
    most_work,
    search,
)
from seqmine.mining.query import Query


def search_closed(database: Database, query: Query) -> Array:
    """Nodes for every closed pattern that passes the filters, and for some others.

    A node's score is the sum of its histories' numbers, so patterns with the same customers have the same score.
    """
    items, longest, gaps = len(database.codes), longest_history(database), query.gaps
    openers = query.filters.starts_with
    may_open = np.ones(items, np.bool_) if openers is None else openers[database.codes]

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
        extensions, seen = np.zeros(2 * items, EXTENSION), np.empty(2 * items + 1, np.uint32)
        return partial(
            _advance, database, query.min_count, scan, extensions, seen, np.zeros(longest + 1, np.int64)
        )

    jobs = deal(np.arange(items), jobs_for(query))
    return search(database, [jobs], END, query, begin, most_work(query)).nodes


@lean_kernel
def _advance(
    database: Database,
    min_count: int,
    scan: Scan,
    extensions: Array,
    seen: Indexes,
    path: Int64s,
    stack: Stack,
) -> None:
    """Visit patterns until it is time to pause, or the stack needs more room. `path` has each prefix's node."""
    position = stack.position[0]
    pause = position.work + WORK_PER_CALL
    while position.work < pause and position.nodes < len(stack.nodes):
        if not position.children and not _push_root(database, stack):
            return
        if position.children + len(extensions) > len(stack.children):
            return
        child = stack.children[position.children - 1]
        last, start, stop = child.size - 1, child.first, child.top
        scan.symbols[last], scan.spans[last, 0], scan.spans[last, 1] = child.symbol, start, stop
        position.work += stop - start
        if is_absorbed(database, stack.rows, last, extensions, scan):
            position.children -= 1
            continue
        symbols = seen[: count_extensions(database, stack.rows, start, stop, extensions, seen)]
        position.rows = stop
        for symbol in symbols:
            position.work += extensions[symbol].ends
            position.rows += extensions[symbol].ends * (extensions[symbol].count >= min_count)
        has_room = position.rows <= len(stack.rows)
        if has_room:
            path[last + 1] = _add_node(database, child, path[last], stack)
            position.children -= 1
            if _push_children(symbols, extensions, min_count, last + 2, stop, stack) > stop:
                extend(database, stack.rows, start, stop, extensions, stack.rows, scan.bounded)
        for symbol in symbols:
            extension = extensions[symbol]
            extension.count = extension.ends = extension.owner = extension.cursor = 0
        if not has_room:
            return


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

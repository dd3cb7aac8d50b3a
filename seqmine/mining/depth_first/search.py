"""Running a depth-first search on all threads, and the trie of patterns that it leaves.

A pattern is a list of symbols: `2 * item` begins a new step with the item, and `2 * item + 1` adds it to the last.
With a, b and c numbered 0, 1 and 2, `a > b,c` is 0, 2, 5.
"""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Indexes, Int64s, starts_of
from seqmine.mining.counting.litemset_occurrences import Lists
from seqmine.mining.depth_first.database import Database
from seqmine.mining.pattern_trie import follow_parents
from seqmine.mining.query import LEAST_LISTED, Query, TooManyPatternsError
from seqmine.sequences.filters import Filters
from seqmine.sequences.patterns import CodedPatterns

NODE = np.dtype(
    [
        ("parent", np.int32),
        ("symbol", np.uint32),
        ("size", np.int32),
        ("count", np.int32),
        ("score", np.int64),
        ("largest", np.int64),
    ],
)
"""A pattern of `size` items: its parent and one more symbol. Node 0 is the empty pattern.
Each kind of search says what its `score` is. By value, `largest` is the most that one customer adds to it."""
CHILD = np.dtype(
    [
        ("symbol", np.uint32),
        ("size", np.int32),
        ("count", np.int64),
        ("first", np.int64),
        ("top", np.int64),
        ("score", np.int64),
        ("bound", np.int64),
    ]
)
"""A pattern yet to be visited. Its occurrences begin at the row `first`, and the rows from `top` on are free."""
POSITION = np.dtype([(name, np.int64) for name in ("roots", "children", "nodes", "rows", "work")])
"""How many roots are begun, children and nodes held, rows needed to go on, and entries read."""
WORK_PER_CALL = 1_000_000
"""Entries that a kernel reads before it returns, so that Ctrl-C is heard."""
_WORK_PER_PATTERN = 200
"""A search gives up after reading this many entries for each pattern that it may list."""
_JOBS_PER_THREAD = 4
_FIRST_ROWS = 1 << 14


class Stack(NamedTuple):
    """One job's search, which can pause between any two patterns."""

    roots: Indexes
    """The first items of the patterns that this job searches."""
    position: Array
    """(1) `POSITION`."""
    rows: Array
    """The occurrences of the current pattern and of those on the way to it, in the kernel's own form."""
    children: Array
    """`CHILD` records. The last is visited next."""
    nodes: Array
    """`NODE` records: what has been found."""


def search(
    database: Database,
    roots: Array,
    row: np.dtype,
    query: Query,
    begin: Callable[[], Callable[[Stack], None]],
    advice: str,
) -> Array:
    """The nodes that all jobs find. `begin()` gives a job its function, which takes the search a little further."""
    resources, stopped = query.resources, Event()
    jobs = min(len(roots), 1 if resources.threads == 1 else resources.threads * _JOBS_PER_THREAD)
    positions, longest = np.zeros((jobs, 1), POSITION), longest_history(database)

    def with_room(array: Array, size: int) -> Array:
        if size <= len(array):
            return array
        resources.require(2 * size * array.itemsize, "The search", "Raise the threshold or --memory-limit.")
        larger = np.zeros(2 * size, array.dtype)
        larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
        return larger

    def run(job: int) -> Array:
        advance, position = begin(), positions[job, 0]
        own, position["nodes"] = roots[job::jobs].astype(np.uint32), 1
        rows, children, nodes = (
            np.zeros(_FIRST_ROWS, row),
            np.zeros(0, CHILD),
            np.zeros(_FIRST_ROWS // 16, NODE),
        )
        while (position["roots"] < len(own) or position["children"]) and not stopped.is_set():
            rows = with_room(rows, position["rows"])
            children = with_room(children, position["children"] + 4 * len(database.codes))
            nodes = with_room(nodes, position["nodes"] + longest + 1)
            advance(Stack(roots=own, position=positions[job], rows=rows, children=children, nodes=nodes))
            work, found = (int(positions[field].sum()) for field in ("work", "nodes"))
            if max(work / _WORK_PER_PATTERN, found - jobs) > max(query.max_listed, LEAST_LISTED):
                raise TooManyPatternsError(
                    f"The search is too large. {advice} A higher --max-patterns lets it go on longer."
                )
        return nodes[1 : position["nodes"]]

    try:
        found = resources.map(run, range(jobs))
    finally:
        stopped.set()
    for part, before in zip(found, starts_of(np.array(list(map(len, found)), np.int64)), strict=False):
        part["parent"][part["parent"] > 0] += before
    return np.concatenate([np.zeros(1, NODE), *found])


def longest_history(database: Database) -> int:
    """In entries: no pattern has more items."""
    return int(np.diff(database.starts).max(initial=0))


def symbols_of(nodes: Array, chosen: Int64s) -> Lists:
    starts = starts_of(nodes["size"][chosen])
    symbols = Lists(starts, np.empty(starts[-1], np.uint32))
    follow_parents(
        np.ascontiguousarray(nodes["parent"]), np.ascontiguousarray(nodes["symbol"]), chosen, symbols
    )
    return symbols


def code_symbols(symbols: Lists, database: Database) -> CodedPatterns:
    begins_step = (symbols.members & 1) == 0
    return CodedPatterns(
        basket_starts=starts_of(begins_step)[symbols.starts],
        item_starts=np.append(np.flatnonzero(begins_step), len(begins_step)),
        items=database.codes[symbols.members >> 1],
    )


def prefix_counts(nodes: Array, chosen: Int64s) -> Array:
    """The count of each chosen pattern without its last step."""
    chosen = chosen.copy()
    while (within_step := (nodes["symbol"][chosen] & 1) == 1).any():
        chosen[within_step] = nodes["parent"][chosen[within_step]]
    return np.asarray(nodes["count"][nodes["parent"][chosen]])


def passing_nodes(nodes: Array, chosen: Int64s, database: Database, filters: Filters) -> Bools:
    """Which of the chosen are long enough, and pass the pattern filters."""
    if not filters.on_patterns and filters.min_length == 1:
        return np.ones(len(chosen), np.bool_)
    known = nodes[: chosen.max(initial=0) + 1]
    return filters.passing_patterns(code_symbols(symbols_of(known, chosen), database))

"""Running a depth-first search on all threads, and the trie of patterns that it leaves.

A pattern is a list of symbols: `2 * item` begins a new step with the item, and `2 * item + 1` adds it to the last.
With a, b and c numbered 0, 1 and 2, `a > b,c` is 0, 2, 5.
"""

from collections.abc import Callable, Iterable
from threading import Event, Lock
from typing import Any, NamedTuple

import numpy as np

from seqmine.kernels.arrays import Array, Bools, Indexes, Int64s, allocate, starts_of
from seqmine.kernels.compiling import lean_step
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
        ("weight", np.float64),
    ],
)
"""A pattern of `size` items: its parent and one more symbol. Node 0 is the empty pattern.
Each kind of search says what its `score` is. By value, `largest` is the most that one customer adds to it,
and `weight` is how many patterns it stands for in a sample."""
CHILD = np.dtype(
    [
        ("symbol", np.uint32),
        ("size", np.int32),
        ("count", np.int64),
        ("first", np.int64),
        ("top", np.int64),
        ("score", np.int64),
        ("bound", np.int64),
        ("weight", np.float64),
    ]
)
"""A pattern yet to be visited. Its occurrences begin at the row `first`, and the rows from `top` on are free."""
POSITION = np.dtype(
    [(name, np.int64) for name in ("roots", "children", "nodes", "rows", "work")]
    + [("weighted_work", np.float64)]
)
"""How many roots are begun, children and nodes held, rows needed to go on, and entries read or stood for."""
WORK_PER_CALL = 1_000_000
"""Entries that a kernel reads before it returns, so that Ctrl-C is heard."""
_WORK_PER_PATTERN = 200
"""A search gives up after reading this many entries for each pattern that it may list."""
_JOBS_PER_THREAD = 4
_FIRST_ROWS = 1 << 14


class Stack(NamedTuple):
    """One job's search, which can pause between any two patterns."""

    roots: Indexes
    """The numbers of the first items whose patterns this job searches."""
    position: Array
    """(1) `POSITION`."""
    rows: Array
    """The occurrences of the current pattern and of those on the way to it, in the kernel's own form."""
    children: Array
    """`CHILD` records. The last is visited next."""
    nodes: Array
    """`NODE` records: what has been found."""


class Searched(NamedTuple):
    nodes: Array
    work: int
    weighted_work: float


class Limit(NamedTuple):
    """Where a search gives up."""

    work: int
    nodes: int


def limit_of(query: Query) -> Limit:
    nodes = max(query.max_listed, LEAST_LISTED)
    return Limit(work=int(_WORK_PER_PATTERN * nodes), nodes=nodes)


def deal(roots: Array, jobs: int) -> list[Indexes]:
    """The roots, dealt out to at most this many jobs."""
    return [roots[job::jobs].astype(np.uint32) for job in range(min(jobs, len(roots)))]


def jobs_for(query: Query) -> int:
    return 1 if query.resources.threads == 1 else query.resources.threads * _JOBS_PER_THREAD


def search(
    database: Database,
    rounds: Iterable[list[Indexes]],
    row: np.dtype,
    query: Query,
    begin: Callable[[], Callable[[Stack], None]],
    limit: Limit,
) -> Searched:
    """Run each round's jobs on the threads, and give all their nodes. It fails if together they pass the limit.

    A job is a list of roots. `begin()` gives it its function, which takes the search a little further.
    """
    resources, stopped, lock, longest = query.resources, Event(), Lock(), longest_history(database)
    spare_rows: list[Array] = []
    work = found = 0

    def with_room(array: Array, size: int) -> Array:
        if size <= len(array):
            return array
        resources.require(2 * size * array.itemsize, "The search", "Raise the threshold or --memory-limit.")
        larger = allocate(2 * size, array.dtype)
        larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)
        return larger

    def run(roots: Indexes) -> tuple[Array, float]:
        nonlocal work, found
        advance, positions = begin(), np.zeros(1, POSITION)
        position, children, nodes = positions[0], np.zeros(0, CHILD), np.zeros(_FIRST_ROWS // 16, NODE)
        position["nodes"] = 1
        with lock:
            rows = spare_rows.pop() if spare_rows else allocate(_FIRST_ROWS, row)
        while (position["roots"] < len(roots) or position["children"]) and not stopped.is_set():
            rows = with_room(rows, position["rows"])
            children = with_room(children, position["children"] + 4 * len(database.codes))
            nodes = with_room(nodes, position["nodes"] + longest + 1)
            work_before, nodes_before = position["work"], position["nodes"]
            advance(Stack(roots=roots, position=positions, rows=rows, children=children, nodes=nodes))
            with lock:
                work, found = work + position["work"] - work_before, found + position["nodes"] - nodes_before
            if work > limit.work or found > limit.nodes:
                raise TooManyPatternsError(
                    f"The search is too large. Raise --min-count above {query.min_count:,} (or --min-support), or "
                    "give no threshold. A higher --max-patterns lets it go on longer."
                )
        spare_rows.append(rows)
        return nodes[1 : position["nodes"]], position["weighted_work"]

    parts, weighted_work, size = [np.zeros(1, NODE)], 0.0, 0
    try:
        for jobs in rounds:
            for nodes, own_work in resources.map(run, jobs):
                nodes["parent"][nodes["parent"] > 0] += size
                parts.append(nodes)
                size, weighted_work = size + len(nodes), weighted_work + own_work
    finally:
        stopped.set()
    return Searched(np.concatenate(parts), int(work), float(weighted_work))


@lean_step
def copy_child(target: Any, child: Any) -> None:
    target.symbol, target.size, target.count = child.symbol, child.size, child.count
    target.first, target.top, target.score = child.first, child.top, child.score
    target.bound, target.weight = child.bound, child.weight


def longest_history(database: Database) -> int:
    """In entries: no pattern has more items."""
    return int(np.diff(database.starts).max(initial=0))


def symbols_of(nodes: Array, chosen: Int64s) -> Lists:
    starts = starts_of(nodes["size"][chosen])
    symbols = Lists(starts, np.empty(starts[-1], np.uint32))
    follow_parents(nodes["parent"], nodes["symbol"], chosen, symbols)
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


def all_passing(nodes: Array, database: Database, filters: Filters) -> Bools:
    """`passing_nodes`, of them all. The empty pattern never passes."""
    return np.append(False, passing_nodes(nodes, np.arange(1, len(nodes)), database, filters))


def passing_nodes(nodes: Array, chosen: Int64s, database: Database, filters: Filters) -> Bools:
    """Which of the chosen are long enough, and pass the pattern filters."""
    if not filters.on_patterns and filters.min_length == 1:
        return np.ones(len(chosen), np.bool_)
    return filters.passing_patterns(code_symbols(symbols_of(nodes, chosen), database))

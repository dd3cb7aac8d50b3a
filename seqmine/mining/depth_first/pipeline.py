"""The two depth-first searches from end to end: from sequences to a table of patterns."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError
from seqmine.kernels.arrays import Array, Bools, Floats, Int64s, to_arrow
from seqmine.matching import count_steps
from seqmine.matching.plan import prefix_order
from seqmine.mining.depth_first.closed import search_closed
from seqmine.mining.depth_first.containment import closed_among, maximal_among
from seqmine.mining.depth_first.database import Database, gather
from seqmine.mining.depth_first.high_utility import ValueSearch
from seqmine.mining.depth_first.planning import ANY_VALUE, Planner, Valuable
from seqmine.mining.depth_first.search import (
    Limit,
    all_passing,
    code_symbols,
    limit_of,
    prefix_counts,
    symbols_of,
)
from seqmine.mining.long_paths import may_look_ahead
from seqmine.mining.pattern_table import coded_table
from seqmine.mining.query import Query, TooManyPatternsError
from seqmine.mining.result import Mined, check_kept, commonest
from seqmine.progress import activity
from seqmine.sequences.model import UNBOUNDED, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings.mining import SelectionSettings, Threshold
from seqmine.text.words import plural

_MOST_UNITS, _MOST_DECIMALS = 2**60, 6
"""Values are added as whole numbers, so that the order of the sums doesn't matter."""
_SHOWN_LIMIT = Limit(work=UNBOUNDED, nodes=250_000)
"""For the closed patterns that are shown beside maximal ones."""
_MOST_LOPSIDED = 0.25
"""A note says so when more than this share of the patterns are mostly one customer's."""


def select_depth_first(
    sequences: Sequences, query: Query, settings: SelectionSettings, levels: tuple[int, ...]
) -> Mined:
    """The closed or maximal patterns. `levels` are the sizes of those that were listed first."""
    activity.debug("Searching depth first, at a threshold of %s", f"{query.min_count:,}")
    (database, _), on_threads = gather(sequences, query), query.on_threads()
    looks_ahead = settings.patterns == "maximal" and may_look_ahead(query)
    nodes, closed = _search(database, query, limit_of(query), looks_ahead=looks_ahead)
    kept = closed if settings.patterns == "closed" else maximal_among(nodes, closed)

    def all_closed(limit: Limit) -> tuple[Array, Bools]:
        return _search(database, on_threads, limit) if looks_ahead else (nodes, closed)

    def closed_counts() -> Array:
        every, is_closed = all_closed(limit_of(query))
        return every["count"][is_closed]

    def find_closed() -> pa.Table:
        """Where the closed patterns are countless, only the maximal ones are shown."""
        try:
            return _marked_table(*all_closed(_SHOWN_LIMIT), database, sequences, on_threads)
        except TooManyPatternsError:
            return _marked_table(nodes, kept, database, sequences, on_threads)

    check_kept(int(kept.sum()), closed_counts, settings)
    note = (
        "Customers share long paths, with too many frequent patterns inside them to list, "
        f"so the {settings.patterns} patterns were found directly."
    )
    notes = [note] if kept.any() else [f"No pattern that reaches {_customers(query)} passes the filters."]
    rows, patterns = _in_order(nodes, kept, nodes["count"], database)
    return Mined(
        table=_table(nodes, rows, patterns, sequences, query),
        min_count=query.min_count,
        levels=levels,
        notes=(*query.filters.notes, *notes),
        code=lambda: patterns,
        find_closed=find_closed,
    )


def _search(
    database: Database, query: Query, limit: Limit, *, looks_ahead: bool = False
) -> tuple[Array, Bools]:
    """The nodes, and which of them are closed. After looking ahead, those flagged are the maximal and some others."""
    nodes = search_closed(database, query, limit, looks_ahead=looks_ahead)
    passes = all_passing(nodes, database, query.filters)
    if looks_ahead:
        return nodes, passes
    return nodes, closed_among(nodes, passes, same_customers=not query.gaps.limits_steps)


def mine_by_value(sequences: Sequences, query: Query, settings: Threshold) -> Mined:
    """All patterns of enough utility: the sum, over customers, of the value of the most valuable occurrence.

    A minimum count that the user didn't state is raised if the search would be too large.
    """
    activity.debug("Searching by value")
    database, values = gather(sequences, query, valued=True)
    if len(values) < len(database.items):
        raise InputError("Mining by value needs each row's value. Name its column with --value or --price.")
    scale, top = _scale(values, database), settings.top_value or 0
    least = ANY_VALUE if settings.min_value is None else math.ceil(Fraction(str(settings.min_value)) * scale)
    least, units = min(max(least, ANY_VALUE), -ANY_VALUE), np.rint(values * float(scale)).astype(np.int64)
    search = ValueSearch(database, units, _barred_pairs(sequences, database), query)
    (nodes, kept, min_count), notes = _search_by_value(Planner(search, least, top), query, settings)
    query = replace(query, min_count=min_count)
    if kept.sum() > query.max_patterns:
        raise TooManyPatternsError(
            f"{kept.sum():,} patterns are valuable enough, which is more than {query.max_patterns:,} "
            "(--max-patterns). Raise --min-value, or lower --top-value."
        )
    rows, patterns = _in_order(nodes, kept, nodes["score"], database)
    return Mined(
        table=_with_utility(nodes, scale, rows, _table(nodes, rows, patterns, sequences, query)),
        min_count=query.min_count,
        levels=(),
        notes=(*query.filters.notes, *notes, *_describe_value(nodes[rows], scale, query, settings)),
        code=lambda: patterns,
        find_closed=partial(_marked_table, nodes, kept, database, sequences, query.on_threads()),
    )


def _search_by_value(planner: Planner, query: Query, settings: Threshold) -> tuple[Valuable, list[str]]:
    """The patterns, and a note if they are at a higher count than the query's. A stated count is refused instead."""
    found = planner.search()
    if found and found.min_count == query.min_count:
        return found, []
    too_large = f"At {_customers(query)}, these histories hold too many patterns to search by value"
    shorter = "keep to short patterns, as with --max-items 2"
    if found is None or settings.min_count or settings.min_support:
        fits = f"--min-count {found.min_count} would fit. Or" if found else "Raise the threshold, or"
        raise TooManyPatternsError(
            f"{too_large}. {fits} {shorter}. A higher --max-patterns allows a longer search."
        )
    return found, [
        f"{too_large}, so --min-count was raised to {found.min_count:,}. For rarer ones, {shorter}."
    ]


def _in_order(nodes: Array, kept: Bools, ranks: Array, database: Database) -> tuple[Int64s, CodedPatterns]:
    """The kept nodes and their patterns: by falling rank and count, shorter first, and then by their items."""
    rows = np.flatnonzero(kept)
    patterns = code_symbols(symbols_of(nodes, rows), database)
    order = prefix_order(patterns)
    keys = np.diff(patterns.basket_starts), -nodes["count"][rows], -ranks[rows]
    order = order[np.lexsort([key[order] for key in keys])]
    return rows[order], take_patterns(patterns, order)


def _table(
    nodes: Array, rows: Int64s, patterns: CodedPatterns, sequences: Sequences, query: Query
) -> pa.Table:
    if query.filters.on_patterns:
        # Filters narrowed the data, which leaves a prefix's count too low.
        before = count_steps(sequences, patterns, query.gaps, query.workers)[patterns.basket_starts[1:] - 2]
    else:
        before = prefix_counts(nodes, rows)
    return coded_table(patterns, nodes["count"][rows], before, sequences)


def _marked_table(
    nodes: Array, kept: Bools, database: Database, sequences: Sequences, query: Query
) -> pa.Table:
    rows, patterns = _in_order(nodes, kept, nodes["count"], database)
    shown = np.flatnonzero(commonest(np.diff(patterns.basket_starts) > 1))
    table = _table(nodes, rows[shown], take_patterns(patterns, shown), sequences, query)
    return table.append_column("maximal", to_arrow(maximal_among(nodes, kept)[rows[shown]]))


def _scale(values: Floats, database: Database) -> Fraction:
    """Units in 1: a million, unless the sum of all values would then overflow."""
    total = float((np.abs(values) * database.weights[database.owners]).sum())
    return Fraction(10) ** min(_MOST_DECIMALS, math.floor(math.log10(_MOST_UNITS / max(total, 1))))


def _barred_pairs(sequences: Sequences, database: Database) -> Int64s:
    """An item, and a catalogue value that always accompanies it."""
    pairs = sequences.items.ancestors[np.isin(sequences.items.ancestors, database.codes).all(axis=1)]
    return np.sort(np.sort(np.searchsorted(database.codes, pairs), axis=1) @ [len(database.codes), 1])


def _with_utility(nodes: Array, scale: Fraction, rows: Int64s, table: pa.Table) -> pa.Table:
    utility = nodes["score"][rows]
    shares = np.divide(nodes["largest"][rows], utility, out=np.zeros(len(rows)), where=utility > 0)
    return table.append_column("utility", to_arrow(utility / float(scale))).append_column(
        "largest_share", to_arrow(shares)
    )


def _describe_value(found: Array, scale: Fraction, query: Query, settings: Threshold) -> Iterator[str]:
    if len(found):
        highest, lowest = found["score"][[0, -1]] / float(scale)
        yield f"Mined by value: utilities run from {highest:,.2f} down to {lowest:,.2f}."
    elif settings.min_value is None:
        yield f"No pattern that passes the filters reaches {_customers(query)}. Lower --min-count."
    else:
        yield (
            f"No pattern of at least {_customers(query)} is worth {settings.min_value:,.2f}. "
            "Lower --min-value, or let --top-value choose the value."
        )
    lopsided = np.count_nonzero((found["score"] > 0) & (found["largest"] > found["score"] / 2))
    if lopsided > len(found) * _MOST_LOPSIDED:
        yield (
            f"In {lopsided:,} of them, one customer gives over half of the value (largest_share). "
            "A higher --min-count finds what more customers share."
        )


def _customers(query: Query) -> str:
    return plural(query.min_count, "customer")

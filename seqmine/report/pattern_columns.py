"""The columns of the pattern table, and of its comparison between segments."""

from collections import Counter

import pyarrow as pa

from seqmine.analysis.significance import FALSE_DISCOVERY_RATE
from seqmine.report import columns
from seqmine.report.columns import Column
from seqmine.sequences.model import Sequences
from seqmine.text.nouns import nouns_of
from seqmine.text.words import percent

_DIFFERING_ROWS = 8


def pattern_columns(table: pa.Table, sequences: Sequences) -> list[Column]:
    """The figures that the table has, without the pattern itself."""
    nouns, names = nouns_of(sequences), table.column_names
    who = nouns.customer.many
    made = [
        columns.counts(
            who.capitalize(), table["count"], "those who took these steps in this order at least once."
        ),
        columns.shares("Support", table["support"], f"their share of all {who}."),
        columns.shares(
            "Confidence",
            table["confidence"],
            "of those who took the earlier steps, the share who then took the last.",
        ),
        columns.ratios(
            "Lift",
            table["lift"],
            "those who took the last step, over the number expected from their opportunities. 1 is chance.",
        ),
    ]
    if "gap_median" in names:
        last = [waits[-1] if waits else None for waits in table["gap_median"].to_pylist()]
        made.append(
            columns.waits("Last wait", last, sequences.clock, "the median time before the last step.")
        )
    if "value" in names:
        meaning = f"what the pattern's {nouns.item.many} cost, in one pass through it for each {nouns.customer.one}."
        made.append(columns.amounts("Value", table["value"], meaning))
    return [column for column in made if any(column.texts)] or made


def largest_segments(segments: pa.Table) -> list[int]:
    sizes = segments["customers"].to_pylist()
    return sorted(range(len(sizes)), key=lambda place: -sizes[place])


def differing_rows(table: pa.Table) -> list[int]:
    """The patterns in which a segment differs by more than chance, the surest first."""
    rows = enumerate(zip(table["segment_q_value"].to_pylist(), table["count"].to_pylist(), strict=True))
    ranked = [(q, -count, row) for row, (q, count) in rows if q is not None and q <= FALSE_DISCOVERY_RATE]
    return [row for *_, row in sorted(ranked)]


def clearest_differences(
    table: pa.Table, segments: pa.Table, most_segments: int
) -> tuple[list[int], list[int]]:
    """A few of the differing rows, in which no one segment is always the odd one, and the segments to show."""
    names, odd_ones = segments["segment"].to_pylist(), table["segment"].to_pylist()
    quota = -(-_DIFFERING_ROWS // min(len(names), 3))
    taken: Counter[str] = Counter()
    rows: list[int] = []
    for row in differing_rows(table):
        name = odd_ones[row]
        if (
            len(rows) < _DIFFERING_ROWS
            and taken[name] < quota
            and (name in taken or len(taken) < most_segments - 1)
        ):
            taken[name] += 1
            rows.append(row)
    largest = largest_segments(segments)
    wanted = sorted(largest, key=lambda place: place != largest[0] and names[place] not in taken)
    return rows, [place for place in largest if place in wanted[:most_segments]]


def segment_columns(table: pa.Table, segments: pa.Table, places: list[int]) -> list[Column]:
    """Each segment's rate, with the counts that it comes from."""
    counts, made = table["segment_counts"].to_pylist(), []
    for place in places:
        name, size = segments["segment"][place].as_py(), segments["customers"][place].as_py()
        rates = [row[place] / size for row in counts]
        made.append(Column(name, rates, [rate_in_words(row[place], size) for row in counts], "0.0%"))
    return made


def rate_in_words(count: int, size: int) -> str:
    """
    >>> rate_in_words(4, 9)
    '44% (4 of 9)'
    """
    return f"{percent(count / size)} ({count:,} of {size:,})"

"""The patterns on which most was spent, however rare."""

import logging
from collections.abc import Iterator
from itertools import chain, islice

import pyarrow as pa

from seqmine.errors import BudgetError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import to_column
from seqmine.mining import Mined, mine_sequences
from seqmine.report import columns
from seqmine.report.rows import Row, named_rows
from seqmine.report.section import MOST_ROWS, Headline, Section
from seqmine.sequences.model import Sequences
from seqmine.settings import Options
from seqmine.settings.mining import MiningSettings
from seqmine.text.nouns import Nouns, nouns_of
from seqmine.text.words import number, path_in_words, percent

log = logging.getLogger("seqmine")

_SEARCHED = 100
_MOST_ROWS_READ = 2_000_000
"""The search holds all histories in one process, which a report shouldn't do unasked with more."""
_LARGEST_SHARE = 0.5
_HEADLINES = 5


def valuable_patterns(
    sequences: Sequences, mined: Mined, settings: Options, workers: Workers
) -> pa.Table | None:
    """Those that the user mined by value. Otherwise, with values, the best of one item and then another."""
    if "utility" in mined.table.column_names:
        return mined.table.slice(0, MOST_ROWS)
    asked = MiningSettings.select(settings)
    is_priced = sequences.ledger.columns.keys() & {"price", "value"}
    has_room = asked.min_length <= 2 <= min(asked.max_length or 2, asked.max_items or 2)
    if not (is_priced and has_room and sequences.ledger.accepted <= _MOST_ROWS_READ):
        return None
    pairs = asked.model_copy(update={"top_value": _SEARCHED, "min_length": 2, "max_items": 2})
    try:
        table = mine_sequences(sequences, pairs, workers).table
    except BudgetError as error:
        log.info(f"The report leaves out the most valuable patterns. {error}")
        return None
    rows = zip(table["pattern"].to_pylist(), table["largest_share"].to_pylist(), strict=True)
    is_shared = [len(set(chain(*pattern))) > 1 and share <= _LARGEST_SHARE for pattern, share in rows]
    return table.filter(to_column(is_shared, pa.bool_()))


def valuable_section(table: pa.Table, sequences: Sequences, min_count: int | None) -> Section:
    """`min_count` is that of mining by value, if the user asked for it."""
    nouns, rows = nouns_of(sequences), named_rows(table, sequences.items)
    customer, item = nouns.customer, nouns.item
    which = (
        f"Each has at least {customer.counted(min_count)}."
        if min_count
        else f"These are of two different {item.many}, and no one {customer.one} gives over half of the value."
    )
    return Section(
        id="valuable",
        title="Most valuable",
        lead=f"The patterns on which most was spent, whether or not by chance. {which}",
        columns=[
            columns.patterns("Pattern", table["pattern"], sequences.items),
            columns.counts(customer.many.capitalize(), table["count"]),
            columns.amounts(
                "Utility", table["utility"], f"the sum of each {customer.one}'s dearest pass through it."
            ),
            columns.shares(
                "Largest share", table["largest_share"], f"the part that comes from one {customer.one}."
            ),
        ],
        total=len(table),
        headlines=[_headline(row, nouns) for row in islice(_with_new_items(rows), _HEADLINES)],
        leads=bool(min_count),
    )


def _with_new_items(rows: list[Row]) -> Iterator[Row]:
    """The best patterns are often one product bought twice, three times and four times."""
    named: set[str] = set()
    for row in rows:
        if new := set(chain(*row["pattern"])) - named:
            named |= new
            yield row


def _headline(row: Row, nouns: Nouns) -> Headline:
    share = row["largest_share"]
    is_lopsided = share > _LARGEST_SHARE and row["count"] > 1
    return Headline(
        [
            f"{nouns.customer.counted(row['count'])} spent {number(row['utility'])} on ",
            *path_in_words(row["steps"]),
            f". One of them spent {percent(share)} of that." if is_lopsided else ".",
        ],
        row["pattern"],
    )

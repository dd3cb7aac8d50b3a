"""The patterns on which most was spent, however rare."""

import logging
from itertools import chain

import pyarrow as pa

from seqmine.errors import BudgetError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import to_column
from seqmine.mining import Mined, mine_sequences
from seqmine.report import columns
from seqmine.report.rows import named_rows
from seqmine.report.section import MOST_ROWS, Headline, Section
from seqmine.sequences.model import Sequences
from seqmine.settings import Options
from seqmine.settings.mining import MiningSettings
from seqmine.text.nouns import nouns_of
from seqmine.text.words import number, path_in_words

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


def valuable_section(table: pa.Table, sequences: Sequences, *, is_asked: bool) -> Section:
    nouns = nouns_of(sequences)
    customer, item = nouns.customer, nouns.item
    unasked = (
        f" These are of two different {item.many}, and no one {customer.one} gives over half of the value."
    )
    return Section(
        id="valuable",
        title="Most valuable",
        lead="The patterns on which most was spent, whether or not by chance." + unasked * (not is_asked),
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
        headlines=[
            Headline(
                [
                    f"{customer.counted(row['count'])} spent {number(row['utility'])} on ",
                    *path_in_words(row["steps"]),
                    ".",
                ],
                row["pattern"],
            )
            for row in named_rows(table.slice(0, _HEADLINES), sequences.items)
        ],
        leads=is_asked,
    )

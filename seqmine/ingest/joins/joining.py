"""A table with the columns of its lookups. No row is multiplied, and a row with no partner keeps blanks."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.added_columns import own_request, with_added
from seqmine.ingest.columns import listed, matching
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table
from seqmine.ingest.joins.lookup import Keys, Lookup
from seqmine.ingest.usual_names import likelihood
from seqmine.ingest.values.text import as_text, matches
from seqmine.kernels.arrays import masked
from seqmine.settings import Parsing

NO_PARTNER = "no partner in "
_SAMPLED_VALUES = 1_000
_MOST_NAMES = 100
"""A text column with more different values than this in the sample holds names or addresses."""


class Joined(NamedTuple):
    table: Table
    attributes: list[str]
    """The joined columns that describe a customer."""
    no_partner: dict[str, int]
    """Once the table has been read: for each lookup, the rows that stayed although they found no partner."""


def join_lookups(table: Table, lookups: Sequence[Lookup], settings: Parsing) -> Joined:
    """A lookup may join on a column that another brings, whatever their order."""
    waiting, attributes, no_partner = list(lookups), list[str](), dict[str, int]()
    while waiting:
        found = ((lookup, keys) for lookup in waiting if (keys := lookup.unique_keys(table.columns)))
        # Tables that share only a column such as `name` wait for those that share an id.
        ranked = sorted(found, key=lambda entry: not entry[0].has_ids(entry[1]))
        if not ranked:
            raise InputError(_why_not(waiting[0], table.columns))
        lookup, keys = ranked[0]
        waiting.remove(lookup)
        added = {
            f"{lookup.stem}.{name}" if matching(table.columns, name) else name: column
            for place, (name, column) in enumerate(lookup.columns.items())
            if place not in [own for _, own in keys]
        }
        if len(keys) == 1 and _is_customer(table.columns[keys[0][0]], settings):
            attributes += [name for name, column in added.items() if _describes_groups(column)]
        examples = {name: _example(column) for name, column in added.items()}
        table = with_added(
            table, examples, partial(_read, table, lookup, keys, [*added.values()], no_partner)
        )
    return Joined(table, attributes, no_partner)


def _read(
    table: Table,
    lookup: Lookup,
    keys: Keys,
    added: list[pa.Array],
    no_partner: dict[str, int],
    request: Request,
    log: ReadLog,
) -> Iterator[Batch]:
    width, asked = len(table.columns), len(request.columns)
    inner = own_request(request, width, stand_in=keys[0][0])
    inner = inner._replace(columns=inner.columns + [column for column, _ in keys])
    needs_partner, alone = inner.ids != request.ids, 0
    for batch in table.read(inner, log):
        partners = lookup.partners(keys, batch.columns[asked:])
        batch, is_matched = batch._replace(columns=batch.columns[:asked]), partners >= 0
        alone += len(partners) - int(is_matched.sum())
        if needs_partner and not is_matched.all():
            batch, partners = batch.take(np.flatnonzero(is_matched)), partners[is_matched]
        rows = masked(np.maximum(partners, 0), partners >= 0)
        for place, column in enumerate(request.columns):
            if column >= width:
                batch.columns[place] = added[column - width].take(rows)
        if len(rows):
            yield batch
    if needs_partner:
        log.set_aside[NO_PARTNER + lookup.name] += alone
    elif request.ids:
        no_partner[lookup.name] = alone


def _why_not(lookup: Lookup, columns: list[str]) -> str:
    candidates = lookup.candidate_keys(columns)
    if not candidates:
        return (
            f"it shares no column with {lookup.name}, so they can't be joined. Give the key one name in both. "
            f"{listed(columns)} Those of {lookup.name} are: {', '.join(map(repr, lookup.header))}."
        )
    names = " and ".join(repr(lookup.header[own]) for _, own in candidates[0])
    return (
        f"{lookup.name} has different rows with the same {names}, so joining it would multiply rows. "
        f"Keep one row for each, or if {lookup.name} holds the lines, make it the input and --join this table."
    )


def _is_customer(name: str, settings: Parsing) -> bool:
    return bool(matching([name], settings.customer) if settings.customer else likelihood(name, "customer"))


def _describes_groups(column: pa.Array) -> bool:
    texts = as_text(column[:_SAMPLED_VALUES]).drop_null()
    different = pc.count_distinct(texts).as_py()
    return bool(different <= _MOST_NAMES or matches(texts, r"^-?[0-9]+(\.[0-9]+)?$").all())


def _example(column: pa.Array) -> object:
    """Showing a timestamp would import pandas."""
    filled = column[:_SAMPLED_VALUES].drop_null()
    return filled[0].as_py() if len(filled) and not pa.types.is_timestamp(column.type) else None

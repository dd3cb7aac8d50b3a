"""Inputs without columns, in which time is a basket's position: SPMF files and lists of customers."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table
from seqmine.ingest.values.text import COLLECTIONS, as_names, coded_text, is_present, numbers_of
from seqmine.kernels.arrays import Int32s, begins_run, from_arrow, groups_of, starts_of, to_arrow
from seqmine.sequences.model import Clock, Histories, Items, Ledger, Sequences, Shard


class Positional(NamedTuple):
    sources: Mapping[str, Sequences]


def rows_of(sequences: Sequences, prefix: str) -> Table:
    """Customers of several files are told apart by `prefix`."""

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        log.set_aside.update(sequences.ledger.set_aside)
        for shard in sequences.shards():
            histories = shard.histories
            baskets, codes = groups_of(histories.item_starts), to_arrow(histories.items)
            customers = groups_of(histories.basket_starts)[baskets]
            ids = pc.utf8_replace_slice(shard.customer_ids, 0, 0, prefix).take(to_arrow(customers))
            items = sequences.items
            columns = [
                ids,
                to_arrow(histories.times[baskets]),
                items.ids.take(codes),
                items.names.take(codes),
                *([] if shard.values is None else [to_arrow(shard.values)]),
            ]
            yield Batch([columns[column] for column in request.columns], customers.astype(np.int64) + 1)

    values = {"value": "utility"} if "value" in sequences.ledger.columns else {}
    labels = {} if sequences.items.labels is None else {"label": "label"}
    defaults = (
        {"time": "position", "date_format": "number", "split": "none", "blank": ["none"]} | labels | values
    )
    return Table(["customer", "position", "item", "label", *values.values()], (), read, defaults=defaults)


def sequences_of_lists(customers: Iterable[object]) -> Sequences:
    """Customers are numbered from 1. A basket is a collection of items, or one item by itself."""
    histories: list[Any] = []
    for number, customer in enumerate(customers, 1):
        if not isinstance(customer, COLLECTIONS) or isinstance(customer, set | frozenset):
            raise InputError(f"customer {number} is a {type(customer).__name__}, not a list of baskets.")
        histories.append(customer)
    baskets = list(chain.from_iterable(histories))
    if not set(map(type, baskets)) <= set(COLLECTIONS):
        baskets = [basket if isinstance(basket, COLLECTIONS) else (basket,) for basket in baskets]
    ids, codes = _coded(list(chain.from_iterable(baskets)))
    basket_starts = starts_of(np.fromiter(map(len, histories), np.int64, len(histories)))
    basket_of = groups_of(starts_of(np.fromiter(map(len, baskets), np.int64, len(baskets))))
    keys = (basket_of.astype(np.int64) * len(ids) + codes)[codes >= 0]
    if not len(keys):
        raise InputError("it holds no items.")
    read, accepted = len(codes), len(keys)
    keys.sort(kind="stable")
    keys = keys[begins_run(keys)]
    sizes = np.bincount(keys // len(ids))
    kept = np.flatnonzero(sizes)
    owners = groups_of(basket_starts)[kept]
    lengths = np.bincount(owners)
    present, times = np.flatnonzero(lengths), kept - basket_starts[owners] + 1
    coded = Histories(
        basket_starts=starts_of(lengths[present]),
        item_starts=starts_of(sizes[kept]),
        items=(keys % len(ids)).astype(np.int32),
        times=times,
        weights=np.ones(len(present), np.int64),
    )
    empty = len(histories) - len(present)
    return Sequences(
        parts=(Shard(coded, to_arrow(present + 1).cast(pa.string())),),
        items=Items(ids),
        clock=Clock(),
        customers=len(present),
        baskets=len(times),
        period=(int(times.min()), int(times.max())),
        ledger=Ledger(
            read,
            accepted,
            {"no item": read - accepted} if read > accepted else {},
            notes=(f"Customers without any item are not counted: {empty:,}.",) if empty else (),
        ),
    )


def _coded(items: list[object]) -> tuple[pa.Array, Int32s]:
    """The sorted ids, and each item's code, or -1 for a blank."""
    kinds = set(map(type, items))
    if odd := [kind for kind in kinds if issubclass(kind, (*COLLECTIONS, dict)) or kind.__hash__ is None]:
        raise InputError(f"a basket holds a {odd[0].__name__}, where an item is needed.")
    if any(issubclass(kind, date) for kind in kinds):
        raise InputError(
            "it holds dates, so it seems to be rows, and not customers' baskets. Give rows as a DataFrame."
        )
    coded = coded_text(items)
    names = as_names(coded.dictionary)
    ids = pc.unique(names.drop_null())
    ids = ids.take(pc.sort_indices(ids))
    found = pc.index_in(names, value_set=ids)
    codes = np.where(is_present(found), numbers_of(found, np.int32), -1).astype(np.int32)
    return ids, codes[from_arrow(coded.indices, np.int32)]

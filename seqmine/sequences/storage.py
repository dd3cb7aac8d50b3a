"""`Sequences` as a folder of Parquet.

sequences.json               the clock, the totals and the ledger
items.parquet                code, id, label, ancestors, other_labels
customers/part-N.parquet     customer, baskets, weight, segment, return_times, return_items, attribute:NAME
baskets/part-N.parquet       customer, time, items (codes), values, refunds; continued in part-N_1.parquet, and so on
"""

import json
import shutil
from dataclasses import asdict, dataclass, field
from functools import partial
from operator import call
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.errors import InputError
from seqmine.execution.resources import ONE_THREAD, Resources
from seqmine.execution.scratch import Scratch
from seqmine.kernels.arrays import from_arrow, groups_of, starts_of, to_arrow, to_large_lists
from seqmine.sequences.model import MICROSECONDS, Clock, Histories, Items, Ledger, Returns, Sequences, Shard

FORMAT = 1
DESCRIPTION = "sequences.json"
ATTRIBUTE = "attribute:"
"""Begins the name of a column that describes the customer."""
_FILE_BASKETS = 1 << 18
"""Lists are slow to write, so a shard's baskets go into several files, which threads write side by side."""


@dataclass(frozen=True)
class StoredShard:
    folder: Path
    number: int
    scratch: Scratch | None = field(default=None, compare=False)
    """Keeps a temporary folder in being."""

    def load(self) -> Shard:
        customers = _read(self._customers_file)
        total, parts = pc.sum(customers["baskets"]).as_py(), list[pa.Table]()
        while sum(map(len, parts)) < total:
            parts.append(_read(self._baskets_file(len(parts)), without="customer"))
        baskets = pa.concat_tables(parts)
        histories = Histories(
            starts_of(from_arrow(customers["baskets"], np.int64)),
            starts_of(from_arrow(pc.list_value_length(baskets["items"]), np.int32)),
            from_arrow(pc.list_flatten(baskets["items"]), np.int32),
            from_arrow(baskets["time"].cast(pa.int64()), np.int64),
            from_arrow(customers["weight"], np.int64),
        )
        returns = None
        if "return_times" in customers.column_names:
            returns = Returns(
                starts=starts_of(from_arrow(pc.list_value_length(customers["return_times"]), np.int64)),
                times=from_arrow(pc.list_flatten(customers["return_times"]), np.int64),
                items=from_arrow(pc.list_flatten(customers["return_items"]), np.int32),
            )
        amounts = {
            name: from_arrow(pc.list_flatten(baskets[name]), np.float64)
            for name in {"values", "refunds"} & set(baskets.column_names)
        }
        attributes = {
            name.removeprefix(ATTRIBUTE): customers[name]
            for name in customers.column_names
            if name.startswith(ATTRIBUTE)
        }
        return Shard(
            histories,
            customers["customer"].combine_chunks(),
            segments=from_arrow(customers["segment"], np.int32)
            if "segment" in customers.column_names
            else None,
            values=amounts.get("values"),
            refunds=amounts.get("refunds"),
            returns=returns,
            attributes=pa.table(attributes) if attributes else None,
        )

    def save(self, shard: Shard, clock: Clock, resources: Resources = ONE_THREAD) -> None:
        histories = shard.histories
        customers = {
            "customer": shard.customer_ids,
            "baskets": to_arrow(np.diff(histories.basket_starts)),
            "weight": to_arrow(histories.weights),
        }
        times = to_arrow(histories.times)
        if (clock.kind, clock.ticks_per_unit) == ("timestamp", MICROSECONDS):
            times = times.view(pa.timestamp("us", None if clock.timezone == "UTC" else clock.timezone))
        baskets = {
            "customer": to_arrow(groups_of(histories.basket_starts)),
            "time": times,
            "items": to_large_lists(histories.item_starts, histories.items),
        }
        if shard.segments is not None:
            customers["segment"] = to_arrow(shard.segments)
        if shard.returns is not None:
            customers["return_times"] = to_large_lists(shard.returns.starts, shard.returns.times)
            customers["return_items"] = to_large_lists(shard.returns.starts, shard.returns.items)
        if shard.attributes is not None:
            customers |= {ATTRIBUTE + name: shard.attributes[name] for name in shard.attributes.column_names}
        for name, amounts in (("values", shard.values), ("refunds", shard.refunds)):
            if amounts is not None:
                baskets[name] = to_large_lists(histories.item_starts, amounts)

        def write_baskets(first: int) -> None:
            part = {name: column.slice(first, _FILE_BASKETS) for name, column in baskets.items()}
            part["customer"] = shard.customer_ids.take(part["customer"])
            _write(part, self._baskets_file(first // _FILE_BASKETS))

        jobs = [partial(write_baskets, first) for first in range(0, len(times), _FILE_BASKETS)]
        resources.map(call, [partial(_write, customers, self._customers_file), *jobs])

    @property
    def _customers_file(self) -> Path:
        return self.folder / "customers" / f"part-{self.number:05}.parquet"

    def _baskets_file(self, piece: int) -> Path:
        return self.folder / "baskets" / f"part-{self.number:05}{f'_{piece}' if piece else ''}.parquet"


def save_sequences(sequences: Sequences, folder: Path, resources: Resources = ONE_THREAD) -> None:
    """Shards that are already in their place are left there."""
    for number, part in enumerate(sequences.parts):
        if part != (stored := StoredShard(folder, number)):
            stored.save(part.load(), sequences.clock, resources)
    _save_description(sequences, folder)


def copy_sequences(sequences: Sequences, source: Path, folder: Path) -> None:
    """Like `save_sequences`, for shards that `source` holds already."""
    for name in ("customers", "baskets"):
        shutil.copytree(source / name, folder / name)
    _save_description(sequences, folder)


def _save_description(sequences: Sequences, folder: Path) -> None:
    items = sequences.items
    pairs = items.ancestors[np.argsort(items.ancestors[:, 0], kind="stable")]
    columns = {
        "code": to_arrow(np.arange(len(items), dtype=np.int32)),
        "id": items.ids,
        "label": pa.nulls(len(items), pa.string()) if items.labels is None else items.labels,
        "ancestors": to_large_lists(starts_of(np.bincount(pairs[:, 0], minlength=len(items))), pairs[:, 1]),
    }
    if items.other_labels is not None:
        columns["other_labels"] = items.other_labels
    _write(columns, folder / "items.parquet")
    description = {
        "format": FORMAT,
        "shards": len(sequences.parts),
        "clock": asdict(sequences.clock),
        "customers": sequences.customers,
        "baskets": sequences.baskets,
        "period": sequences.period,
        "ledger": asdict(sequences.ledger),
        "segments": sequences.segments,
        "attributes": sequences.attributes,
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=1), encoding="utf-8")


def open_sequences(folder: Path, *, is_lazy: bool = False) -> Sequences:
    """A lone shard is loaded now, unless `is_lazy`. Several stay on disk until each is asked for."""
    saved = json.loads((folder / DESCRIPTION).read_text(encoding="utf-8"))
    check_format(saved["format"], folder)
    shards = tuple(StoredShard(folder.absolute(), number) for number in range(saved["shards"]))
    items = _read(folder / "items.parquet")
    lengths = from_arrow(pc.list_value_length(items["ancestors"]), np.int64)
    ancestors = from_arrow(pc.list_flatten(items["ancestors"]), np.int32)
    return Sequences(
        parts=(shards[0].load(),) if len(shards) == 1 and not is_lazy else shards,
        items=Items(
            items["id"].combine_chunks(),
            None if items["label"].null_count else items["label"].combine_chunks(),
            np.column_stack([groups_of(starts_of(lengths)), ancestors]),
            items["other_labels"].combine_chunks() if "other_labels" in items.column_names else None,
        ),
        clock=Clock(**saved["clock"]),
        customers=saved["customers"],
        baskets=saved["baskets"],
        period=tuple(saved["period"]),
        ledger=Ledger(**saved["ledger"] | {"notes": tuple(saved["ledger"]["notes"])}),
        segments=tuple(saved["segments"]),
        attributes=tuple(saved.get("attributes", ())),
    )


def check_format(found: int, folder: Path) -> None:
    if found != FORMAT:
        raise InputError(f"{folder} is in format {found}, and this seqmine reads {FORMAT}. Upgrade seqmine.")


def _read(path: Path, without: str = "") -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read([name for name in file.schema_arrow.names if name != without])


def _write(columns: dict[str, pa.Array], path: Path) -> None:
    """Differences of item codes and of times are small, and quicker to write than to compress."""
    packed = dict.fromkeys(("time", "items.list.element"), "DELTA_BINARY_PACKED")
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(
        pa.table(columns), path, use_dictionary=False, column_encoding=packed, write_statistics=False
    )

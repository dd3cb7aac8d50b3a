"""One shard of transformed baskets as Parquet, and the column types that all mining outputs share."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Array, Int64s, from_arrow, groups_of, starts_of, to_arrow, to_large_lists
from seqmine.mining.counting.litemset_occurrences import Lists, Occurrences, transposed


def write_columns(columns: Mapping[str, Array | pa.Array], path: Path) -> None:
    """Plain encoding: for integer columns it is several times faster than a dictionary."""
    table = pa.table({name: to_arrow(c) if isinstance(c, np.ndarray) else c for name, c in columns.items()})
    pq.write_table(table, path, use_dictionary=False, write_statistics=False)


def read_columns(path: Path) -> pa.Table:
    with pq.ParquetFile(path) as file:
        return file.read()


def list_starts(column: pa.ChunkedArray) -> Int64s:
    return starts_of(from_arrow(pc.list_value_length(column), np.int64))


def write_shard(shard: Occurrences, folder: Path, resources: Resources) -> None:
    """Baskets are numbered from 0 across the shard, in the order of customers.parquet's `times`."""
    # A worker may have died halfway through this very shard.
    folder.mkdir(exist_ok=True)
    customers = {"weight": shard.weights, "times": to_large_lists(shard.basket_starts, shard.times)}
    litemsets = np.arange(len(shard.baskets.starts) - 1)
    holders = {"litemset": litemsets, "single": (litemsets < _singles(shard)).view(np.uint8)}
    files = {"customers": customers, "baskets": holders | {"baskets": to_large_lists(*shard.baskets)}}
    resources.map(lambda name: write_columns(files[name], folder / f"{name}.parquet"), files)


def _singles(shard: Occurrences) -> int:
    """Enough of the first litemsets to take in every single that occurs."""
    return int(np.searchsorted(shard.baskets.starts, len(shard.singles.members)))


def read_shard(folder: Path, resources: Resources) -> Occurrences:
    customers, holders = resources.map(
        read_columns, [folder / "customers.parquet", folder / "baskets.parquet"]
    )
    times = from_arrow(pc.list_flatten(customers["times"]), np.int64)
    baskets = Lists(
        list_starts(holders["baskets"]), from_arrow(pc.list_flatten(holders["baskets"]), np.uint32)
    )
    singles = groups_of(baskets.starts[: from_arrow(holders["single"], np.int64).sum() + 1]).view(np.uint32)
    return Occurrences(
        basket_starts=list_starts(customers["times"]),
        times=times,
        weights=from_arrow(customers["weight"], np.int64),
        singles=transposed(singles, baskets.members[: len(singles)], len(times), resources),
        baskets=baskets,
    )

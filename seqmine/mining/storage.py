"""Each mining stage's output as a folder of Parquet. `folder` exists, and is empty when saving."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.execution.workers import Part, Workers, numbered
from seqmine.kernels.arrays import from_arrow, to_arrow, to_large_lists
from seqmine.mining.counting.litemset_occurrences import Occurrences
from seqmine.mining.level import Level
from seqmine.mining.litemsets import Litemsets
from seqmine.mining.query import Query
from seqmine.mining.result import Mined
from seqmine.mining.sharded.rounds import ShardMaker, Transformed
from seqmine.mining.sharded.shard_cache import ShardCache
from seqmine.mining.sharded.shard_files import (
    list_starts,
    read_columns,
    read_shard,
    write_columns,
    write_shard,
)
from seqmine.progress import activity
from seqmine.sequences.model import Items
from seqmine.sequences.patterns import code_patterns

_INCOMPLETE = "incomplete"


def save_litemsets(litemsets: Litemsets, items: Items, folder: Path) -> None:
    columns = {
        "litemset": np.arange(len(litemsets)),
        "items": to_large_lists(litemsets.starts, items.ids.take(to_arrow(litemsets.items))),
        "count": litemsets.counts,
        "subsets": to_large_lists(litemsets.starts, litemsets.subsets),
    }
    write_columns(columns, folder / "litemsets.parquet")
    if not litemsets.is_complete:
        (folder / _INCOMPLETE).touch()


def load_litemsets(folder: Path, items: Items) -> Litemsets:
    table = read_columns(folder / "litemsets.parquet")
    return Litemsets(
        from_arrow(table["count"], np.int32),
        list_starts(table["items"]),
        from_arrow(pc.index_in(pc.list_flatten(table["items"]), value_set=items.ids), np.int32),
        from_arrow(pc.list_flatten(table["subsets"]), np.int32),
        is_complete=not (folder / _INCOMPLETE).exists(),
    )


def save_transformed(transformed: Transformed, folder: Path) -> None:
    activity.debug("Transforming the baskets")
    job = partial(_save_shard, transformed.maker, folder.absolute())
    list(transformed.workers.map(job, transformed.parts))


def _save_shard(maker: ShardMaker, folder: Path, here: Workers, part: Part) -> None:
    cached = maker.fetch(here, part)
    write_shard(cached.shard, folder / f"shard-{part.number:05}", here.resources)
    here.cache(ShardCache).put(part.number, part.total, cached)


def load_transformed(folder: Path, query: Query) -> Transformed:
    parts = numbered(sorted(folder.absolute().glob("shard-*")))
    return Transformed(ShardMaker(_load_shard, query.gaps), parts, query.workers)


def _load_shard(here: Workers, part: Part) -> Occurrences:
    return read_shard(part.source, here.resources)


def save_level(level: Level, folder: Path) -> None:
    steps = {f"litemset_{position + 1}": level.sequences[:, position] for position in range(level.length)}
    links = {"count": level.counts, "prefix": level.prefixes, "suffix": level.suffixes}
    write_columns(steps | links, folder / "sequences.parquet")


def load_level(folder: Path) -> Level:
    *steps, counts, prefixes, suffixes = read_columns(folder / "sequences.parquet").columns
    sequences = np.stack([from_arrow(step, np.uint32) for step in steps], axis=1)
    links = (from_arrow(column, np.int32) for column in (counts, prefixes, suffixes))
    return Level(sequences, from_arrow(steps[-1], np.uint32), *links)


def save_mined(mined: Mined, folder: Path) -> None:
    about = json.dumps({"min_count": mined.min_count, "levels": mined.levels, "notes": mined.notes})
    table = mined.table.replace_schema_metadata({"seqmine": about})
    pq.write_table(table, folder / "patterns.parquet", write_statistics=False, use_dictionary=False)
    pq.write_table(mined.closed, folder / "closed.parquet")


def load_mined(folder: Path, items: Items) -> Mined:
    table = read_columns(folder / "patterns.parquet")
    about = json.loads(table.schema.metadata[b"seqmine"])
    code = partial(code_patterns, table["pattern"], items)
    return Mined(
        table.replace_schema_metadata(),
        about["min_count"],
        tuple(about["levels"]),
        tuple(about["notes"]),
        code,
        partial(read_columns, folder / "closed.parquet"),
    )

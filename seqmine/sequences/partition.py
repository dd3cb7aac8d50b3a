"""Cutting rows into ranges of customers, each of which can be grouped and mined in memory."""

import glob
import shutil
from collections.abc import Iterator
from math import ceil
from pathlib import Path

from seqmine.resources import Resources
from seqmine.sequences.sql import Database, literal

_MOST_ENTRIES = 8_000_000
_FEWEST_ENTRIES = 100_000
_MEMORY_PER_ENTRY = 250
"""Grouping needs about half of this, and mining a quarter. The rest is DuckDB's, and room for patterns."""
_SAMPLE_PER_SHARD = 1_000


def shards_needed(entries: int, resources: Resources) -> int:
    fit = max(resources.free_memory() // _MEMORY_PER_ENTRY, _FEWEST_ENTRIES)
    return ceil(entries / min(fit, _MOST_ENTRIES))


def partition(database: Database, rows: str, count: int, shards: int, scratch: Path) -> Iterator[str]:
    """Queries that share out the `count` rows, in order of customer id. Use each before taking the next."""
    cuts = _cuts(database, rows, count, shards) if shards > 1 else []
    if not cuts:
        yield rows
        return
    numbered = (
        f"SELECT *, {_shard_of(cuts, 0)} AS shard FROM (SELECT *, customer::VARCHAR AS id FROM ({rows}))"
    )
    folder = scratch / "shards"
    database.execute(f"""
        COPY (SELECT * EXCLUDE (id) FROM ({numbered})) TO {literal(str(folder))}
        (FORMAT parquet, PARTITION_BY shard, PARQUET_VERSION v2)
    """)
    for shard in range(len(cuts) + 1):
        files = glob.escape(str(folder / f"shard={shard}")) + "/*.parquet"
        yield f"FROM read_parquet({literal(files)}, hive_partitioning = false)"
        shutil.rmtree(folder / f"shard={shard}")


def _cuts(database: Database, rows: str, count: int, shards: int) -> list[str]:
    """The first id of each shard but the first, from a sample of the rows. No shard is empty."""
    stride = max(count // (shards * _SAMPLE_PER_SHARD), 1)
    sample = database.execute(f"""
        SELECT customer::VARCHAR AS id, count(*) FROM ({rows})
        WHERE hash(customer, time, item) % {stride} = 0 GROUP BY id ORDER BY id
    """).fetchall()
    cuts: list[str] = []
    left, held = sum(size for _, size in sample), 0
    for place, (customer, size) in enumerate(sample):
        open_shards = shards - len(cuts)
        if held and open_shards > 1 and (held * open_shards >= left or len(sample) - place < open_shards):
            cuts.append(customer)
            left, held = left - held, 0
        held += size
    return cuts


def _shard_of(cuts: list[str], first: int) -> str:
    """A binary search for `id`, written out."""
    if not cuts:
        return str(first)
    middle = len(cuts) // 2
    below, above = _shard_of(cuts[:middle], first), _shard_of(cuts[middle + 1 :], first + middle + 1)
    return f"CASE WHEN id < {literal(cuts[middle])} THEN {below} ELSE {above} END"

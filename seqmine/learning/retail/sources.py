"""Where the simulator's customers come from: a published run, a result in memory, or the generated shop."""

from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from seqmine.api import mine
from seqmine.generate import generate_table
from seqmine.result import Patterns
from seqmine.sequences.model import GapTicks, Sequences
from seqmine.store.published import PublishedRun

_SHOP = {"customers": 5000, "seed": 1}
_SHOP_MINING = {"price": "price", "min_support": "50%", "max_length": 3}


class RetailData(NamedTuple):
    sequences: Sequences
    gaps: GapTicks
    proven: list[list[list[str]]]
    """The proven journeys and then the proven follow-ups, the best of each first."""
    source: str


def retail_data(source: PublishedRun | Patterns | None) -> RetailData:
    if isinstance(source, PublishedRun):
        names = [
            name for name in ("findings", "followups") if f"{name}.parquet" in source.manifest["outputs"]
        ]
        return _data(source, map(source.table, names), f"mining run {source.run_id}")
    patterns = mine(generate_table(**_SHOP), config=None, **_SHOP_MINING) if source is None else source
    findings = patterns.findings()
    origin = "the generated shop, which is synthetic" if source is None else "mined patterns"
    return _data(patterns, [findings.journeys, findings.followups], origin)


def _data(mined: PublishedRun | Patterns, findings: Iterable[pa.Table], source: str) -> RetailData:
    proven = [
        pattern for table in findings for pattern in table["pattern"].filter(table["proven"]).to_pylist()
    ]
    return RetailData(mined.sequences, mined.sequences.clock.gaps(mined.settings), proven, source)

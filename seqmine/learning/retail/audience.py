"""Who should get which offer now. This names customers, so it is never part of a report."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.export import write_table
from seqmine.kernels.arrays import to_arrow
from seqmine.learning.retail.fit import AGES, current_ages
from seqmine.learning.retail.sources import RetailData
from seqmine.learning.retail.waits import code_journey, find_waits, lasting_hashes
from seqmine.sequences.model import Clock, GapTicks, Shard
from seqmine.sequences.sharding import map_shards
from seqmine.settings.values import parse_share


def write_audience(
    data: RetailData, details: Mapping[str, Any], control: str, path: str | Path, workers: Workers
) -> int:
    """`details` are those of the environment. Gives the number of rows."""
    clock, now = data.sequences.clock, data.sequences.period[1]
    coded = [code_journey(journey, data.sequences.items) for journey in details["journeys"]]
    listing = partial(
        _list_shard, {**details, "journeys": coded}, data.gaps, clock, now, float(parse_share(control))
    )
    return write_table(pa.concat_tables(map_shards(listing, data.sequences, workers)), path, private=True)


def _list_shard(
    details: Mapping[str, Any],
    gaps: GapTicks,
    clock: Clock,
    now: int,
    control: float,
    shard: Shard,
    _: Resources,
) -> pa.Table:
    steps, customers = details["advice"]["steps"], len(shard.customer_ids)
    all_waits = [waits for journey in details["journeys"] for waits in find_waits(shard, journey, gaps)]
    is_offered, since = (
        np.zeros((customers, len(steps)), np.bool_),
        np.zeros((customers, len(steps)), np.int64),
    )
    for step, (waits, planned) in enumerate(zip(all_waits, details["plan"], strict=True)):
        ages = np.minimum(current_ages(waits, details["period"], now), AGES)
        is_offered[:, step], since[:, step] = np.array([*planned, False])[ages], waits.since
    who, offers = np.nonzero(is_offered)
    columns = {
        "customer": shard.customer_ids.take(to_arrow(who)),
        "group": pa.array(
            np.where(lasting_hashes(shard, who) / 2.0**64 < control, "control", "offer"), pa.string()
        ),
        "offer": pa.array([step["step"] for step in steps], pa.string()).take(to_arrow(offers)),
        "after": pa.array([step["progress"] for step in steps], pa.string()).take(to_arrow(offers)),
        "waiting_since": clock.to_arrow(since[who, offers]),
    }
    return pa.table(columns)

"""What is needed of each customer, and a random sample of them that depends on their ids alone."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.findings.drivers.attributes import attribute_table, segment_column_of
from seqmine.findings.drivers.outcomes import OutcomeDefinition, first_outcome_times
from seqmine.kernels.arrays import Array, Floats, Int64s, Words, starts_of, take_groups, to_arrow
from seqmine.sequences.customers import draw, hash_ids, join_histories, known_at
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.sharding import map_shards, sum_shards

MOST_BASKETS = 1_000_000
MOST_ENTRIES = 5_000_000
"""The size of the sample, on average. Smaller data is used whole."""


class CustomerRecords(NamedTuple):
    """Some customers, each of whom stands for one."""

    histories: Histories
    keys: Words
    """(customers) Random, and the same in every run."""
    outcome_times: Int64s
    """(customers) As `first_outcome_times` gives."""
    paid: Floats
    """(baskets) Before any return, which nobody could know of at the time. All 0 in data without values."""
    net: Floats
    """(baskets) After returns."""
    attributes: pa.Table

    @property
    def first_baskets(self) -> Int64s:
        return self.histories.basket_starts[:-1]

    @property
    def last_baskets(self) -> Int64s:
        return self.histories.basket_starts[1:] - 1


class RecordReader(NamedTuple):
    """All that a worker needs to turn a shard into records."""

    outcome: OutcomeDefinition
    segment_column: str
    segments: tuple[str, ...]

    @classmethod
    def of(cls, sequences: Sequences, outcome: OutcomeDefinition) -> "RecordReader":
        return cls(outcome, segment_column_of(sequences), sequences.segments)

    def read(self, shard: Shard) -> CustomerRecords:
        histories = shard.histories

        def by_basket(values: Floats | None) -> Floats:
            if values is None:
                return np.zeros(len(histories.times))
            return np.asarray(np.add.reduceat(np.nan_to_num(values), histories.item_starts[:-1]))

        net = by_basket(shard.values)
        return CustomerRecords(
            histories=histories,
            keys=hash_ids(shard.customer_ids),
            outcome_times=first_outcome_times(shard, self.outcome),
            # Rounded, so that a refund leaves no trace in the last bit.
            paid=(net + by_basket(shard.refunds)).round(6),
            net=net,
            attributes=attribute_table(shard, self.segment_column, self.segments),
        )


def sample_customers(sequences: Sequences, reader: RecordReader, workers: Workers) -> CustomerRecords:
    """In the order of their keys. A history that stands for several customers is repeated."""
    baskets, entries = sum_shards(_weighted_size, sequences, workers)
    share = min(1.0, MOST_BASKETS / baskets, MOST_ENTRIES / entries)
    records = _join(list(map_shards(partial(_sample_shard, reader, share), sequences, workers)))
    return take_customers(records, np.argsort(records.keys, kind="stable"))


def _weighted_size(shard: Shard, _: Resources) -> tuple[float, float]:
    histories = shard.histories
    weights = histories.weights.astype(np.float64)
    sizes = np.diff(histories.basket_starts), np.diff(histories.item_starts[histories.basket_starts])
    return float((weights * sizes[0]).sum()), float((weights * sizes[1]).sum())


def _sample_shard(reader: RecordReader, share: float, shard: Shard, _: Resources) -> CustomerRecords:
    records = reader.read(shard)
    uniform = (records.keys >> np.uint64(44)) / 2.0**20
    copies = np.floor(shard.histories.weights * share + uniform).astype(np.int64)
    sample = take_customers(records, np.repeat(np.arange(len(copies)), copies))
    copy_numbers = np.arange(copies.sum()) - np.repeat(starts_of(copies)[:-1], copies)
    return sample._replace(keys=draw(sample.keys + copy_numbers.astype(np.uint64), 1))


def take_customers(records: CustomerRecords, customers: Array) -> CustomerRecords:
    histories = take_histories(records.histories, customers, records.last_baskets[customers] + 1)
    baskets = take_groups(records.histories.basket_starts, customers)[1]
    attributes = records.attributes
    return CustomerRecords(
        histories=histories,
        keys=records.keys[customers],
        outcome_times=records.outcome_times[customers],
        paid=records.paid[baskets],
        net=records.net[baskets],
        attributes=attributes.take(to_arrow(customers)) if attributes.num_columns else attributes,
    )


def take_histories(histories: Histories, customers: Array, stops: Int64s) -> Histories:
    """These customers' baskets before `stops`. Each stands for one."""
    return known_at(histories, customers, stops)._replace(weights=np.ones(len(customers), np.int64))


def _join(parts: Sequence[CustomerRecords]) -> CustomerRecords:
    return CustomerRecords(
        histories=join_histories([part.histories for part in parts]),
        keys=np.concatenate([part.keys for part in parts]),
        outcome_times=np.concatenate([part.outcome_times for part in parts]),
        paid=np.concatenate([part.paid for part in parts]),
        net=np.concatenate([part.net for part in parts]),
        attributes=pa.concat_tables([part.attributes for part in parts]),
    )

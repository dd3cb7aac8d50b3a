"""No result depends on how the customers are split, or on what stays in memory."""

import logging
from collections import Counter
from random import Random

import numpy as np
import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine import mining
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.ingest import load_sequences
from seqmine.mining import litemsets
from seqmine.mining.sharded import rounds as shards
from seqmine.mining.sharded import shard_cache as shard_cache
from seqmine.mining.sharded.pruning import LiveLitemsets, prune_shard
from seqmine.sequences.model import Shard
from seqmine.sequences.sharding import sum_shards, write_pieces
from seqmine.sequences.storage import StoredShard
from seqmine.settings import Settings
from tests import brute_force
from tests.mining.helpers import counts_of, mined, random_customers, sequences_of
from tests.scale.cases import CONSTRAINTS, unequal_customers

ROWS = unequal_customers()


def table(**options):
    return seqmine.mine(ROWS, **{"min_count": 20, "patterns": "all"} | options).to_arrow()


def watch(monkeypatch, owner, name):
    """The arguments of each call."""
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(given) or function(*given, **named))
    return calls


@pytest.mark.parametrize("constraints", CONSTRAINTS)
def test_1_2_and_17_shards_give_one_table(constraints):
    whole = table(shards=1, **constraints)
    assert max(whole["length"].to_pylist()) >= 3
    for count in (2, 17):
        assert table(shards=count, threads=2, **constraints).equals(whole)


@pytest.mark.parametrize("options", [{"min_count": None, "top_k": 50}, {"contains": "w"}, {"max_items": 3}])
def test_thresholds_and_filters_ignore_the_split(options):
    assert table(shards=17, **options).equals(table(**options))


@pytest.mark.parametrize("room", [shard_cache._ROOM, 1e-12])
@pytest.mark.parametrize("gaps", [{}, {"max_gap": 3}, {"max_skip": 0}, {"min_gap": 2, "max_span": 6}])
def test_shards_agree_with_brute_force(monkeypatch, room, gaps):
    """Unequal weights give the shards a slack and leave candidates in doubt. With no room, all are trimmed."""
    monkeypatch.setattr(shard_cache, "_ROOM", room)
    monkeypatch.setattr(shards, "_WORTH_PRUNING", 2)
    recounts, trims = watch(monkeypatch, shards, "listed"), watch(monkeypatch, shards, "prune_shard")
    for seed in range(25):
        random = Random(seed)
        customers = random_customers(random, customers=12, baskets=4)
        weights = [random.choice([1, 2, 3, 40, 50]) for _ in customers]
        options = {"min_count": random.randint(40, 95), "patterns": "all", **gaps}
        found = mined(customers, weights, random.randint(2, 5), **options)
        assert counts_of(found.table) == brute_force.mine(customers, weights=weights, **options)[0]
    assert recounts
    assert bool(trims) == (room < 0.1)


def test_counts_that_no_shard_reports_still_tip_a_pattern_over():
    """At a threshold of 100 in 5 shards, a shard keeps a count of 14 to itself."""
    customers = brute_force.parse_customers("|".join(["a b", "b a"] * 5))
    for heavy, expected in ((44, 100), (43, None)):
        weights = [heavy, 100, *[14, 100] * 4]
        found = counts_of(mined(customers, weights, 5, min_count=100, patterns="all").table)
        assert found.get((("a",), ("b",))) == expected


def test_partial_counts_stay_within_their_bound(monkeypatch):
    whole = table()
    monkeypatch.setattr(shards, "_MOST_ROWS", 150)
    merges = watch(monkeypatch, shards.PartialCounts, "plus")
    assert table(shards=3).equals(whole)
    assert max(Counter(whole["length"].to_pylist()).values()) > 2 * 150
    assert max(len(part) for sums, counted in merges for part in (sums.keys, counted.counts)) <= 150


def test_an_explosion_in_shards_is_refused():
    customers = brute_force.parse_customers("|".join([" ".join(map(str, range(60)))] * 3))
    with pytest.raises(seqmine.BudgetError, match="More than 50,000 patterns"):
        mined(customers, shards=3, min_count=2, max_patterns=50_000, patterns="all")


def test_shards_that_fit_are_loaded_twice_however_many_the_rounds(monkeypatch):
    loads = watch(monkeypatch, Shard, "load")
    found = mined(brute_force.parse_customers("|".join(["a,b c d e f"] * 8)), shards=4, min_count=8)
    assert (len(found.levels), len(loads)) == (5, 2 * 4)


@pytest.mark.parametrize(("limit", "loads"), [(2**40, 2), (1, 4)])
def test_passes_keep_stored_shards_only_while_memory_is_ample(monkeypatch, tmp_path, limit, loads):
    stored, loaded, load = write_pieces(load_sequences(ROWS, Settings()), 3, tmp_path), [], StoredShard.load
    monkeypatch.setattr(StoredShard, "load", lambda shard: loaded.append(shard.number) or load(shard))
    workers = Workers(Resources(1, limit))

    def count():
        return sum_shards(lambda shard, _: len(shard.customer_ids), stored, workers)

    assert [count() for _ in range(4)] == [400] * 4
    assert loaded == [0, 1, 2] * loads
    with pytest.raises(seqmine.BudgetError):
        workers.resources.require(2**41, "Too much")
    count()
    assert loaded == [0, 1, 2] * (loads + 1)


def test_spent_customers_baskets_and_litemsets_are_dropped():
    sequences = sequences_of(brute_force.parse_customers("a x b | a x | x x x | b b,x a"))
    query = mining.Query.of(sequences, Settings(), 2, Workers.on_threads(Settings()))
    found = mining.find_litemsets(sequences, query)
    transformed = mining.transform(sequences, found, query)
    whole = transformed.maker.fetch(query.workers, transformed.parts[0]).shard
    live = np.array([sequences.items.ids[code].as_py() != "x" for code in found.single_items])
    trimmed = prune_shard(whole, LiveLitemsets(live, 2, within_baskets=False))
    assert np.diff(trimmed.basket_starts).tolist() == [2, 3]
    assert len(trimmed.singles.members) == len(trimmed.baskets.members) == 5


@pytest.mark.parametrize(("count", "steps"), [(1, set()), (3, {(1, 3), (2, 3), (3, 3)})])
def test_progress_is_told_shard_by_shard(caplog, monkeypatch, count, steps):
    monkeypatch.setattr(logging.getLogger("seqmine.activity"), "handlers", [caplog.handler])
    with caplog.at_level(logging.DEBUG, "seqmine.activity"):
        table(shards=count)
    assert {(record.done, record.total) for record in caplog.records if hasattr(record, "total")} == steps


def test_cached_sequences_are_cut_again_for_a_run_that_needs_more_shards(prefect_server, tmp_path):
    pq.write_table(ROWS, rows := tmp_path / "rows.parquet")
    seqmine.run(rows, workspace=tmp_path, min_count=60)
    published = seqmine.run(rows, workspace=tmp_path, min_count=50, shards=5)
    assert [stage["name"] for stage in published.manifest["stages"] if stage["cached"]] == [
        "ingest",
        "sequences",
        "drivers",
    ]
    assert len(list(published.stage("transform").folder.glob("shard-*"))) == 5
    assert published.patterns["count"].equals(seqmine.mine(ROWS, min_count=50).to_arrow()["count"])


@pytest.mark.parametrize(("min_count", "parts"), [(20, 6), (25, 8), (5, 2)])
def test_large_data_is_counted_in_pieces_while_the_threshold_allows(monkeypatch, min_count, parts):
    options = {"min_count": min_count, "max_items": 3, "shards": 2}
    whole = table(**options)
    monkeypatch.setattr(litemsets, "_LARGE_ROWS", 1)
    monkeypatch.setattr(litemsets, "_PIECE_ROWS", 1)
    monkeypatch.setattr(litemsets, "_COUNT_PER_PART", 3)
    calls = watch(monkeypatch, shards, "_count_shard")
    assert table(**options).equals(whole)
    assert {call[-1].total for call in calls} == {parts}

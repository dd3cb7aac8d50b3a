"""The same tables from Dask, whatever happens to its workers."""

import os
import socket
import subprocess
import sys
from importlib import metadata
from ipaddress import ip_address

import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.execution.opening import open_workers
from seqmine.settings import Settings
from seqmine.source_code import PACKAGE
from tests.scale.cases import CONSTRAINTS, unequal_customers
from tests.scale.conftest import LOOPBACK

ROWS = unequal_customers()
OPTIONS = {"min_count": 20, "patterns": "all"}


def table(**options):
    return seqmine.mine(ROWS, **OPTIONS | options).to_arrow()


def jobs_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture
def rows_file(tmp_path):
    pq.write_table(ROWS, tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


@pytest.mark.parametrize("constraints", CONSTRAINTS)
def test_1_2_and_17_shards_on_two_workers_give_the_table_of_threads(dask_client, on_dask, constraints):
    whole, before = table(**constraints), jobs_done(dask_client)
    for count in (1, 2, 17):
        assert table(shards=count, **constraints, **on_dask).equals(whole)
    assert [done - before[worker] > 17 for worker, done in jobs_done(dask_client).items()] == [True, True]
    assert not list(on_dask["workspace"].iterdir())


@pytest.fixture
def callers_cluster():
    """A scheduler without workers, whose client is this process's default."""
    from distributed import Client, Scheduler, SpecCluster, default_client

    options = {"host": LOOPBACK, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}
    with SpecCluster(scheduler={"cls": Scheduler, "options": options}) as cluster, Client(cluster) as own:
        yield cluster
        assert default_client() is own


def test_the_flow_counts_on_the_named_cluster_and_needs_none_once_cached(
    dask_client, on_dask, callers_cluster, prefect_server, rows_file
):
    before = jobs_done(dask_client)
    options = {"top_k": 300, "patterns": "all"}
    published = seqmine.run(rows_file, **options, **on_dask)
    whole = seqmine.mine(rows_file, **options).to_arrow()
    assert published.patterns.select(whole.column_names).to_pylist() == whole.to_pylist()
    assert all(done > before[worker] + 5 for worker, done in jobs_done(dask_client).items())
    assert callers_cluster.scheduler.n_tasks == 0
    assert len(list(published.stage("transform").folder.glob("shard-*"))) == 2
    before = jobs_done(dask_client)
    assert all(stage["cached"] for stage in seqmine.run(rows_file, **options, **on_dask).manifest["stages"])
    assert jobs_done(dask_client) == before


def test_a_worker_killed_in_the_middle_of_a_level(dask_client, on_dask, prefect_server, rows_file, tmp_path):
    last_words = tmp_path / "killed"

    def die_in_level_3():
        import signal

        from seqmine.mining.counting.counter import ShardCounter

        count, shards = ShardCounter.count, []

        def count_or_die(counter, candidates, *more):
            if candidates.prefixes.shape[1] == 2 and list(tmp_path.glob("data/store/stages/level-2/*")):
                shards.append(counter)
            if len(shards) == 3:
                last_words.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return count(counter, candidates, *more)

        ShardCounter.count = count_or_die

    victim = min(dask_client.nthreads())
    dask_client.run(die_in_level_3, workers=[victim])
    published = seqmine.run(rows_file, shards=17, **OPTIONS, **on_dask)
    assert last_words.exists()
    assert victim not in dask_client.nthreads()
    whole = table()
    assert published.patterns.select(whole.column_names).to_pylist() == whole.to_pylist()


def test_a_workers_budget_error_reaches_the_user(on_dask):
    with pytest.raises(seqmine.BudgetError, match="More than 100 patterns"):
        table(max_patterns=100, **on_dask)


def test_workers_that_cannot_see_the_workspace_are_named(dask_client, on_dask):
    def hide():
        os.seen, os.access = os.access, lambda *_: False

    dask_client.run(hide)
    try:
        with pytest.raises(seqmine.InputError, match=r"worker tcp://\S+ cannot use .* same path"):
            table(**on_dask)
    finally:
        dask_client.run(lambda: setattr(os, "access", os.seen))


def test_workers_without_seqmine_are_refused(dask_client, on_dask):
    def uninstall():
        metadata.installed, metadata.version = metadata.version, lambda name: metadata.installed(f"no-{name}")

    dask_client.run(uninstall)
    try:
        with pytest.raises(seqmine.InputError, match=r"Install seqmine \S+ on the Dask scheduler"):
            table(**on_dask)
    finally:
        dask_client.run(lambda: setattr(metadata, "version", metadata.installed))


@pytest.mark.parametrize("joins_late", [False, True])
def test_a_worker_with_other_code_under_the_same_version_is_refused(
    dask_client, on_dask, tmp_path, joins_late
):
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "api.py").write_text("# Another commit.")

    def use_code_in(folder):
        from seqmine import source_code

        source_code.PACKAGE = folder
        source_code.source_hash.cache_clear()

    odd = max(dask_client.nthreads())
    with open_workers(Settings.parse(on_dask)) as workers:
        if joins_late:
            assert workers.concurrent_jobs() == 2
        dask_client.run(use_code_in, tmp_path / "other", workers=[odd])
        try:
            with pytest.raises(seqmine.InputError, match=f"{odd} has another version of seqmine"):
                workers.call_all(repr, repr)
        finally:
            dask_client.run(use_code_in, PACKAGE, workers=[odd])


def test_a_scheduler_that_is_not_there(monkeypatch, tmp_path):
    monkeypatch.setattr(pytest.importorskip("seqmine.execution.dask_workers"), "CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(seqmine.InputError, match="Cannot use the Dask scheduler at tcp://127"):
            table(dask=f"tcp://127.0.0.1:{unheard.getsockname()[1]}", workspace=tmp_path)


@pytest.mark.parametrize("address", ["locl", "tcp://kim:hunter2@127.0.0.1:1", "8786"])
def test_a_bad_address_is_refused_without_being_repeated(address):
    with pytest.raises(seqmine.InputError, match="--dask: give local, or") as refusal:
        seqmine.settings.Settings.parse({"dask": address})
    assert "hunter2" not in str(refusal.value)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "seqmine.execution.dask_workers", raising=False)
    with pytest.raises(seqmine.InputError, match=r"pip install 'seqmine\[dask\]'"):
        table(dask="local")


WATCH_SOCKETS = """
import os, sys

def watch(event, given):
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(given[1], tuple):
        with open(os.environ["SOCKET_LOG"], "a") as log:
            print(os.getpid(), event, given[1][0] or "0.0.0.0", file=log)
        if given[1][0] not in ("127.0.0.1", "::1"):
            raise OSError("stopped before it left loopback")

sys.addaudithook(watch)
"""


def test_a_local_cluster_keeps_to_loopback(rows_file, tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "sitecustomize.py").write_text(WATCH_SOCKETS)
    log, output = tmp_path / "sockets.log", tmp_path / "patterns.parquet"
    command = ["mine", rows_file, "--min-count=20", "--patterns=all", "--dask=local", "--threads=2"]
    done = subprocess.run(
        [sys.executable, "-m", "seqmine", *command, "--output", output],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "SOCKET_LOG": str(log)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr
    assert pq.read_table(output).to_pylist() == table().to_pylist()
    events = [line.split() for line in log.read_text().splitlines()]
    assert len({process for process, event, _ in events if event == "socket.bind"}) == 3
    assert all(ip_address(host).is_loopback for _, _, host in events)

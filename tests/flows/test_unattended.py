"""What goes wrong when nobody is watching: partial exports, clashing names, limits, secrets and messages."""

import fcntl
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest

import seqmine
from seqmine.execution import cgroups
from seqmine.execution.resources import Resources
from seqmine.flows.server.connection import _is_locked
from seqmine.flows.slots import Schedule
from seqmine.ingest.sources import remote
from seqmine.settings import Compute, Settings, Workspace
from seqmine.store.arrivals import check_arrivals
from seqmine.store.cleaning import clean_store
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.publishing import publish
from seqmine.store.run import start_run
from tests.conftest import open_files_limit


def test_a_run_that_had_to_leave_out_old_data_is_not_the_latest(run, shop, export, tmp_path, inbox):
    export("more.csv", range(60, 120), ["tent", "stove", "fuel"])
    whole = run(shop.parent)
    assert not inbox
    with shop.open("a"):
        partial = run(shop.parent)
    assert seqmine.open_run(workspace=tmp_path).run_id == whole.run_id
    assert "shop.csv is empty or still being written" in partial.manifest["alerts"][0]
    assert read_history(whole.store)[-1].alerts == partial.manifest["alerts"]
    assert f"lacks data that run {whole.run_id} had" in inbox[0]["message"]
    assert "secret-token" not in (partial.folder / "manifest.json").read_text()
    assert run(shop.parent).manifest["alerts"] == []


@pytest.mark.parametrize(("read", "is_partial"), [("1", True), ("12", False)])
def test_a_new_partition_that_is_left_out_is_not_taken_for_an_old_one(tmp_path, read, is_partial):
    def files(days):
        return [{"name": f"day={day}/part.csv", "sha256": day} for day in days]

    with start_run(Settings(workspace=tmp_path), "mining") as run:
        publish(run, {"inputs": files("12")}, lambda *_: None)
    arrivals = check_arrivals(run.store, "patterns", files(read), ["part.csv"], is_scheduled=False)
    assert (arrivals.is_partial, bool(arrivals.alerts)) == (is_partial, is_partial)


def test_a_night_without_new_data_is_an_alert_until_some_comes(run, shop, export, monkeypatch, inbox):
    monkeypatch.setattr("prefect.runtime.deployment.get_id", lambda: "nightly")
    alerts = [run(shop.parent, notify_on="failure").manifest["alerts"] for _ in range(3)]
    assert alerts == [[], *[["No new data has arrived since the last run. Check the export."]] * 2]
    assert not inbox
    export("late.csv", [60], ["tent"])
    assert run(shop.parent).manifest["alerts"] == []


def test_ids_reach_neither_prefect_nor_a_message(run, shop, shared_server, inbox, cli):
    wanted = ["client-7", *(f"unlisted-id-{number:040}" for number in range(15_000))]
    store = run(shop, predict=True, method="patterns", for_customers=wanted).store
    assert read_history(store)[0].private_settings["for_customers"] == wanted
    shop.write_text(shop.read_text() + "unlisted-row,never,tea,1\n" * 30)
    failed = cli("run", shop, "--json")
    assert (failed.status, "unlisted-row" in json.loads(failed.out)["error"]) == (2, True)
    assert f"Run {json.loads(failed.out)['run_id']} failed with InputError" in inbox[0]["message"]
    stored = b"".join(path.read_bytes() for path in shared_server.home.rglob("*") if path.is_file())
    assert b"`seqmine runs` in the workspace gives the cause" in stored
    assert str(shop).encode() in stored
    assert not any(text in stored + json.dumps(inbox).encode() for text in (b"unlisted-id", b"unlisted-row"))


def test_more_files_than_may_be_open_at_once_are_run_and_cleaned(run, export):
    for day in range(300):
        folder = export(f"{day}.csv", [day], ["tent", "stove"]).parent
    with open_files_limit(256):
        first, second = run(folder), run(folder)
        assert clean_store(first.store, keep=1).runs == [first.run_id]
    assert (second.manifest["customers"], second.manifest["stages"][0]["parsed"]) == (300, 0)


def test_clean_leaves_prefect_only_the_records_of_the_runs_that_stay(run, shop, request):
    run(shop)
    kept = run(shop)
    home = Store.open(request.getfixturevalue("own_server")).prefect
    (home / "storage").mkdir()
    (home / "storage" / "old-failure").touch()
    with closing(sqlite3.connect(home / "prefect.db")) as database, database:
        # As if the runs had overlapped.
        database.execute("UPDATE flow_run SET end_time = (SELECT max(end_time) FROM flow_run)")
    clean_store(kept.store, keep=1)
    flow_run = kept.manifest["prefect_flow_run"]
    with closing(sqlite3.connect(home / "prefect.db")) as database:

        def column(query):
            return {value for (value,) in database.execute(query)}

        assert column("SELECT id FROM flow_run WHERE state_type IS NOT 'SCHEDULED'") == {flow_run}
        left = column("SELECT id FROM flow_run")
        for table in ("flow_run_state", "task_run", "log", "artifact"):
            assert column(f"SELECT flow_run_id FROM {table}") <= left
        assert column("SELECT task_run_id FROM task_run_state") <= column("SELECT id FROM task_run")
        about = column("SELECT resource_id FROM events WHERE resource_id LIKE 'prefect.flow-run.%'")
        assert {name.rpartition(".")[2] for name in about} <= left
    assert not any((home / "storage").iterdir())


@pytest.mark.parametrize("is_named", [True, False])
def test_clean_keeps_the_flow_run_of_a_failure_even_if_its_record_does_not_name_it(
    run, shop, request, is_named
):
    with pytest.raises(seqmine.InputError):
        run(shop, item="no such column")
    store = Store.open(request.getfixturevalue("own_server"))
    (record,) = read_history(store)
    if not is_named:
        record.model_copy(update={"prefect_flow_run": None}).save(store)
    clean_store(store)
    with closing(sqlite3.connect(store.prefect / "prefect.db")) as database:
        query = "SELECT state_type FROM flow_run WHERE id = ?"
        assert database.execute(query, [record.prefect_flow_run]).fetchall() == [("FAILED",)]


def test_the_predictions_outlast_a_run_without_any(run, shop):
    store = run(shop, predict=True, method="patterns").store
    predictions = store.predictions("patterns").read_bytes()
    run(shop, min_count=11)
    assert len(clean_store(store, keep=1).runs) == 1
    assert store.predictions("patterns").read_bytes() == predictions


def test_a_learning_run_cannot_take_a_mining_reports_name(run, shop, cli):
    mined = run(shop)
    refused = cli("learn", "nim", "--name", "patterns")
    assert (refused.status, "another --name" in refused.err) == (2, True)
    assert seqmine.open_run().run_id == mined.run_id


def test_root_is_refused_another_users_store(tmp_path, monkeypatch):
    store = Store.create(tmp_path)
    if os.geteuid() == 0:
        os.chown(store.root, 1234, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    with pytest.raises(seqmine.InputError, match="Run the command as that user"):
        Store.create(tmp_path)
    with pytest.raises(PermissionError):
        clean_store(store)


def test_the_outputs_of_a_run_in_progress_are_not_cleaned(tmp_path):
    with start_run(Workspace(workspace=tmp_path), "mining") as run:
        entry, _ = run.fetch("test", "key", lambda folder: {})
        assert clean_store(run.store).outputs == 0
    assert (clean_store(run.store).outputs, entry.folder.exists()) == (0, True)


def test_a_scheduled_run_ends_with_its_serve(tmp_path):
    program = (
        "import sys, seqmine.flows.run_lock as lock; print(flush=True); lock._end_with_serve(sys.argv[1])"
    )
    with (tmp_path / "serving").open("w") as serving:
        fcntl.flock(serving, fcntl.LOCK_EX)
        child = subprocess.Popen([sys.executable, "-c", program, serving.name], stdout=subprocess.PIPE)
        child.stdout.readline()
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.3)
    assert child.wait(60) == 1


@pytest.mark.parametrize(("cron", "runs"), [("0 2 1-7 * */7", 124), ("0 2 * * L5", 12), ("@daily", 365)])
def test_a_schedule_is_read_as_prefect_reads_it(cron, runs):
    schedule = Schedule(cron, "UTC")
    schedule.check()
    assert (
        len(schedule.slots(datetime(2026, 12, 31, 23, tzinfo=UTC), datetime(2027, 12, 31, 23, tzinfo=UTC)))
        == runs
    )


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/system.slice/seqmine.service",
            {
                "system.slice/seqmine.service/memory.max": "1000000",
                "memory.max": "max",
                "system.slice/cpu.max": "50000 100000",
            },
        ),
        (
            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1",
            {
                "memory/memory.limit_in_bytes": "1000000",
                "cpu,cpuacct/cpu.cfs_quota_us": "100000",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
)
def test_a_units_or_containers_limits_are_the_defaults(tmp_path, monkeypatch, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    for name in ("memory_limits", "core_limits"):
        monkeypatch.setattr(cgroups, name, getattr(cgroups, name).__wrapped__)
    assert Resources.of(Compute()) == Resources(threads=1, memory_limit=800_000)


@pytest.mark.parametrize(("status", "is_retried"), [(500, True), (503, True), (400, False), (None, True)])
def test_a_lost_connection_or_a_servers_fault_is_transient(status, is_retried):
    errors = pytest.importorskip("botocore.exceptions")
    cause = errors.ConnectionClosedError(endpoint_url="")
    if status:
        cause = errors.ClientError({"ResponseMetadata": {"HTTPStatusCode": status}}, "GetObject")
    with pytest.raises(OSError, match="Cannot read") as raised, remote.file_system("memory://a.csv"):
        raise OSError(5, "failed") from cause
    assert isinstance(raised.value, ConnectionError) == is_retried


def test_locks_work_as_nfs_grants_them(tmp_path, monkeypatch):
    modes = []
    monkeypatch.setattr(
        fcntl, "flock", lambda file, _: modes.append(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE)
    )
    _is_locked(tmp_path / "alive")
    assert modes == [os.O_RDWR]


def test_a_socks_proxy_doesnt_stand_in_the_way_of_the_server(shared_server, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", shared_server.environment["no_proxy"])
    assert httpx.get(f"{shared_server.url}/api/health", timeout=300).is_success

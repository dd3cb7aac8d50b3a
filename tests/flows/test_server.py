"""The workspace's own server, and serving on a schedule."""

import asyncio
import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import httpx
import psutil
import pytest

import seqmine
from benchmarks.kills import servers_in, start, wait_until
from seqmine.flows.server.connection import workspace_server
from seqmine.flows.slots import Schedule, record_missed
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.published import published_runs


def test_the_server_is_on_loopback_and_wants_its_password(shared_server):
    def status(login):
        url = f"{shared_server.url}/api/flows/count"
        return httpx.post(url, auth=login, timeout=300, trust_env=False).status_code

    assert [status(None), status(("seqmine", "")), status(tuple(shared_server.login.split(":")))] == [
        401,
        401,
        200,
    ]
    assert (shared_server.home / "password").stat().st_mode & 0o077 == 0
    (server,) = servers_in(shared_server.home.parents[2])
    connections = server.net_connections()
    assert [tuple(c.laddr) for c in connections if c.status == psutil.CONN_LISTEN] == [
        ("127.0.0.1", shared_server.port)
    ]
    assert {c.raddr.ip for c in connections if c.raddr} <= {"127.0.0.1"}
    assert shared_server.login not in " ".join(server.cmdline())


def test_a_run_needs_no_set_up_and_its_server_keeps_every_record(own_server, shop):
    with start("run", shop, "--workspace", own_server, "--json") as process:
        manifest = json.loads(process.communicate()[0])
    assert not servers_in(own_server)
    with closing(sqlite3.connect(own_server / "data/store/prefect/prefect.db")) as database:
        query = "SELECT state_type FROM task_run WHERE flow_run_id = ?"
        states = database.execute(query, [manifest["prefect_flow_run"]]).fetchall()
    assert states == [("COMPLETED",)] * (len(manifest["stages"]) + 1)


def test_the_server_outlives_a_killed_user_but_not_the_last(shop, tmp_path, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    first, second = (start("serve", shop, "--workspace", tmp_path, "--name", name) for name in "ab")
    with first, second:
        try:
            (server,) = wait_until(lambda: servers_in(tmp_path))
            for user in (first, second):
                held = psutil.Process(user.pid).open_files
                wait_until(lambda held=held: any(file.path.endswith("users") for file in held()))
            starter, other = (first, second) if server.ppid() == first.pid else (second, first)
            starter.kill()
            with pytest.raises(psutil.TimeoutExpired):
                server.wait(1)
            other.kill()
            wait_until(lambda: not servers_in(tmp_path), 10)
        finally:
            first.kill()
            second.kill()


def test_a_configured_server_that_is_down_is_named(cli, shop, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PREFECT_API_URL", f"http://127.0.0.1:{unused.getsockname()[1]}/api")
        outcome = cli("run", shop)
    assert (outcome.status, "Cannot use the Prefect server" in outcome.err) == (1, True)


def test_a_missed_night_is_made_up_and_the_next_takes_in_a_new_file(own_server, shop, export, cli):
    store = Store.open(own_server)
    record_missed(store, "patterns", Schedule("0 2 * * *", "UTC"), datetime.now(UTC) - timedelta(days=3), "")
    arguments = ["serve", shop.parent, "--cron", "* * * * *", "--min-count", 10, "--workspace", own_server]
    with start(*arguments, "--timezone", "Europe/Berlin") as serving:
        try:
            assert "and 2 later ones were missed" in serving.stderr.readline()
            assert "One run makes up for it now" in serving.stderr.readline()
            wait_until(lambda: published_runs(store))
            export("new.csv", range(100, 200), ["kayak", "paddle"])
            assert "already being served" in cli(*arguments).err
            servers = servers_in(own_server)
            seqmine.run(shop, workspace=own_server, name="by hand")
            assert servers_in(own_server) == servers
            (second,) = wait_until(
                lambda: [r for r in published_runs(store) if r.manifest["customers"] == 160], 180
            )
            with workspace_server(store) as server:
                url = f"{server.url}/api/flow_runs/{second.manifest['prefect_flow_run']}"
                flow_run = httpx.get(url, auth=tuple(server.login.split(":")), trust_env=False).json()
                assert "<html" in httpx.get(server.url, follow_redirects=True, trust_env=False).text
            assert any(f"Run {second.run_id} completed" in line for line in serving.stderr)
        finally:
            serving.terminate()
    (record,) = (record for record in read_history(store) if record.run_id == second.run_id)
    assert record.slots == [datetime.fromisoformat(flow_run["expected_start_time"])]
    assert second.manifest["stages"][0]["parsed"] == 1
    assert second.manifest["changes"]["new"] > 0
    assert serving.returncode == 0
    assert not servers_in(own_server)


def test_a_scheduled_run_is_skipped_while_the_last_goes_on(run, shop, tmp_path, monkeypatch):
    monkeypatch.setattr("prefect.runtime.deployment.get_id", lambda: "nightly")
    store = Store.create(tmp_path)
    with store.lock("scheduled-patterns"), pytest.raises(Exception, match="still going"):
        run(shop)
    assert not published_runs(store)
    assert [record.status for record in read_history(store)] == ["skipped"]
    assert run(shop).manifest["customers"] == 60


@pytest.mark.parametrize(
    "flags", [["--cron", "nightly"], ["--cron", "0 2 31 2 *"], ["--timezone", "Berlin"], ["exprots"]]
)
def test_a_bad_schedule_or_input_is_refused_at_once(cli, shop, flags):
    outcome = cli("serve", shop, *flags)
    assert (outcome.status, flags[0] in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (RuntimeError("Service exceeded error threshold."), seqmine.SeqmineError),
        (OSError("No space"), OSError),
    ],
)
def test_serving_that_stops_says_so(prefect_server, shop, tmp_path, inbox, monkeypatch, error, raised):
    async def stop(runner):
        raise error

    monkeypatch.setattr("prefect.runner.Runner.start", stop)
    with pytest.raises(raised, match=r"Serving stopped|No space"):
        seqmine.serve(shop.parent, cron="0 0 29 2 *", workspace=tmp_path, min_count=10)
    assert ["Serving stopped" in message["message"] for message in inbox] == [True]


def test_serving_needs_no_folder_that_another_user_may_have_made(prefect_server, shop, tmp_path, monkeypatch):
    (tmp_path / "runner_storage").touch()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    started = []

    async def start_and_stop(runner):
        async with runner:
            started.append(runner.started)

    monkeypatch.setattr("prefect.runner.Runner.start", start_and_stop)
    seqmine.serve(shop.parent, cron="0 0 29 2 *", workspace=tmp_path, min_count=10)
    assert started == [True]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning")
def test_a_run_inside_an_event_loop_as_in_a_notebook_sends_its_records(run, shop):
    async def cell():
        return run(shop)

    with ThreadPoolExecutor(1) as kernel:
        assert kernel.submit(asyncio.run, cell()).result().manifest["customers"] == 60

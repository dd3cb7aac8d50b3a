"""Kills, interrupts, disks that fail and runs that meet."""

import errno
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import pytest

from benchmarks.kills import kill_and_recover, start
from seqmine.ingest import stages
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.published import open_run

COMMAND = [sys.executable, "-m", "seqmine", "run"]


@pytest.mark.parametrize("seed", [1, 4, 10])
def test_the_run_after_a_kill_gives_the_clean_tables(run, shop, tmp_path, seed):
    clean = run(shop, min_count=None)
    assert kill_and_recover(shop, clean, tmp_path / "killed", seed)


def test_two_runs_at_once_share_the_work(prefect_server, shop, tmp_path):
    runs = [start("run", shop, "--workspace", tmp_path, "--json") for _ in range(2)]
    first, second = (json.loads(run.communicate()[0]) for run in runs)
    assert first["results"] == second["results"]
    for one, other in zip(first["stages"], second["stages"], strict=True):
        assert one["cached"] or other["cached"] or one["name"] in ("analysis", "report")
    assert open_run(workspace=tmp_path).run_id == max(first, second, key=lambda run: run["started"])["run_id"]


def test_ctrl_c_ends_a_run_within_two_seconds(prefect_server, tmp_path):
    source = tmp_path / "long.spmf"
    source.write_text(("".join(f"{item} -1 " for item in range(1, 41)) + "-2\n") * 2)
    with start(
        "run", source, "--workspace", tmp_path, "--max-patterns", 10**9, "--min-count", 2, "--patterns", "all"
    ) as process:
        assert any(line.startswith("level-5") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        began = time.monotonic()
        assert "Traceback" not in process.communicate()[1]
    assert time.monotonic() - began < 2
    assert process.returncode == 130
    assert read_history(Store.open(tmp_path))[0].status == "interrupted"


def test_a_disk_that_takes_no_more_leaves_the_last_report(run, shop, export, tmp_path):
    good = run(shop)
    large = export("large.csv", range(5000), ["kayak", "paddle"])
    full = subprocess.run(
        [*COMMAND, large, "--workspace", tmp_path],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    assert open_run(workspace=tmp_path).run_id == good.run_id
    assert not list(good.store.scratch.iterdir())
    assert run(large).manifest["results"] == run(large, workspace=tmp_path / "clean").manifest["results"]


def test_a_read_only_workspace_is_refused_and_can_still_be_read(run, shop, tmp_path):
    good = run(shop)
    as_owner = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if as_owner and (not shutil.which("setpriv") or subprocess.run([*as_owner, "true"]).returncode):
        pytest.skip("root can write anywhere, and cannot give that up here")
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    try:
        refused, listed = (
            subprocess.run([*as_owner, *command], cwd=tmp_path, capture_output=True, text=True)
            for command in ([*COMMAND, shop], [*COMMAND[:-1], "runs"])
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", tmp_path], check=True)
    assert (refused.returncode, "Cannot write to the workspace" in refused.stderr) == (2, True)
    assert good.run_id in listed.stdout


@pytest.mark.parametrize(("code", "tries"), [(errno.EIO, 2), (errno.ENOSPC, 1)])
def test_only_a_passing_fault_is_retried(prefect_server, cli, shop, monkeypatch, code, tries):
    calls, real = [], stages.ingest_file

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise OSError(code, os.strerror(code))
        return real(*arguments)

    monkeypatch.setattr(stages, "ingest_file", fail_once)
    outcome = cli("run", shop, "--min-count", 10)
    assert (len(calls), outcome.status) == (tries, 0 if tries == 2 else 1)

"""`seqmine run`: its results, what it reuses, and what it publishes."""

import hashlib
import json
import os
import shutil

import duckdb
import pandas as pd
import pytest

import seqmine
from benchmarks.kills import wait_until
from benchmarks.nights import check_nights
from seqmine.flows.session import prefect_session
from seqmine.generate import generate_table
from seqmine.ingest.baskets.scanning.updating import UpdatingScanner
from seqmine.store import keys

LEVELS = [f"level-{length}" for length in range(2, 7)]
STAGES = [
    "ingest",
    "sequences",
    "litemsets",
    "transform",
    *LEVELS,
    "maximal",
    "analysis",
    "drivers",
    "report",
]


def test_a_run_publishes_what_mine_finds_and_a_second_computes_nothing(run, shop, computed):
    first, second = run(shop), run(shop)
    mined = seqmine.mine(shop, min_count=10).to_arrow()
    assert first.patterns.select(mined.column_names).equals(mined)
    assert computed(first) == STAGES
    assert computed(second) == []
    assert second.manifest["results"] == first.manifest["results"]
    assert second.manifest["changes"]["headline"] == "No pattern changed beyond noise."
    assert (second.folder.parent / "latest").resolve() == second.folder
    assert {"index.html", "patterns.csv", "patterns.parquet"} <= second.manifest["outputs"].keys()
    assert first.manifest["inputs"][0]["sha256"] == hashlib.sha256(shop.read_bytes()).hexdigest()
    assert (first.manifest["customers"], first.manifest["min_count"]) == (60, 10)
    # This shop is too small for drivers, so that stage stores nothing.
    assert "drivers.parquet" not in first.manifest["outputs"]
    rows = {
        name: max(
            len(duckdb.read_parquet(str(path))) for path in first.store.stages.glob(f"{name}/**/*.parquet")
        )
        for name in set(STAGES) - {"drivers"}
    }
    assert [name for name in rows if not rows[name]] == [LEVELS[-1]]


def test_a_changed_option_recomputes_only_what_reads_it(run, shop, computed):
    run(shop)
    assert computed(run(shop, min_support="16%", threads=1)) == []
    assert computed(run(shop, patterns="all")) == ["maximal", "analysis", "report"]
    assert computed(run(shop, min_count=40))[0] == "litemsets"
    assert computed(run(shop, bucket="week"))[0] == "sequences"
    top = run(shop, top_k=5)
    assert computed(top)[0] == "threshold"
    assert top.manifest["min_count"] == seqmine.mine(shop, top_k=5).min_count
    assert computed(run(shop, top_k=5, threads=1)) == []
    assert computed(run(shop, top_k=5, memory_limit="6GB")) == ["threshold"]


@pytest.mark.parametrize(
    "options",
    [
        {"max_gap": "3d"},
        {"contains": "tea", "patterns": "closed"},
        {"max_length": 2},
        {"shards": 3, "min_count": 9},
    ],
)
def test_a_warm_store_gives_what_mine_gives(run, shop, options):
    run(shop)
    mined = seqmine.mine(shop, **{"min_count": 10} | options).to_arrow()
    assert run(shop, **options).patterns.select(mined.column_names).equals(mined)


def test_an_edit_of_the_same_size_and_time_is_seen(run, shop, computed):
    run(shop)
    before = shop.stat()
    shop.write_text(shop.read_text().replace("tent", "tarp"))
    os.utime(shop, ns=(before.st_atime_ns, before.st_mtime_ns))
    after = run(shop)
    assert computed(after) == STAGES
    assert "tarp" in (after.folder / "patterns.csv").read_text()


def test_an_edited_helper_recomputes_the_stages_that_use_it(run, shop, computed, tmp_path, monkeypatch):
    run(shop)
    package = shutil.copytree(keys.PACKAGE, tmp_path / "code", ignore=shutil.ignore_patterns("__pycache__"))
    with (package / "mining" / "counting" / "support.py").open("a") as file:
        file.write("# edited\n")
    monkeypatch.setattr(keys, "PACKAGE", package)
    try:
        keys.code_key.cache_clear()
        keys._read_module.cache_clear()
        assert computed(run(shop)) == [name for name in STAGES[2:] if name != "drivers"]
    finally:
        keys.code_key.cache_clear()
        keys._read_module.cache_clear()


@pytest.mark.parametrize("damage", ["delete", "truncate", "overwrite", "contents"])
def test_damaged_outputs_are_recomputed_from_those_that_are_whole(run, shop, computed, damage):
    first = run(shop)
    with_tables = [name for name in STAGES if name != "drivers"]  # This shop is too small to have any.
    for stages in (with_tables[::2], with_tables[1::2]):
        for name in stages:
            pattern = "*/contents.json" if damage == "contents" else "**/*.parquet"
            path = min((first.store.stages / name).glob(pattern))
            if damage == "delete":
                path.unlink()
            else:
                path.write_bytes(path.read_bytes()[::-1] if damage == "overwrite" else path.read_bytes()[:20])
        again = run(shop)
        assert computed(again) == stages
        assert again.manifest["results"] == first.manifest["results"]


def test_nights_with_late_and_repeated_rows_equal_runs_from_nothing(prefect_server, tmp_path, monkeypatch):
    updates, group = [], UpdatingScanner.group
    monkeypatch.setattr(UpdatingScanner, "group", lambda *given: updates.append(group(*given)) or updates[-1])
    rows = generate_table(customers=200).select(["customer_id", "date", "product", "price"]).to_pandas()
    dates = pd.to_datetime(rows["date"])
    days = ((dates - dates.max()).dt.days // 14 + 2).to_numpy()
    nights = list(check_nights(rows, days, 3, tmp_path, min_count=15, value="price"))
    assert nights[-1][0]["ledger"]["accepted"] < nights[-1][0]["ledger"]["read"]
    assert len(updates) == 1  # The third night goes on from the second.


def test_a_file_that_is_being_written_waits_for_the_next_run(run, shop):
    with (shop.parent / "new.csv").open("w") as file:
        file.write("customer,date,item,value\nnewcomer,2026-03-01,te")
        file.flush()
        during = run(shop.parent)
        file.write("nt,5\n")
    after = run(shop.parent)
    assert (during.manifest["customers"], after.manifest["customers"]) == (60, 61)
    assert "new.csv is still being written, and was left out." in during.manifest["notes"]
    assert after.manifest["stages"][0]["parsed"] == 1


def test_the_report_gives_away_no_customer_and_no_path(run, shop, tmp_path):
    workspace = tmp_path / "elsewhere"
    published = run(shop, workspace=workspace, predict=True, prefix_length=1, for_customers=["client-7"])
    for path in published.folder.iterdir():
        text = pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
        assert b"client-" not in text, path.name
        assert os.fsencode(tmp_path) not in text, path.name
    assert set(pd.read_parquet(published.store.predictions("patterns"))["customer"]) == {"client-7"}
    assert published.store.root.stat().st_mode & 0o077 == 0
    assert (published.store.root / ".gitignore").read_text() == "*\n"
    assert seqmine.rerun(workspace=workspace).outputs["predictions.parquet"]
    run(shop, workspace=workspace)
    assert published.store.predictions("patterns").resolve().is_relative_to(published.store.root)


def test_prefect_shows_each_stage_and_the_summary(run, shop, tmp_path):
    run(shop)
    flow_run = run(shop, patterns="all").manifest["prefect_flow_run"]
    with prefect_session(tmp_path):
        from prefect import get_client
        from prefect.client.schemas.filters import FlowRunFilter

        with get_client(sync_client=True) as client:
            ours = {"flow_run_filter": FlowRunFilter(id={"any_": [flow_run]})}

            def states():
                return {task.name: task.state_name for task in client.read_task_runs(**ours)}

            wait_until(lambda: states().get("report") == "Completed")
            assert [states()[name] for name in STAGES] == ["Cached"] * 9 + ["Completed"] * 2 + [
                "Cached",
                "Completed",
            ]
            assert "60 customers" in client.read_artifacts(**ours)[0].data
            assert client.read_flow_run(flow_run).parameters["min_count"] == 10


def test_the_command_prints_a_summary_and_no_prefect_log(prefect_server, cli, shop):
    plain = cli("run", shop, "--min-count", 10)
    assert plain.status == 0
    assert "in at least 10 of 60 customers." in plain.out
    assert "level-2" in plain.err
    assert "Flow run" not in plain.out + plain.err
    summary = json.loads(cli("run", shop, "--min-count", 61, "--json").out)
    assert summary["patterns"] == 0
    assert any("there are only 60" in note for note in summary["notes"])


def test_failures_leave_the_last_report_and_are_listed(prefect_server, cli, shop, tmp_path):
    good = json.loads(cli("run", shop, "--min-count", 10, "--json").out)
    bad = cli("run", shop, "--item", "sku")
    over = cli("run", shop, "--min-count", 10, "--patterns", "all", "--max-patterns", 12)
    assert (bad.status, over.status) == (2, 3)
    assert "Traceback" not in bad.err + over.err
    assert "Trying again" not in bad.err + over.err
    assert {path.name for path in (tmp_path / "reports" / "patterns").iterdir()} == {good["run_id"], "latest"}
    runs = json.loads(cli("runs", "--json").out)["runs"]
    assert [run["status"] for run in runs] == ["completed", "failed", "failed"]
    assert "sku" in cli("runs").out
    for stored in (prefect_server.home / "storage").glob("*"):
        assert not stored.read_bytes().startswith(b"gA"), "a pickle, in base 64"


@pytest.mark.parametrize(
    "arguments", [[], ["x.csv", "--name", "../up"], ["x.csv", "--workspace", "/dev/null"]]
)
def test_bad_options_are_refused_before_anything_is_made(cli, tmp_path, arguments):
    assert cli("run", *arguments).status == 2
    assert not list(tmp_path.iterdir())

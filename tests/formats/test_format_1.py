"""What commit fa7b009 stored keeps opening. The archive is never made again.

It is the workspace, without Prefect's database, after these commands. The exports are the rows of
`seqmine generate --customers 400 --seed 7`, cut in two by date, and the first run had only the earlier.

    seqmine run exports --price price --segment segment --min-support 5% --findings-floor 10
    seqmine run exports (the same options) --predict --backtest --top 3
    seqmine learn nim --rows 1,2,3 --seeds 2
"""

import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import seqmine

ARCHIVE = Path(__file__).with_name("format-1.tar.xz")


@pytest.fixture
def runs(cli):
    """The ids of the two mining runs. The raw files are gone, so only the store can serve."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    shutil.rmtree("exports")
    return sorted(path.name for path in Path("reports/patterns").glob("2*"))


def test_runs_open(runs, cli):
    assert {run["run_id"] for run in json.loads(cli("runs", "--json").out)["runs"]} > set(runs)
    for run in map(seqmine.open_run, runs):
        assert run.patterns.num_rows == run.manifest["patterns"]
        assert run.table("findings").num_rows > 0
        first = run.patterns.slice(0, 1).to_pylist()[0]
        assert seqmine.explain(first["pattern"], run=run.run_id).count == first["count"]


def test_predictions_open_and_can_be_made_again(runs):
    stored = pq.read_table("data/store/predictions/patterns.parquet")
    fresh = seqmine.predict(top=3).to_arrow()
    assert set(fresh["customer"].to_pylist()) == set(stored["customer"].to_pylist())
    assert set(fresh.column_names) >= set(stored.column_names)


def test_runs_compare_as_they_did(runs):
    then = seqmine.open_run(runs[1]).table("changes")
    now = seqmine.diff(*runs).changes.table
    assert now.select(then.column_names).to_pylist() == then.to_pylist()


CHANGED_COLUMNS = {"patterns": {"lift"}, "findings": set(), "repeats": {"gap_q1", "gap_median", "gap_q3"}}
"""For each table, the columns whose values were changed on purpose. A rerun may also add columns."""


@pytest.mark.usefixtures("prefect_server")
@pytest.mark.parametrize("number", [0, 1])
def test_a_rerun_gives_the_same_tables(runs, number):
    seqmine.rerun(runs[number])
    then, now = seqmine.open_run(runs[number]), seqmine.open_run(max(Path("reports/patterns").glob("2*")))
    assert now.manifest["rerun_of"] == then.run_id
    for name, changed in CHANGED_COLUMNS.items():
        old, new = then.table(name), now.table(name)
        if name == "findings":
            old = old.filter(pc.less(old["q_value"], 1))  # Candidates with q = 1 are now left out.
        assert {column for column in old.column_names if old[column] != new[column]} == changed, name
    old, new = (csv.read_csv(run.folder / "patterns.csv") for run in (then, now))
    assert {column for column in old.column_names if old[column] != new[column]} == CHANGED_COLUMNS[
        "patterns"
    ]


def test_the_policy_opens_and_trains_on(runs):
    folder = Path("reports/learn-nim/latest")
    stored = pq.read_table(folder / "policy.parquet").to_pylist()
    assert seqmine.load_policy(folder / "policy.parquet").to_arrow().to_pylist() == stored
    resumed = seqmine.learn("nim", rows="1,2,3", resume=folder / "training.parquet", steps=1000)
    assert resumed.summary()["policy_values"] == pytest.approx([11 / 23] * 2)


def test_cleaning_keeps_what_the_latest_runs_need(runs, cli):
    assert cli("clean", "--keep", "1").status == 0
    assert [path.name for path in Path("reports/patterns").glob("2*")] == runs[1:]
    assert seqmine.explain("tent > stove").count > 0
    assert Path("data/store/predictions/patterns.parquet").exists()
    assert Path("reports/learn-nim/latest/policy.parquet").exists()

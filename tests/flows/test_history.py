"""`rerun`, `diff` and `clean`, and the formats that they read."""

import json
import shutil
from datetime import timedelta

import pytest

import seqmine
from seqmine.settings import Settings
from seqmine.store.cleaning import clean_store
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.manifest import public_path, shareable_settings
from seqmine.store.published import open_run
from seqmine.store.publishing import publish
from seqmine.store.run import start_run


def test_a_rerun_needs_no_raw_file_and_leaves_latest_alone(run, shop, cli, computed, tmp_path):
    catalogue = tmp_path / "catalogue.csv"
    catalogue.write_text("item,aisle\ntent,shelter\nstove,cooking\nfuel,cooking\n")
    old = run(shop, items=catalogue, level="aisle")
    shop.write_text(shop.read_text().replace("tent", "tarp"))
    catalogue.unlink()
    new = run(shop)
    said = json.loads(cli("rerun", old.run_id, "--json").out)
    assert said["identical"]
    assert {"patterns.parquet", "patterns.csv", "findings.parquet"} <= said["outputs"].keys()
    assert [stage["name"] for stage in said["stages"] if stage["cached"]] == ["ingest"]
    assert open_run(workspace=tmp_path).run_id == new.run_id
    later = seqmine.rerun(old.folder, from_stage="maximal", workspace=tmp_path)
    assert later.identical
    assert computed(later.repeated) == ["maximal", "analysis", "drivers", "report"]
    refused = cli("rerun", old.run_id, "--from", "ingest")
    assert (refused.status, "has changed or gone" in refused.err) == (2, True)
    assert "Did you mean 'maximal'" in cli("rerun", old.run_id, "--from", "maximl").err


def test_a_rerun_parses_unchanged_files_again_if_the_store_is_lost(run, shop, computed, tmp_path):
    first = run(shop.parent)
    shutil.rmtree(first.store.root)
    repeat = seqmine.rerun(workspace=tmp_path)
    assert repeat.identical
    assert computed(repeat.repeated) == computed(first)


def test_a_rerun_that_differs_says_so(run, shop, cli, monkeypatch):
    run(shop)
    monkeypatch.setattr("seqmine.mining.stated_min_count", lambda settings, customers: 30)
    outcome = cli("rerun", "latest")
    assert outcome.status == 1
    assert ["patterns.parquet", "DIFFERENT"] in [line.split() for line in outcome.out.splitlines()]


def test_diff_and_the_report_name_what_is_new(run, shop, export, cli):
    first = run(shop.parent)
    assert cli("diff").status == 2
    export("more.csv", range(100, 200), ["kayak", "paddle"])
    second = run(shop.parent)
    said = json.loads(cli("diff", first.run_id, second.run_id, "--json").out)
    assert said["alerts"] == second.manifest["changes"]["alerts"] == []
    assert any(row["change"] == "new" and ["kayak"] in row["pattern"] for row in said["changes"])
    assert said["changes"] == second.table("changes").to_pylist()[:20]
    compared = seqmine.diff(workspace=second.store.workspace)
    assert (compared.before.run_id, compared.after.run_id) == (first.run_id, second.run_id)
    assert compared.changes.table.equals(second.table("changes"))
    assert "kayak > paddle" in cli("diff").out
    assert cli("diff", second.run_id, first.run_id).out.startswith(f"Warning: Since run {second.run_id}")


def test_a_run_is_published_though_the_last_cannot_be_compared(run, shop, export):
    shutil.rmtree(run(shop).stage("sequences").folder)
    second = run(export("other.csv", range(40), ["kayak"]))
    assert second.manifest["changes"] is None
    assert any("could not be compared" in note for note in second.manifest["notes"])


def test_kept_runs_can_be_repeated_and_reused_after_a_clean(run, shop, cli, computed, tmp_path):
    old, kept = run(shop, min_count=20), run(shop)
    before = sorted(tmp_path.rglob("*.parquet"))
    dry = json.loads(cli("clean", "--keep", 1, "--dry-run", "--json").out)
    assert sorted(tmp_path.rglob("*.parquet")) == before
    assert json.loads(cli("clean", "--keep", 1, "--json").out) == dry | {"dry_run": False}
    assert dry["runs"] == [old.run_id]
    assert not old.folder.exists()
    assert [path.name for path in (kept.store.stages / "litemsets").iterdir()] == [kept.key_of("litemsets")]
    assert computed(run(shop)) == []
    shop.unlink()
    assert seqmine.rerun(kept.run_id, workspace=tmp_path).identical


def write_rows(folder):
    (folder / "rows.parquet").write_text("rows")
    return {}


def write_page(folder, manifest):
    (folder / "index.html").write_text("page")
    (folder / "patterns.csv").write_text("table")


def tiny_run(workspace, key, name="patterns"):
    with start_run(Settings(workspace=workspace, name=name), "mining") as run:
        run.fetch("stage", key, write_rows)
        return publish(run, {}, write_page)


def stored_keys(store):
    return {path.parent.name for path in store.stages.glob("stage/*/rows.parquet")}


def test_clean_leaves_what_seqmine_did_not_write(tmp_path):
    old, _ = tiny_run(tmp_path, "a"), tiny_run(tmp_path, "b")
    copy = shutil.copytree(old.folder, old.folder.with_name("for the board"))
    theirs = [old.folder / "notes.txt", old.folder / "patterns.csv", old.store.stages / "stage/a/mine.sql"]
    for path in theirs:
        path.write_text("the analyst's")
    cleaned = clean_store(old.store, keep=1)
    assert sorted(cleaned.left) == sorted(theirs)
    assert all(path.exists() for path in [*theirs, copy / "index.html"])
    assert not (old.folder / "index.html").exists()
    assert stored_keys(old.store) == {"b"}


def test_clean_spares_a_running_run_and_what_it_borrows(tmp_path):
    store = tiny_run(tmp_path, "borrowed").store
    tiny_run(tmp_path, "unneeded")
    with start_run(Settings(workspace=tmp_path), "mining") as running:
        running.fetch("stage", "own", write_rows)
        running.borrow("stage", "borrowed")
        tiny_run(tmp_path, "newest")
        assert len(clean_store(store, keep=1).runs) == 2
        assert stored_keys(store) == {"borrowed", "own", "newest"}
        assert running.scratch.exists()
    clean_store(store)
    assert stored_keys(store) == {"own", "newest"}


def test_clean_goes_by_age_and_by_report_and_keeps_latest(tmp_path):
    first, _, other, _ = (tiny_run(tmp_path, key, name) for key, name in zip("abcd", "xxyy", strict=True))
    assert clean_store(first.store, older_than=timedelta(days=1)).runs == []
    assert clean_store(first.store, keep=1, older_than=timedelta(days=1)).runs == []
    assert clean_store(first.store, keep=2).runs == []
    assert seqmine.clean(workspace=tmp_path, older_than="1h").runs == []
    assert seqmine.clean(workspace=tmp_path, older_than=timedelta(0), name="x").runs == [first.run_id]
    assert [len(seqmine.runs(workspace=tmp_path, name=name)) for name in ("x", "y", None)] == [1, 2, 3]
    assert clean_store(first.store, older_than=timedelta(0)).runs == [other.run_id]
    assert stored_keys(first.store) == {"b", "d"}


def test_latest_stays_with_the_run_that_read_newer_data(tmp_path):
    with start_run(Settings(workspace=tmp_path), "mining") as slow:
        quick = tiny_run(tmp_path, "a")
        publish(slow, {}, write_page)
    assert open_run(workspace=tmp_path).run_id == quick.run_id


def test_a_fault_while_publishing_shows_nothing_of_the_run(tmp_path):
    good = tiny_run(tmp_path, "a")

    def fail(folder, manifest):
        write_page(folder, manifest)
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"), start_run(Settings(workspace=tmp_path), "mining") as run:
        publish(run, {}, fail)
    assert {path.resolve() for path in good.folder.parent.iterdir()} == {good.folder}
    assert read_history(good.store)[-1].error == "No space left on device"


def test_a_run_is_found_by_id_name_or_folder_even_after_a_move(tmp_path):
    run_id = tiny_run(tmp_path / "here", "a", "weekly").run_id
    moved = (tmp_path / "here").rename(tmp_path / "there")
    for name in (run_id, run_id[:8], "weekly", moved / "reports/weekly/latest"):
        assert open_run(name, moved).run_id == run_id
    assert open_run(moved / "reports/weekly/latest/index.html", tmp_path).store.workspace == moved
    with pytest.raises(seqmine.InputError, match="no run 'nope'"):
        open_run("nope", moved)


@pytest.mark.parametrize(
    ("file", "command"),
    [
        ("data/store/seqmine-store.json", ["run", "x.csv"]),
        ("data/store/seqmine-store.json", ["clean", "--keep", 1]),
        ("data/store/seqmine-store.json", ["runs"]),
        ("reports/patterns/latest/manifest.json", ["rerun", "latest"]),
    ],
)
def test_a_newer_format_is_refused(cli, tmp_path, file, command):
    tiny_run(tmp_path, "a")
    (tmp_path / file).write_text('{"format": 2}')
    outcome = cli(*command)
    assert (outcome.status, "newer seqmine" in outcome.err) == (2, True)


def test_a_folder_of_the_users_is_not_taken_for_the_store(tmp_path):
    (tmp_path / "data" / "store").mkdir(parents=True)
    (tmp_path / "data" / "store" / "branches.csv").touch()
    with pytest.raises(seqmine.InputError, match=r"branches\.csv"):
        Store.create(tmp_path)


@pytest.mark.parametrize(
    ("url", "shown"), [("file:///home/kim/reports", None), ("s3://shop/a", "s3://shop/a")]
)
def test_a_manifest_names_no_folder_that_reports_are_copied_to(url, shown):
    assert shareable_settings(Settings(publish=url))["publish"] == shown


def test_public_paths_hide_folders_and_logins(tmp_path):
    assert public_path(str(tmp_path / "in" / "a.csv"), tmp_path) == "in/a.csv"
    assert public_path(str(tmp_path / "in" / "a.csv"), tmp_path / "workspace") == "a.csv"
    assert public_path("s3://key:secret@exports/a.csv?token=1", tmp_path) == "s3://exports/a.csv"

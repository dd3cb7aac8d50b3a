"""`seqmine erase`: nothing of the customer stays, and everything of the others does."""

import json
import os
import shutil
import sqlite3
import tarfile
import threading
import zipfile
from contextlib import closing, suppress
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.export import write_table
from seqmine.flows.privacy import privately
from seqmine.flows.schedule import _telling_runs
from seqmine.ingest.sources.files import find_file
from seqmine.ingest.stages import ingest_file
from seqmine.sequences import storage
from seqmine.settings import Parsing, Settings
from seqmine.store.entries import read_entry
from seqmine.store.erasing import api
from seqmine.store.erasing.customer_lists import register_list
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.publishing import publish
from seqmine.store.run import start_run
from tests.conftest import ROOT
from tests.formats.test_format_1 import ARCHIVE

ANN = "ann.lee@example.com"
HER_ROWS = f"""{ANN},2026-03-23,tent,7654.32
Ann.Lee@Example.com,2026-03-24,monogrammed flask,5
{ANN},2026-03-25,stove,5
{ANN},her birthday,engraved ring,5
"""
TRACES = (ANN, "monogrammed", "engraved", "her birthday", "7654.32")


def content(path):
    """Decompressed, and in lower case."""
    data = path.read_bytes()
    if data.startswith(b"PAR1"):
        data += str(pq.read_table(path).to_pydict()).encode()
    elif zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            data += b"".join(map(archive.read, archive.namelist()))
    return data.lower()


def files_with(folder, *texts):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and "exports" not in path.parts)
    return {path.name for path in files if any(text.encode() in content(path) for text in texts)}


def store_file(workspace, name, rows, **options):
    """Ingest text or a table as a run does. Gives the stored folder."""
    path = workspace / "exports" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(rows) if isinstance(rows, str) else pq.write_table(rows, path)
    with start_run(Settings(workspace=workspace), "mining") as run:

        def write(folder):
            ingest_file(find_file(path), Parsing(**options), run.workers.resources, folder)
            return {}

        return run.fetch("ingest", name, write)[0].folder


def stored(folder, column="customer"):
    assert read_entry(folder)
    return pq.read_table(sorted(folder.glob("rows-*")))[column].to_pylist()


def lines_of(*customers):
    return "customer,date,item\n" + "".join(f"{customer},2026-01-01,tea\n" for customer in customers)


def test_nothing_of_the_customer_stays_or_comes_back(run, shop, export, cli, tmp_path):
    others = shop.read_text()
    header, _, rows = others.partition("\n")
    shop.write_text(f"{header}\n{HER_ROWS}{rows}")
    options = {"predict": True, "prefix_length": 1, "for_customers": [ANN, "client-3"]}
    first = run(shop.parent, **options)
    broken = tmp_path / "exports" / "broken.csv"
    broken.write_text(f"{header}\n" + f"{ANN},her birthday,engraved ring,5\n" * 9)
    assert "engraved" in cli("run", shop.parent).err
    holders = files_with(tmp_path, *TRACES)
    assert {"rows-0-0.parquet", "unreadable.parquet", "part-00000.parquet", "predictions.parquet"} <= holders
    predictions = pq.read_table(first.store.predictions("patterns")).to_pylist()

    dry = json.loads(cli("erase", ANN.upper(), "--dry-run", "--json").out)
    assert (dry["rows"], dry["exports"]) == ({ANN.upper(): 3}, ["shop.csv"])
    assert files_with(tmp_path, *TRACES) == holders
    assert json.loads(cli("erase", ANN.upper(), "--json").out) == dry | {"dry_run": False}
    assert files_with(tmp_path, *TRACES) == set()
    assert all(map(first.is_intact, first.manifest["outputs"]))
    kept = pq.read_table(first.store.predictions("patterns")).to_pylist()
    assert kept == [row for row in predictions if row["customer"] == "client-3"] != []

    # The exports still have her, in a file that is stored and in ones that are parsed anew.
    broken.write_text(broken.read_text() + "\n")
    assert cli("run", shop.parent).status == 2
    broken.write_text(f"{header}\n{ANN},2026-03-01,monogrammed cup,5\n")
    later = run(shop.parent, **options)
    assert (later.manifest["customers"], later.manifest["changes"]["alerts"]) == (60, [])
    assert later.manifest["ledger"]["set_aside"]["erased"] == 4
    shutil.rmtree(shop.parent)
    repeat = cli("rerun", first.run_id)
    assert (repeat.status, "1 customer was erased since" in repeat.out) == (1, True)
    assert files_with(tmp_path, *TRACES) == set()
    assert "was erased before" in cli("erase", ANN).out
    never = export("shop.csv", range(60), ["tent", "stove", "fuel"])
    assert run(never, workspace=tmp_path / "other").patterns.equals(later.patterns)


def test_a_workspace_of_the_released_version_is_erased_and_still_answers(cli):
    with tarfile.open(ARCHIVE) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall()
    shutil.rmtree("exports")
    before = seqmine.explain("tent > stove")
    customer = before.customers("completed")["customer"][0].as_py()

    def holders():
        tables = {path: pq.read_table(path) for path in Path().rglob("*.parquet")}
        named = {
            path: table["customer"] for path, table in tables.items() if "customer" in table.column_names
        }
        return {path.name for path, ids in named.items() if customer in ids.cast(pa.string()).to_pylist()}

    assert holders() >= {"rows-0-0.parquet", "part-00000.parquet", "predictions.parquet"}
    assert list(seqmine.erase(customer).rows) == [customer]
    assert seqmine.explain("tent > stove").count == before.count - 1
    assert seqmine.diff().after.sequences.customers == 399
    assert not holders()


def test_prefects_database_keeps_no_trace_while_it_is_open(run, shop, request, tmp_path):
    """The released version sent Prefect the ids of `for_customers`, and errors that quote rows."""
    run(shop)
    home = Store.open(request.getfixturevalue("own_server")).prefect
    (home / "storage").mkdir()
    (home / "storage" / "failure").write_text(ANN)
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(
            "UPDATE flow_run SET parameters = ?", [json.dumps({"for_customers": [ANN], "top": 3})]
        )
        for table in ("flow_run_state", "task_run_state", "log"):
            database.execute(f"UPDATE {table} SET message = ?", [ANN])
        database.execute("UPDATE events SET payload = ?", [json.dumps(ANN)])
        database.execute(
            "UPDATE flow_run SET state_type = 'SCHEDULED' WHERE rowid = (SELECT max(rowid) FROM flow_run)"
        )
        database.commit()
        assert files_with(home, ANN) >= {"prefect.db-wal", "failure"}
        seqmine.erase(ANN, workspace=tmp_path)
        assert not files_with(home, ANN)
        assert ('{"top":3}',) in database.execute("SELECT parameters FROM flow_run").fetchall()


@pytest.mark.parametrize(
    ("given", "options", "left", "similar"),
    [
        ("007", {}, ["7", "Bob", "bob", "17", "Zoë"], ["7"]),
        (7, {"leading_zeros": "ignore"}, ["Bob", "bob", "17", "Zoë"], None),
        (17.0, {}, ["007", "7", "Bob", "bob", "Zoë"], None),
        (" bob ", {}, ["007", "7", "Bob", "17", "Zoë"], ["Bob"]),
        ("Zoe\u0308", {}, ["007", "7", "Bob", "bob", "17"], None),
        ("BOB", {}, ["007", "7", "Bob", "bob", "17", "Zoë"], ["Bob", "bob"]),
    ],
)
def test_an_id_means_the_customer_that_it_means_in_an_input(tmp_path, given, options, left, similar):
    rows = lines_of("007", "7", "Bob", "bob", "17.0", "Zoë")
    old = store_file(tmp_path, "old.csv", rows)
    erasure = seqmine.erase([given], workspace=tmp_path, **options)
    assert stored(old) == stored(store_file(tmp_path, "new.csv", rows)) == left
    assert (next(iter(erasure.similar.values()), None), bool(erasure.not_found)) == (similar, len(left) == 6)


def test_ids_that_are_numbers_are_erased_and_row_numbers_are_not(tmp_path):
    numbers = store_file(
        tmp_path, "a.parquet", pa.table({"customer": [1, 2], "time": [1, 1], "item": [2, 1]})
    )
    counted = store_file(tmp_path, "b.csv", 'sequence\n"[1, 2]"\n"[2, 1]"\n')
    assert seqmine.erase("2", workspace=tmp_path).rows == {"2": 1}
    assert (stored(numbers), len(stored(counted))) == ([1], 4)


def test_an_orders_lines_go_with_the_customer_on_its_first(tmp_path):
    rows = (
        "order,customer,date,item\n1,ann,2026-01-01,a\n1,,,b\n2,ann,2026-01-02,c\n2,bob,2026-01-02,d\n3,,,e\n"
    )
    folder = store_file(tmp_path, "a.csv", rows, basket="order")
    seqmine.erase("ann", workspace=tmp_path)
    assert stored(folder, "item") == ["d", "e"]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_scores_and_audiences_in_the_workspace_keep_the_others(tmp_path, suffix):
    workspace, table = (
        tmp_path / "shop",
        pa.table({"customer": ["=ann", "two\nlines", "bob"], "score": [1, 2, 3]}),
    )
    scores, audience, outside = workspace / f"s{suffix}", workspace / f"a{suffix}", tmp_path / f"s{suffix}"
    for path in (scores, audience, outside):
        register_list(Store.create(workspace), str(path))
        write_table(table, path)
    write_table(table.slice(1), expected := tmp_path / f"expected{suffix}")
    assert seqmine.erase("=ann", workspace=workspace).left == [outside]
    assert content(scores) == content(audience) == content(expected) != content(outside)


def test_a_where_that_names_the_customer_is_redacted_now_and_later(tmp_path):
    settings = Settings(workspace=tmp_path, where="customer NOT IN ('ann', 'anna')")
    for _ in range(2):
        with start_run(settings, "mining") as run:
            pass
        seqmine.erase("ann", workspace=tmp_path) if not run.erased else None
    wheres = [record.private_settings["where"] for record in read_history(run.store)]
    assert wheres == ["customer NOT IN ('(erased)', 'anna')"] * 2


def test_a_served_where_means_the_same_after_an_erasure(tmp_path):
    settings = Settings(
        workspace=tmp_path, where="quantity > 1 AND customer <> '1'", for_customers=["1", "2"]
    )
    store, options = Store.create(tmp_path), privately(lambda **options: options)
    for _ in range(2):
        with _telling_runs(store, settings):
            seqmine.erase(1, workspace=tmp_path)
            assert options() == {"where": settings.where, "for_customers": ["(erased)", "2"]}
            assert not files_with(tmp_path, "quantity")


def test_an_export_that_is_the_catalogue_loses_them_but_an_items_id_stays(tmp_path):
    def store_catalogue(key, columns):
        with start_run(Settings(workspace=tmp_path), "mining") as run:
            write = lambda folder: pq.write_table(pa.table(columns), folder / "catalogue.parquet") or {}  # noqa: E731
            return run.fetch("catalogue", key, write)[0].folder

    store_file(tmp_path, "a.csv", "id,date,item\n17,2026-01-01,tea\n", customer="id")
    export = {"ID": ["17", "18"], "Date": ["1", "2"], "name": ["Ann", "Bob"]}
    folders = [store_catalogue("old", export), store_catalogue("items", {"id": ["17"], "name": ["tea"]})]
    seqmine.erase(17, workspace=tmp_path)
    folders.append(store_catalogue("new", export))
    assert all(map(read_entry, folders))
    names = [pq.read_table(folder / "catalogue.parquet")["name"].to_pylist() for folder in folders]
    assert names == [["Bob"], ["tea"], ["Bob"]]


def test_a_report_whose_query_names_the_customer_is_pointed_out(tmp_path):
    folders = []
    for customer in ("ann", "anna"):
        with start_run(
            Settings(workspace=tmp_path, query=f"FROM sales WHERE id <> '{customer}'"), "mining"
        ) as run:
            folders.append(publish(run, {}, lambda *_: None).folder)
    assert seqmine.erase("ann", workspace=tmp_path).left == folders[:1]


def test_a_kill_at_any_step_loses_nobody_else_and_the_next_command_finishes(tmp_path, monkeypatch):
    """From some change to the disk on, none is made, not even to tidy up."""

    class Killed(BaseException):
        pass

    def until(last, steps, function):
        def step(*arguments, **named):
            if next(steps) >= last:
                raise Killed
            return function(*arguments, **named)

        return step

    for name in "ab":
        store_file(tmp_path / "whole", f"{name}.csv", lines_of(ANN, name) + f"{ANN},never,tea\n")
    for last in count():
        store, steps = Store.open(shutil.copytree(tmp_path / "whole", tmp_path / str(last))), count()
        with monkeypatch.context() as patched:
            for name in ("replace", "rename", "unlink", "mkdir", "rmdir"):
                patched.setattr(os, name, until(last, steps, getattr(os, name)))
            try:
                seqmine.erase(ANN, workspace=store.workspace)
                break
            except Killed:
                pass
        if last % 2 and store.erased.exists():
            with start_run(Settings(workspace=store.workspace), "mining"):
                pass
        else:
            seqmine.erase(ANN, workspace=store.workspace)
        assert [stored(store.stages / "ingest" / f"{name}.csv") for name in "ab"] == [["a"], ["b"]]
        assert not files_with(store.workspace, ANN)
    assert last > 20


def test_erasing_waits_for_a_run_in_progress_but_not_for_ever(tmp_path, monkeypatch, cli):
    folder = store_file(tmp_path, "a.csv", lines_of("ann", "bob"))
    waiting = threading.Thread(target=seqmine.erase, args=["ann"])
    with start_run(Settings(workspace=tmp_path), "mining"):
        with monkeypatch.context() as patched:
            patched.setattr(api, "_WAIT_SECONDS", 0)
            assert "nothing was erased" in cli("erase", "ann").err
        waiting.start()
        waiting.join(0.2)
        assert stored(folder) == ["ann", "bob"]
    waiting.join()
    assert stored(folder) == ["bob"]


@pytest.mark.parametrize(
    "command",
    [["predict"], ["backtest"], ["explain", "tent"], ["paths"], ["drivers"], ["diff"], seqmine.predict],
)
def test_erasing_waits_for_a_command_that_has_a_runs_rows(run, shop, cli, monkeypatch, command):
    run(shop), run(shop)
    real, refusals = storage.open_sequences, []

    def erase_meanwhile(folder):
        with pytest.raises(seqmine.SeqmineError, match="nothing was erased") as refusal:
            seqmine.erase("client-3")
        refusals.append(refusal)
        return real(folder)

    monkeypatch.setattr(api, "_WAIT_SECONDS", 0)
    monkeypatch.setattr(storage, "open_sequences", erase_meanwhile)
    with suppress(seqmine.SeqmineError):  # The shop is too small for some.
        command() if callable(command) else cli(*command)
    assert refusals
    assert seqmine.erase("client-3").rows == {"client-3": 5}


@pytest.mark.parametrize(
    "write",
    [
        lambda cli: cli("drivers", "--outcome", "lapse", "--scores", "risk.csv"),
        lambda _: seqmine.drivers(outcome="lapse", scores="risk.csv"),
        lambda _: seqmine.learn("retail", audience="risk.csv", seeds=1, steps=1000),
    ],
)
def test_lists_written_outside_a_run_are_erased(run, cli, write):
    run(ROOT / "data/synthetic_shop.csv", min_support="5%", price="price")
    write(cli)
    before = Path("risk.csv").read_text().splitlines()
    seqmine.erase(before[1].split(",")[0].strip('"'))
    assert Path("risk.csv").read_text().splitlines() == [before[0], *before[2:]]


def test_slips_are_refused_and_a_damaged_list_stops_runs(tmp_path, cli):
    assert "There is no store" in cli("erase", "ann").err
    store_file(tmp_path, "a.csv", lines_of("ann"))
    assert [cli("erase", *ids).status for ids in ([], ["ann", " "])] == [2, 2]
    assert "has no stored rows" in cli("erase", "anne").out
    Store.open(tmp_path).erased.write_text("{")
    with pytest.raises(seqmine.InputError, match=r"erased\.json is damaged"):
        store_file(tmp_path, "b.csv", lines_of("anne"))

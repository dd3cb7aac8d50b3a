"""`--join`, frames and pipes in runs, and ids that merge back."""

import json
import os
import shlex
import sqlite3
import threading
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import seqmine
from seqmine import InputError
from seqmine.ingest import stages
from tests.conftest import ROOT
from tests.ingest.helpers import entries, load, write

LINES = "order_id,sku,name\n1,a,Tent\n1,b,Peg\n2,c,Stove\n3,a,Tent\n9,c,Stove\n"
ORDERS = "id,customer_id,date,created_by\n1,7,2024-01-01,x\n2,7,2024-02-01,x\n3,8,2024-01-05,y\n"
CUSTOMERS = "customer_id,name,plan,status\n7,Ann,gold,cancelled\n7,Ann,gold,cancelled\n,Nobody,,\n,Else,,\n"
JOINED = [
    ("7", "2024-01-01", "a"),
    ("7", "2024-01-01", "b"),
    ("7", "2024-02-01", "c"),
    ("8", "2024-01-05", "a"),
]


@pytest.fixture
def shop(tmp_path):
    return [write(tmp_path, text, f"shop/{name}.csv") for name, text in TABLES.items()]


TABLES = {"lines": LINES, "customers": CUSTOMERS, "orders": ORDERS}


def test_tables_join_in_any_order_and_rows_without_a_partner_are_counted(shop):
    sequences = load(shop[0].parent, join=shop[1:], segment="plan")
    assert (entries(sequences), sequences.segments) == (JOINED, ("(none)", "gold"))
    assert sequences.ledger.set_aside == {"no partner in orders.csv": 1}
    assert sequences.ledger.summary()["no_partner"] == {"customers.csv": 1}
    assert sequences.parts[0].attributes.select(["customers.name", "plan"]).to_pydict() == {
        "customers.name": ["Ann", None],
        "plan": ["gold", None],
    }
    assert entries(load(pd.read_csv(shop[0]), join=shop[1:], where="plan = 'gold'")) == JOINED[:3]


@pytest.mark.usefixtures("shop")
def test_a_joined_glob_in_a_settings_file_starts_from_its_folder(cli):
    Path("shop/seqmine.toml").write_text('inputs = ["lines.csv"]\njoin = ["ord*.csv"]\nmin_count = 2\n')
    done = cli("mine", "--config", "shop/seqmine.toml", "--json")
    assert (done.status, json.loads(done.out)["customers"]) == (0, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("order_id,tag\n1,x\n1,y\n", "same 'order_id', so joining it would multiply rows"),
        ("colour,tag\n1,x\n", "shares no column with more.csv"),
        ("order_id,tag\n001,x\n", "No row finds a partner in more.csv"),
        (None, "There is no file"),
    ],
)
def test_joins_that_cannot_work_are_refused(shop, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(shop[0], join=[shop[2], write(tmp_path, text, "more.csv") if text else "more.csv"])


def follow(cli, refusal, *more):
    assert refusal.status == 2
    return json.loads(cli(*shlex.split(refusal.err.partition("as one: seqmine ")[2]), "--json", *more).out)


def test_the_refusal_of_a_folder_spells_out_the_command(cli):
    summary = follow(
        cli,
        cli("mine", ROOT / "tests/cases/two_tables"),
        "--min-count",
        1,
        "--patterns",
        "all",
        "--output",
        "p.parquet",
    )
    assert (summary["customers"], summary["baskets"]) == (4, 8)
    found = pd.read_parquet("p.parquet")
    pairs = {
        f"{p[0][0]} > {p[1][0]}": n
        for p, n in zip(found.pattern, found["count"], strict=True)
        if [*map(len, p)] == [1, 1]
    }
    assert pairs == {"11 > 13": 3, "12 > 13": 1, "11 > 12": 1, "14 > 13": 1, "13 > 11": 1}


def test_joins_are_advised_for_a_missing_column_whatever_another_error_quotes(cli, shop, tmp_path):
    assert "The tables link up" in cli("mine", *shop, "--item", "sku").err
    broken = write(tmp_path, "PAR1", "shop/choose a table.parquet")
    refusal = cli("mine", broken, *shop).err
    assert broken.name in refusal
    assert "link up" not in refusal


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_tables_of_one_database(cli, shop, kind):
    database = (sqlite3 if kind == "sqlite" else duckdb).connect("shop.db")
    for path in shop:
        rows = pd.read_csv(path)
        rows.to_sql(path.stem, database, index=False) if kind == "sqlite" else database.from_df(rows).create(
            path.stem
        )
    database.close()
    assert follow(cli, cli("mine", "shop.db"), "--segment", "plan")["baskets"] == 3


def test_complete_journey_equals_the_join_by_hand(complete_journey):
    lines, people = (str(complete_journey / f"{name}.parquet") for name in ("transactions", "demographics"))
    query = "FROM read_parquet(?) t LEFT JOIN read_parquet(?) d USING (household_id) WHERE store_id = 367"
    by_hand = duckdb.connect().sql(query, params=[lines, people]).to_arrow_table()
    options = {"segment": "income", "min_count": 15}
    joined = seqmine.mine(lines, join=people, where="store_id = 367", **options)
    assert len(joined) > 50
    assert joined.to_arrow().equals(seqmine.mine(by_hand, **options).to_arrow())


@pytest.mark.usefixtures("prefect_server")
def test_a_run_sees_a_changed_joined_table_and_reruns_without_it(cli, shop):
    options = {"join": shop[1:], "min_count": 1}
    assert seqmine.run(shop[0], **options).manifest["customers"] == 2
    shop[2].write_text(ORDERS.replace("3,8", "3,7"))
    run = seqmine.run(shop[0], **options)
    assert (run.manifest["customers"], run.manifest["settings"]["join"]) == (
        1,
        ["shop/customers.csv", "shop/orders.csv"],
    )
    assert seqmine.rerun(from_stage="ingest").identical
    shop[2].unlink()
    assert seqmine.rerun().identical


@pytest.mark.usefixtures("prefect_server")
def test_a_retry_joins_the_table_as_it_is_then(cli, shop, monkeypatch):
    real, calls = stages.ingest_file, []

    def fail_once_the_tables_are_loaded(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 1:
            shop[2].write_text(ORDERS.replace("3,8", "3,7"))
            raise ConnectionError
        return calls[-1]

    monkeypatch.setattr(stages, "ingest_file", fail_once_the_tables_are_loaded)
    run = seqmine.run(shop[0], join=shop[1:], min_count=1)
    assert (len(calls), run.manifest["customers"]) == (2, 1)


@pytest.mark.usefixtures("prefect_server")
def test_a_run_takes_a_frame_or_a_pipe(cli):
    frame = pd.DataFrame(JOINED, columns=["customer", "date", "item"]).astype({"item": "category"})
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=[frame.to_csv()], daemon=True).start()
    runs = [seqmine.run(source, min_count=1) for source in (frame.set_index("customer"), "pipe")]
    assert [entries(run.sequences) for run in runs] == [JOINED] * 2
    assert [run.manifest["settings"]["inputs"] for run in runs] == [["table.parquet"], ["pipe"]]
    assert seqmine.rerun(runs[0].run_id).identical


@pytest.mark.parametrize("kind", ["int64", "float64", "Int32", "str", "category"])
def test_customer_ids_merge_back_onto_the_frame(kind):
    frame = pd.DataFrame(
        {"customer": [*range(8), *range(6)], "time": [1] * 8 + [2] * 6, "item": [*"aaaaaaaabbbbbb"]}
    )
    frame = frame.astype({"customer": kind})
    mined = seqmine.mine(frame, min_count=2)
    explained = mined.explain("a > b").customers().to_pandas()
    assert len(frame.merge(mined.predict(method="patterns").to_pandas(), on="customer")) >= 2
    assert len(frame.merge(explained, on="customer")) == len(frame)
    assert set(mined.matrix().customers["customer"].to_pylist()) == set(frame.customer)

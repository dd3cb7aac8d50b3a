import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest

from seqmine import InputError
from seqmine.ingest.formats import delimited
from tests.ingest.helpers import CASES, entries, load, write

FRAME = pd.DataFrame(
    {
        "customer": ["a", "b", "c", "d"],
        "date": pd.to_datetime(["2024-01-15", "2024-02-03", "2024-03-01", "2023-12-31"]),
        "item": ["85123A", "007", "7", "85000"],
        "store": [367, 40, 367, 1000],
        "Net Total": [1234.5, 9.0, None, 20.25],
        "state": ["it's", None, "x", "x"],
    }
)
CONDITIONS = [
    "store = 367",
    "store > 50 AND item <> '007'",
    "item = '7' OR item LIKE '85%A'",
    'store > "Net Total"',
    '"net total" BETWEEN 10 AND 2000',
    "date >= '2024-02-01'",
    "year(date) = 2024 AND length(item) < 4 AND store % 2 = 0",
    "date::DATE < DATE '2024-02-04' - INTERVAL 1 MONTH -- a remark",
    "state IS NULL OR state IN ('it''s')",
    "store > '50'",
    "true",
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("where")
    FRAME.to_csv(folder / "german.csv", sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    FRAME.to_csv(folder / "american.csv", date_format="%m/%d/%Y", index=False)
    FRAME.to_json(folder / "a.jsonl", orient="records", lines=True, date_format="iso")
    FRAME.to_parquet(folder / "a.parquet")
    FRAME.to_excel(folder / "a.xlsx", index=False)
    with closing(sqlite3.connect(folder / "a.db")) as database:
        FRAME.to_sql("sales", database, index=False)
    with duckdb.connect(folder / "a.duckdb") as database:
        database.from_df(FRAME).create("sales")
    return [FRAME, *folder.iterdir()]


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_source_keeps_the_rows_that_sql_does(sources, condition):
    expected = duckdb.from_df(FRAME).query("sales", f"FROM sales WHERE {condition}").to_df().customer.tolist()
    orders = {"american": "%m/%d/%Y", "german": "%d.%m.%Y"}
    for source in sources:
        sequences = load(source, where=condition, date_format=orders.get(getattr(source, "stem", "")))
        assert [row[0] for row in entries(sequences)] == expected, source
        assert sequences.ledger.set_aside.get("not kept by --where", 0) == 4 - len(expected)


def test_inputs_without_columns_have_customer_position_and_item():
    assert entries(load([["x", "y", "z"]], where="item <> 'y' AND position < 3")) == [("1", 1, "x")]
    assert entries(load(CASES / "spmf_utility.spmf", where="utility > 4")) == [
        ("4", 1, "13", 5),
        ("4", 2, "11", 5),
    ]


def test_nested_keys_and_split_items(tmp_path):
    found = load(
        CASES / "ga4.jsonl",
        customer="user_pseudo_id",
        time="event_timestamp",
        where="device.category = 'mobile' AND event_name = 'purchase' AND items.quantity > 1",
    )
    assert {row[2] for row in entries(found)} == {"13"}
    assert load(CASES / "list_cell.csv", split=",", where="product = 'mug'").baskets == 2


def test_a_late_cell_of_another_kind_is_null(tmp_path):
    path = write(tmp_path, "customer,time,item,size\n" + "a,1,x,5\n" * 3000 + "b,1,x,XL\n")
    assert load(path, where="size < 9").ledger.accepted == 3000
    assert load(path, where="size = 'XL'").ledger.accepted == 1


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("item IN (SELECT * FROM read_csv('{folder}/other.csv'))", "no subquery"),
        ("EXISTS (FROM '{folder}/other.csv')", "no subquery"),
        ("true); COPY batch TO '{folder}/out.csv'; SELECT (1", "cannot be applied"),
        ("true; COPY batch TO '{folder}/out.csv'", "cannot be applied"),
        ("true) UNION SELECT (1", "cannot be applied"),
        ("read_text('{folder}/other.csv') IS NULL", "cannot be applied"),
        ("current_setting('home_directory') = ''", "only on the row"),
        ("date > current_date - 30", "give --since"),
        ("random() < 0.5", "only on the row"),
        ("count(*) > 1", "cannot be applied"),
        ("stor = 1", "no column 'stor'.*Did you mean 'store'"),
        ('state = "paid"', "single quotes"),
        ("state paid", "--where"),
    ],
)
def test_anything_but_a_condition_on_the_row_is_refused(tmp_path, condition, message):
    other = write(tmp_path, "item\n7\n", "other.csv")
    with pytest.raises(InputError, match=message):
        load(FRAME, where=condition.format(folder=tmp_path))
    assert [*tmp_path.iterdir()] == [other]


@pytest.mark.parametrize("characters", [1, 1000])
def test_an_orders_first_line_speaks_for_its_others(tmp_path, monkeypatch, characters):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", characters)
    path = write(
        tmp_path, "Name,customer,time,item,paid\n1,a,1,x,yes\n1,,,y,\n1,,,z,\n2,a,2,x,no\n2,,,y,\n3,a,3,w,\n"
    )
    assert [row[2] for row in entries(load(path, basket="Name", where="paid = 'yes'"))] == ["x", "y", "z"]


def test_numbers_in_json_stay_numbers_beside_a_column_of_mixed_types(tmp_path):
    rows = ['"item": "a", "store": 367', '"item": 7, "store": 40']
    text = "".join(f'{{"customer": "ann", "time": 1, {row}}}\n' for row in rows)
    assert entries(load(write(tmp_path, text, "a.jsonl"), where="store > 50")) == [("ann", 1, "a")]

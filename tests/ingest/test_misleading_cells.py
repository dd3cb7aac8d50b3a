"""Columns and cells that would give a wrong result if they were taken as they stand."""

import json
import sqlite3
from contextlib import closing
from datetime import date

import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from seqmine import InputError
from seqmine.ingest.formats import json_records
from seqmine.ingest.sources.files import find_inputs
from tests.ingest.helpers import CASES, HEADER, check_case, entries, load, pair_counts, proposals, read, write


def test_null_is_no_item():
    sequences = load(CASES / "null_item.csv")
    assert (sequences.items.ids.to_pylist(), sequences.ledger.set_aside) == (["tent"], {"no item": 60})
    assert "give --blank none" in sequences.ledger.notes[0]
    assert len(load(CASES / "null_item.csv", blank="none").items) == 3
    assert load(CASES / "null_item.csv", blank=["\\N", "tent"]).items.ids.to_pylist() == ["NULL"]


def test_an_activity_with_a_start_and_an_end_is_one_event():
    sequences = load(CASES / "lifecycle.csv")
    check_case("lifecycle.csv", sequences)
    assert entries(sequences)[0] == ("c1", "2024-03-11 09:20:00", "intake")
    assert len(load(CASES / "lifecycle.csv", item="concept:name+lifecycle:transition").items) == 4


def test_an_activity_that_never_ends_counts_once_though_its_rows_are_in_two_files(tmp_path):
    header = "case,time,activity,lifecycle\n"
    write(tmp_path, header + "a,1,x,START\na,3,y,SCHEDULE\nb,1,x,In Progress\n", "1.csv")
    write(tmp_path, header + "a,2,x,COMPLETE\na,4,y,START\nb,2,x,In Progress\n", "2.csv")
    assert entries(load(tmp_path)) == [("a", 2, "x"), ("a", 4, "y"), ("b", 1, "x"), ("b", 2, "x")]


def test_a_start_after_the_last_completion_is_another_event(tmp_path):
    stages = ["start", "suspend", "resume", "complete", "schedule", "start", "suspend"]
    text = "case,time,activity,lifecycle\n" + "".join(
        f"a,{time},x,{stage}\n" for time, stage in enumerate(stages)
    )
    assert read(tmp_path, text) == [("a", 3, "x"), ("a", 5, "x")]


def test_a_failed_payment_is_no_purchase():
    sequences = load(CASES / "stripe.csv")
    check_case("stripe.csv", sequences)
    assert sequences.ledger.set_aside == {"failed or cancelled": 1}
    assert load(CASES / "stripe.csv", where="Status <> 'Pending'").ledger.accepted == 12
    assert load(CASES / "stripe.csv", where="Currency = 'usd'").ledger.accepted == 11


def test_an_orders_status_may_stand_on_its_first_line(tmp_path):
    text = "order_id,customer,time,item,Financial Status\n1,a,1,x,voided\n1,a,1,y,\n2,a,2,z,paid\n2,a,2,y,\n"
    assert read(tmp_path, text) == [("a", 2, "y"), ("a", 2, "z")]


@pytest.mark.parametrize(
    ("item", "status"), [("activity", "status"), ("course", "status"), ("item", "email_status")]
)
def test_other_failures_are_events(tmp_path, item, status):
    assert len(read(tmp_path, f"customer,time,{item},{status}\na,1,x,failed\na,2,y,ok\n", item=item)) == 2


@pytest.mark.parametrize(
    ("name", "options", "role", "full"),
    [
        ("etsy.csv", {}, "item", "Item Name"),
        ("amplitude.jsonl", {}, "customer", "amplitude_id"),
        ("ga4.jsonl", {"time": "event_timestamp", "item": "event_name"}, "customer", "user_pseudo_id"),
    ],
)
def test_a_mostly_blank_column_beside_a_full_one_is_a_question(name, options, role, full):
    with pytest.raises(InputError, match=f"'{full}'.*Choose with --{role}"):
        load(CASES / name, **options)
    check_case(name, load(CASES / name, **options, **{role: full}))


@pytest.mark.parametrize("blank", [None, "NULL"])
def test_guests_raise_no_question_unless_another_column_knows_them(blank):
    ids = ["a", blank, blank]
    rows = {"customer_id": ids, "time": [1, 2, 3], "item": ["x"] * 3}
    assert entries(load(pa.table(rows | {"email": ids})))[-1] == ("a", 1, "x")
    with pytest.raises(InputError, match="blank in 67% of the rows, or 'email'"):
        load(pa.table(rows | {"email": ["a", "b", "c"]}).to_reader(1))


def test_an_event_beside_a_product_is_a_question():
    path = CASES / "retailrocket.csv"
    event, product, both = proposals(path)
    check_case("retailrocket.csv", load(path, **event))
    assert load(path, **product).baskets == 9
    assert pair_counts(load(path, **both))["view:11 > transaction:11"] == 2
    assert load(path, **both).ledger.columns["item"] == "event+itemid"
    assert load(path, where="event = 'transaction'").baskets == 2


def test_an_event_needs_no_product(tmp_path):
    text = "customer,time,event,sku,name\na,1,login,,\na,2,view,7,mug\n"
    items = load(write(tmp_path, text), item="event+sku", label="name").items
    assert (items.ids.to_pylist(), items.names.to_pylist()) == (["login", "view:7"], ["login", "view:mug"])


def test_a_step_breaks_ties():
    check_case("tied_times.csv", load(CASES / "tied_times.csv", time="timestamp+step"))


@pytest.mark.parametrize("time", ["2024-01-15", "2024-01-15 09:00", "7", "1710414000"])
def test_steps_are_numbers_of_any_size(tmp_path, time):
    text = "customer,date,seq,item\n" + "".join(f"a,{time},{step},{step}\n" for step in (100, 60, 9, 10**9))
    assert [item for _, _, item in read(tmp_path, text, time="date+seq")] == ["9", "60", "100", str(10**9)]


def test_a_point_beside_whole_amounts_is_a_question(tmp_path):
    point, comma = proposals(CASES / "thousands.csv", value="total")
    for answer, total in ((comma, 2184), (point, 951.234)):
        found = entries(load(CASES / "thousands.csv", value="total", **answer))
        assert sum(row[3] for row in found if row[0] == "c0") == total
    fuel = "customer,time,item,total\na,1,x,1.459\na,2,x,1.512\n"
    assert [row[3] for row in read(tmp_path, fuel, value="total")] == [1.459, 1.512]


@pytest.mark.parametrize("options", [{}, {"value": "total"}, {"price": "total"}, {"quantity": "qty"}])
def test_an_unreadable_amount_changes_no_count(tmp_path, options):
    text = "customer,time,item,total,qty\na,1,x,#DIV/0!,1\na,2,y,about 5,1\na,3,z,2,1\na,4,w,3,some\n"
    sequences = load(write(tmp_path, text), **options)
    assert (sequences.baskets, sequences.ledger.set_aside) == (4, {})
    known = [row[3] for row in entries(sequences) if row[3:] and row[3] > 0]
    assert known == {"value": [2, 3], "price": [2]}.get(next(iter(options), ""), [])


def test_a_column_of_words_is_no_value(tmp_path):
    with pytest.raises(InputError, match="most cells of 'note' are not numbers"):
        read(tmp_path, "customer,time,item,note\na,1,x,red\na,2,x,blue\n", value="note")


def test_a_column_that_nobody_asked_for_is_never_an_error():
    for orders in ([1e18, 1e18], [{"id": 1}, {"id": 2}], [[1], [2]]):
        rows = {
            "customer": ["a", "a"],
            "time": [1, 2],
            "item": ["x", "y"],
            "order": orders,
            "action": orders,
            "status": orders,
            "invoice": [1, 2],
        }
        assert load(pa.table(rows)).baskets == 2


def sheets(folder, **states):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, (state, rows) in states.items():
        book.create_sheet(name).sheet_state = state
        for row in rows:
            book[name].append(row)
    book.save(folder / "export.xlsx")
    return folder / "export.xlsx"


@pytest.mark.parametrize("digits", [16, 18])
def test_long_ids_stored_as_numbers_are_refused(tmp_path, digits):
    rows = [[10 ** (digits - 1) + 10 * number, 1710414000000000, "x"] for number in range(2)]
    with pytest.raises(InputError, match="too long to be exact"):
        load(sheets(tmp_path, Sales=("visible", [HEADER.strip().split(","), *rows])))
    rows = [[str(customer), *rest] for customer, *rest in rows]
    assert load(sheets(tmp_path, Sales=("visible", [HEADER.strip().split(","), *rows]))).customers == 2


def test_long_ids_among_python_objects_are_refused():
    with pytest.raises(InputError, match="too long to be exact"):
        load({"customer": [1e17, "a"], "time": [1, 2], "item": ["x", "y"]})


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_when_named(tmp_path, state):
    old = (state, [["customer", "time", "item"], ["a", 1, "old"]])
    path = sheets(tmp_path, New=("visible", [["who", "time", "item"], ["a", 1, "new"]]), Old=old)
    with pytest.raises(InputError, match="Name it with --customer"):
        load(path)
    assert entries(load(path, customer="who", sheet="all")) == [("a", 1, "new")]
    assert entries(load(path, sheet="Old")) == [("a", 1, "old")]
    with pytest.raises(InputError, match="To read 'Old', name it with --sheet"):
        load(sheets(tmp_path, Chart=("visible", [["Hello"]]), Old=old))


@pytest.mark.parametrize("partitions", [["order_date"], ["item", "order_date"], ["customer"]])
@pytest.mark.parametrize("kind", [str, date.fromisoformat, pd.Timestamp])
def test_partitioned_parquet_is_the_frame(tmp_path, partitions, kind):
    frame = pd.DataFrame(
        {
            "customer": ["a/b", "a/b", "c d", "c d", None],
            "order_date": [kind(f"2024-01-0{day}") for day in (1, 2, 1, 2, 3)],
            "ship_date": ["2024-02-02", "2024-02-01"] * 2 + [None],
            "item": [*"xyxxz"],
        }
    )
    frame.to_parquet(tmp_path / "shop", partition_cols=partitions)
    assert entries(load(tmp_path / "shop")) == entries(load(frame))


def test_a_partition_is_part_of_a_files_content_and_loses_a_tie(tmp_path):
    for day in ("2024-01-15", "2024-01-16"):
        write(tmp_path, "customer,order_time,item\na,2024-01-15 10:00,x\n", f"date={day}/part.csv")
    assert len({file.content_hash() for file in find_inputs([tmp_path]).files}) == 2
    assert entries(load(tmp_path, where="date = '2024-01-16'")) == [("a", "2024-01-15 10:00:00", "x")]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("2024-*", ["2024-01.csv", "2024-02/a.csv"]),
        ("[2024]/", ["[2024]/b.csv"]),
        ("", ["2/c.csv", "2024-01.csv", "2024-02/a.csv", "[2024]/b.csv"]),
        ("**/*.csv", ["2/c.csv", "2024-01.csv", "2024-02/a.csv", "[2024]/b.csv"]),
        ("*", ["2/c.csv", "2024-01.csv", "2024-02/a.csv", "[2024]/b.csv"]),
        ("reports/shop/run/*.csv", ["reports/shop/run/patterns.csv"]),
    ],
)
def test_a_url_gives_the_same_files_as_a_disk(tmp_path, pattern, expected):
    names = ["2024-01.csv", "2024-02/a.csv", "2024-02/_tmp/a.csv", "[2024]/b.csv", "2/c.csv", ".old/d.csv"]
    names += [f"reports/shop/run/{name}" for name in ("manifest.json", "index.html", "patterns.csv")]
    names += ["reports/shop/latest.txt", "reports/shop/latest.html", "data/store/ingest/rows.csv"]
    memory = fsspec.filesystem("memory")
    memory.pipe({f"/x/{name}": write(tmp_path, "1", name).read_bytes() for name in names})
    try:
        for root in (f"{tmp_path}/", "memory://x/"):
            assert [
                file.location.removeprefix(root) for file in find_inputs([root + pattern]).files
            ] == expected
    finally:
        memory.rm("/x", recursive=True)


@pytest.mark.parametrize("times", [(1, 2), ("2024-01-15", "2024-01-16")])
@pytest.mark.parametrize("customer", ["a", 7])
def test_python_rows_are_read_as_rows(customer, times):
    rows = [[customer, times[0], ["x", "y"]], [customer, times[1], ["z"]]]
    expected = [(str(customer), time, item) for time, item in zip([times[0], *times], "xyz", strict=True)]
    assert entries(load(rows)) == entries(load([["customer", "date", "items"], *rows])) == expected


def test_python_rows_in_another_order_need_their_names():
    rows = [("a", "x", "2024-01-15", 2.5), ("a", "y", "2024-01-16", 1.0)]
    with pytest.raises(InputError, match=r"columns=\['customer', 'item', 'time'\]"):
        load(rows)
    assert pair_counts(load(rows, columns=["customer", "item", "time"])) == {"x > y": 1}


@pytest.mark.parametrize(
    "customers",
    [
        [[1, 2, 3], [1, 3, 2]],
        [["a", "b", "c"]] * 2,
        [[["a"], [1], ["b"]]] * 2,
        [["a", 1, "b"], [2, "a", "b"]],
    ],
)
def test_equally_long_sequences_are_not_rows(customers):
    assert (load(customers).customers, load(customers).baskets) == (2, 6)


def test_several_items_in_a_cell_are_a_question():
    name = "list_cell.csv"
    split, whole = proposals(CASES / name)
    check_case(name, load(CASES / name, **split))
    assert "kettle, mug" in load(CASES / name, **whole).items.ids.to_pylist()


@pytest.mark.parametrize("between", ["; ", "|", "\n", " + ", " "])
def test_the_question_names_what_stands_between(tmp_path, between):
    path = write(tmp_path, HEADER + 'a,1,"11 12"\na,2,13\nb,1,11\nb,2,"12 13"\n'.replace(" ", between))
    assert load(path, **proposals(path)[0]).items.ids.to_pylist() == ["11", "12", "13"]


@pytest.mark.parametrize(
    "names",
    [
        ["pot, large", "pot, small", "pot", "pan, large"],
        ["Home|Kitchen|Pots", "Home|Garden", "Home"],
        ["{3F2504E0-4F89-11D3-9A0C-0305E82C3301}"],
        ['{"sku": 1, "size": 2}'],
        ["[SALE] mug", "[NEW] pot [large]"],
    ],
)
def test_names_stay_names(names):
    assert load({"customer": "a", "time": 1, "item": names}).items.ids.to_pylist() == sorted(names)


@pytest.mark.parametrize(
    "cell",
    [
        '["a, b", "o\'c"]',
        "['a, b', \"o'c\"]",
        "['a, b' \"o'c\"]",
        '{"a, b",o\'c}',
        '["a\\u002c b","o\'c",null]',
    ],
)
def test_a_list_in_brackets_is_split_unasked(cell):
    found = load({"customer": "a", "time": [1, 2], "item": [cell, "[]"]})
    assert entries(found) == [("a", 1, "a, b"), ("a", 1, "o'c")]


@pytest.mark.parametrize("by_columns", [False, True])
def test_the_items_of_a_row_share_its_value(tmp_path, monkeypatch, by_columns):
    if not by_columns:
        monkeypatch.setattr(json_records, "regular_batch", lambda *_: None)
    order = {"customer": "a", "time": 1, "total": 10}
    lines = [{"sku": "x", "price": 5}, {"sku": "y", "price": 5}]
    nested = write(tmp_path, json.dumps({"orders": [order | {"line_items": lines}]}), "nested.json")
    for source, options in (
        ([order | {"items": "x;y"}], {"value": "total", "split": ";"}),
        ([order | {"items": ["x", "y"]}], {"value": "total"}),
        ([order | {"Item 1": "x", "Item 2": "y", "Item 3": None}], {"value": "total"}),
        (write(tmp_path, json.dumps(order | {"items": ["x", "y"]})), {"value": "total"}),
        (nested, {"value": "orders.total"}),
        (nested, {"value": "orders.line_items.price"}),
    ):
        assert entries(load(source, **options)) == [("a", 1, "x", 5), ("a", 1, "y", 5)]


def test_a_broken_view_and_a_text_index_do_not_hide_the_table(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as database, database:
        database.executescript("""
            CREATE TABLE sales (customer, time, item); INSERT INTO sales VALUES ('a', 1, 'x');
            CREATE TABLE gone (a); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone;
            CREATE VIRTUAL TABLE search USING fts5(customer, time, item); INSERT INTO search VALUES ('b', 2, 'y');
        """)
    assert entries(load(path)) == [("a", 1, "x")]
    assert entries(load(path, table="search")) == [("b", 2, "y")]
    query = "SELECT customer, time, value AS item FROM sales, json_each('[5, 6]')"
    assert entries(load(path, query=query)) == [("a", 1, "5"), ("a", 1, "6")]
    before = path.read_bytes()
    for query in (
        "UPDATE sqlite_master SET name = 'x'",
        f"VACUUM INTO '{tmp_path}/copy'",
        "ATTACH 'new' AS new",
    ):
        with pytest.raises(InputError):
            load(path, query=query)
    assert (path.read_bytes(), [*tmp_path.iterdir()]) == (before, [path])


@pytest.mark.parametrize("timezone", ["UTC", "America/Vancouver", "Asia/Tokyo"])
def test_the_first_and_last_day_of_the_calendar_are_placeholders(tmp_path, timezone):
    text = HEADER + "a,0001-01-01 00:00,x\na,9999-12-31 23:59:59,x\na,2024-01-15 10:00,y\n"
    assert load(write(tmp_path, text), timezone=timezone).ledger.set_aside == {"placeholder date": 2}


def test_only_some_cells_may_have_brackets_but_none_may_list_objects():
    rows = {"customer": "a", "time": [1, 2]}
    assert len(entries(load(rows | {"item": ["x", '["y", "z"]']}))) == 3
    with pytest.raises(InputError, match="lists of JSON objects"):
        load(rows | {"item": ["x", '[{"sku": "y"}]']})

"""Tables that don't have one item a row, and text that is no table."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from seqmine import InputError
from tests.ingest.helpers import CASES, HEADER, check_case, entries, load, pair_counts, proposals, read, write

TEXTS = [
    "baskets_cspade.txt",
    "double_colon.dat",
    "item_columns.csv",
    "list_cell_braces.csv",
    "log.xes",
    "sequence_per_row.csv",
    "spaces_header.txt",
    "spaces_no_header.txt",
    "spmf_plain.txt",
    "spmf_times.spmf",
    "spmf_utility.spmf",
    "spmf_utility_bare.spmf",
    "wide_states.csv",
]
HEADERLESS = ("double_colon.dat", "spaces_no_header.txt")


def zipped(text):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("export.txt", text)
    return packed.getvalue()


SAVINGS = {
    "as it is": str.encode,
    "on Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig").rstrip(),
    "UTF-16": lambda text: text.replace("UTF-8", "UTF-16").encode("utf-16"),
    "gzip": lambda text: gzip.compress(text.replace("\n", " \n\n").encode()),
    "zip": zipped,
}


@pytest.mark.parametrize(
    ("name", "saving"),
    [
        (name, [*SAVINGS][way])
        for number, name in enumerate(TEXTS)
        for way in (0, 1 + number % 4, 1 + (number + 2) % 4)
    ],
)
def test_each_layout_needs_no_more_than_its_refusal_proposes(tmp_path, name, saving):
    (path := tmp_path / "export").write_bytes(SAVINGS[saving]((CASES / name).read_text()))
    check_case(name, load(path, **(proposals(path)[0] if name in HEADERLESS else {})))


def test_sequences_as_spark_and_python_hold_them(tmp_path):
    name = "spark_sequences.parquet"
    frame = pd.read_parquet(CASES / name)
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    frame.map(
        lambda cell: json.dumps(cell, default=np.ndarray.tolist) if isinstance(cell, np.ndarray) else cell
    ).to_csv(tmp_path / "a.csv", index=False)
    for source in (CASES / name, frame, *tmp_path.iterdir()):
        check_case(name, load(source))


def test_public_layouts(public_data):
    log = load(public_data / "helpdesk.xes.gz")
    assert (log.customers, log.ledger.accepted) == (4_580, 21_348)
    sessions = load(public_data / "shopper_sessions.csv")
    assert (sessions.customers, sessions.ledger.columns["time"]) == (2_000, "position")
    with gzip.open(public_data / "sign_utility.spmf.gz", "rt") as file:
        total = sum(int(line.rpartition(":")[2]) for line in file)
    sign = load(public_data / "sign_utility.spmf.gz")
    assert (sign.customers, next(sign.shards()).values.sum()) == (730, total)


def test_spmf_times_and_utilities(tmp_path):
    path = write(tmp_path, "<20> 2[1.5] 10[2] -1 <3> 1[-4] -1 <20> 2[1] -1 -2 SUtility:0.5\n", "a.spmf")
    expected = [("1", 3, "1", -4), ("1", 20, "10", 2), ("1", 20, "2", 2.5)]
    assert (entries(load(path)), load(path).ledger.accepted) == (expected, 4)
    assert entries(load(path, since=4)) == expected[1:]
    with pytest.raises(InputError, match="'2' has no utility"):
        read(tmp_path, "1[3] -1 2 -1 -2\n")


def test_rows_that_are_only_counted_are_other_customers_in_another_file(tmp_path):
    for name in ("a.csv", "b.csv"):
        write(tmp_path, 'sequence\n"[1, 2]"\n', name)
    assert {row[0] for row in entries(load(tmp_path))} == {"a.csv:1", "b.csv:1"}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,path\nu,a > b > c\n", {}),
        ("id,journey,date\nu,a->b->c,2024-01-15\n", {"split": "->"}),
        ("id,sequence\nu,a-b-c\n", {"split": "-"}),
        ("id;events\nu;['a', 'b', 'c']\n", {}),
        ('session_id,event_sequence,date\nu,"[a,b,c]",2024-01-15\n', {}),
        ('id,items\nu,"{a,b,c}"\n', {"item": "items"}),
        ('id,sequence\nu,"<{a},{b},{c}>"\n', {}),
        ('id,sequence,times\nu,"[c,a,b]","[3,1,2]"\n', {"time": "times"}),
        ('id,sequence,time\nu,"[a,b,c]","[50,9,20]"\n', {}),
        ('id,sequence\nu,"[a,b,c]"\nv,[]\nTotal,3\n', {}),
        ("id,step_1,step_2,step_3,step_4\nu,a,b,c,\n", {}),
        ("id,week 3,week 1,week 2\nu,c,a,b\n", {}),
        ("id,Feb,Jan,Mar\nu,b,a,c\n", {}),
        ("id,Jan 24,Jan 31,Feb 07\nu,a,b,c\n", {}),
    ],
)
def test_ways_to_write_one_customer_a_row(tmp_path, text, options):
    assert read(tmp_path, text, **options) == [("u", 1, "a"), ("u", 2, "b"), ("u", 3, "c")]


@pytest.mark.parametrize(
    "periods",
    [
        "Feb.24,Dec.23,Jan.24",
        "2024-02,2023-12,2024-01",
        "2024Q1,Q3 2023,2023-Q4",
        "2024,2022,2023",
        "15/02/2024,15/12/2023,15/01/2024",
    ],
)
def test_periods_are_in_the_order_of_the_calendar(tmp_path, periods):
    assert [row[2] for row in read(tmp_path, f"id,{periods}\nu,c,a,b\nv,NA,,NA\n")] == ["a", "b", "c"]


def test_numbered_columns_go_together(tmp_path):
    text = "customer,date,Item 1,Qty 1,Price 1,Item 2,Qty 2,Price 2\n"
    text += "a,2024-01-15,x,2,1.5,y,1,4\na,2024-01-16,x,1,1.5,,,\n"
    expected = [("a", "2024-01-15", "x", 3), ("a", "2024-01-15", "y", 4), ("a", "2024-01-16", "x", 1.5)]
    assert read(tmp_path, text, price="Price") == expected


def test_spaces_after_commas_are_no_separator(tmp_path):
    assert len(read(tmp_path, "customer, date, Item 1, Item 2\na, 2024-01-15, x, y\n")) == 2


def test_a_title_above_spmf_text_is_named(tmp_path):
    with pytest.raises(InputError, match="line 1, is not an SPMF sequence"):
        read(tmp_path, "My data\n1 -1 2 -1 -2\n")


@pytest.mark.parametrize("names", ["Item,Item.1", "product,product2"])
def test_the_first_item_column_may_have_no_number(tmp_path, names):
    assert read(tmp_path, f"customer,time,{names}\na,1,x,y\n") == [("a", 1, "x"), ("a", 1, "y")]


def test_other_numbers_in_names_make_no_item_columns(tmp_path):
    with pytest.raises(InputError, match="no column is plainly the item"):
        read(tmp_path, "customer,time,ean8,ean13\na,1,x,y\n")


def test_numbered_columns_beside_an_item_are_left_alone(tmp_path):
    assert read(tmp_path, "customer,time,sku,category1,category2,2023,2024\na,1,x,p,q,5,6\n") == [
        ("a", 1, "x")
    ]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("c1,2024-01-15,x\nc1,2024-01-16,y\n", {"x > y": 1}),
        ("7\t11\t3.5\t881250949\n7\t12\t4.0\t881250950\n", {"11 > 12": 1}),
        ("7 1 11\n7 2 12\n", {"11 > 12": 1}),
        ("[1, 2]\n[1, 2]\n", {"1 > 2": 2}),
        ('[["a"], ["b"]]\n', {"a > b": 1}),
        ("1 2\n1 2 2 2 2\n1\n", {"1 > 2": 2, "2 > 2": 1}),
        ("a;b\na;b;b\na;b;b;b\n" * 2, {"a > b": 6, "b > b": 4}),
        ("a b\na b\n", {"a > b": 2}),
        ('bought,kind\n"[1,2]",x\n', {"1 > 2": 1}),
        ('user_id,sequence\nu,"[1,2]"\nu,"[1,2]"\n', {"1 > 2": 2}),
        ('id,items\nu,"[1,2]"\n', {"1 > 2": 1}),
    ],
)
def test_following_a_refusal_reads_the_file(tmp_path, text, pairs):
    path = write(tmp_path, text)
    assert pair_counts(load(path, **proposals(path)[-1])) == pairs


def test_given_names_apply_to_a_sheet_a_frame_and_text_with_a_title(tmp_path):
    frame = pd.DataFrame([["x", "a", 1, "note"], ["y", "a", 2, "note"]])
    frame.to_excel(tmp_path / "a.xlsx", header=False, index=False)
    write(tmp_path, "Sales\n\n" + frame.to_csv(header=False, index=False, sep=";"))
    for source in (frame, *tmp_path.iterdir()):
        assert entries(load(source, columns="item,customer,time")) == [("a", 1, "x"), ("a", 2, "y")]
        with pytest.raises(InputError, match="names 5 columns, and it has 4"):
            load(source, columns=["item", "customer", "time", "note", "more"])


@pytest.mark.parametrize("separator", ["::", "~", "^", "\x01", "¦", "  ", "<>"])
def test_any_separator(tmp_path, separator):
    text = (HEADER + 'a,2024-01-15,x\na,2024-01-16,"y,z"\n').replace(",", separator)
    expected = [("a", "2024-01-15", "x"), ("a", "2024-01-16", f"y{separator}z")]
    assert read(tmp_path, text) == read(tmp_path, text, separator=separator) == expected


@pytest.mark.parametrize("text", ["sequenceID eventID SIZE items\n{}", "# From arules\n{}", "{}"])
@pytest.mark.parametrize("separator", [" ", "\t", ",", ";"])
def test_cspade_lines_as_they_are_saved(tmp_path, text, separator):
    text = text.format((CASES / "baskets_cspade.txt").read_text()).replace(" ", separator)
    check_case("baskets_cspade.txt", load(write(tmp_path, text)))


def test_a_table_whose_third_column_counts_the_words_is_not_cspade(tmp_path):
    text = 'customer,day,qty,item\na,1,1,pot\na,2,2,"pan, large"\n'
    assert read(tmp_path, text) == [("a", 1, "pot"), ("a", 2, "pan, large")]


def test_a_cspade_line_with_the_wrong_count_is_named(tmp_path):
    with pytest.raises(InputError, match="line 9: its third field"):
        read(tmp_path, (CASES / "baskets_cspade.txt").read_text() + "5 1 3 tea\n")


def test_an_event_log_without_times_keeps_its_order(tmp_path):
    inner = '<list key="l"><string key="concept:name" value="inner"/></list>'
    events = "".join(f'<event><string key="concept:name" value="{name}"/>{inner}</event>' for name in "ba")
    trace = f'<trace>{events}<string key="concept:name" value="A &amp; B"/><int key="age" value="7"/></trace>'
    text = f'<log><global scope="event"><string key="concept:name" value="?"/></global>{trace}</log>'
    assert read(tmp_path, text, where='"case:age" > 5') == [("A & B", 1, "b"), ("A & B", 2, "a")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<log ", '<!DOCTYPE log [<!ENTITY e "tea">]><log ', "DOCTYPE"),
        ("<log ", '<!DOCTYPE log SYSTEM "other.dtd"><log ', "DOCTYPE"),
        ('"tea"', '"&e;"', "undefined entity"),
        ("</log>", "", "cut short"),
    ],
)
def test_entities_outside_references_and_half_a_log_are_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, (CASES / "log.xes").read_text().replace(old, new))


def test_an_arrow_stream(tmp_path):
    table = pa.table({"customer": ["a"], "time": [1], "item": ["x"]})
    with (tmp_path / "a.arrow").open("wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)
    assert entries(load(tmp_path)) == [("a", 1, "x")]


@pytest.mark.parametrize("rows_before", [0, 30_000])
def test_a_line_just_over_the_limit(tmp_path, rows_before):
    with pytest.raises(InputError, match="over 16,000,000 characters"):
        read(tmp_path, HEADER + "a,1,x\n" * rows_before + "a,1," + "x" * 16_000_010 + "\n")


@pytest.mark.parametrize(
    "name", ["item_columns.csv", "sequence_per_row.csv", "wide_states.csv", "log.xes", "baskets_cspade.txt"]
)
def test_what_init_writes_reads_the_same(cli, name):
    assert cli("init", CASES / name, "--min-count", 1).status == 0
    by_file = cli("mine")
    assert (by_file.status, by_file.out) == (0, cli("mine", CASES / name, "--min-count", 1).out)
    columns = load(CASES / name).ledger.columns
    check_case(name, load(CASES / name, **{role: columns[role] for role in ("customer", "time", "item")}))

"""Columns and values that could pass for something else."""

import json
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter

from seqmine import InputError
from seqmine.errors import BudgetError
from seqmine.ingest.formats import json_blocks, json_records
from tests.ingest.helpers import HEADER, entries, load, read, write


def workbook(folder, *sheets):
    path = folder / "export.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    ("names", "cells", "time"),
    [
        ("week,units", "1,5", "week"),
        ("step,dwell_time", "1,50", "step"),
        ("order_number,birth_date", "1,1980-01-15", "order_number"),
        ("date,time_on_page", "2024-01-15,00:01:30", "date"),
        ("click_ts,points", "2024-01-15,5", "click_ts"),
    ],
)
def test_a_name_that_only_resembles_a_time_is_passed_over(tmp_path, names, cells, time):
    assert load(write(tmp_path, f"customer,item,{names}\na,x,{cells}\n")).ledger.columns["time"] == time


def test_a_small_number_called_a_time_does_not_outrank_the_day(tmp_path):
    frame = pd.DataFrame({"household_key": [1], "DAY": [2], "TRANS_TIME": [1631], "PRODUCT_ID": [3]})
    frame.to_parquet(tmp_path / "export.parquet")
    for source in (frame, tmp_path / "export.parquet", write(tmp_path, frame.to_csv(index=False))):
        with pytest.raises(InputError, match="could be 'DAY' or 'TRANS_TIME'"):
            load(source)


def test_a_stock_level_does_not_outrank_the_product(tmp_path):
    with pytest.raises(InputError, match="could be 'Product name' or 'Stock'"):
        read(tmp_path, "customer,time,Product name,Stock\na,1,x,5\n")


@pytest.mark.parametrize("names", ["Quantity,Units", "Qty purchased,Unit"])
def test_returns_are_found_under_other_names(tmp_path, names):
    assert read(tmp_path, f"customer,time,item,{names}\na,1,x,1,kg\na,2,y,-1,kg\n") == [("a", 1, "x")]


@pytest.mark.parametrize(
    ("name", "written", "message"),
    [
        ("order_number", ["INV-1001", "INV-1002"], "not a time"),
        ("month", ["JAN-24", "FEB-24"], "not a time"),
        ("date", ["15.01", "02.02"], "not a time"),
        ("date", ["15012024", "01022024"], "15012024 looks like a date"),
        ("date", ["150124", "010224"], "150124 looks like a date"),
        ("date", ["24/1/15", "24/2/28"], "year first or last"),
    ],
)
def test_codes_and_dates_are_not_taken_for_plain_numbers(tmp_path, name, written, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, f"customer,{name},item\n" + "".join(f"a,{time},x\n" for time in written))


@pytest.mark.parametrize("months", [("12.2023", "01.2024"), ("DEC 2023", "JAN 2024")])
def test_months_keep_their_order(tmp_path, months):
    text = "customer,month,item\na,{},x\na,{},y\n".format(*months)
    assert read(tmp_path, text) == [("a", "2023-12-01", "x"), ("a", "2024-01-01", "y")]


@pytest.mark.parametrize(
    "cells",
    [
        "20240115,93000",
        "20240115,930",
        "2024-01-15 00:00:00.000,09:30",
        "2024-01-15 00:00:00+00:00,1899-12-30 09:30:00",
        "1/15/2024 12:00:00 AM,9:30 AM",
        "2024-01-15 09:30:00,09:30",
        "15JAN2024:09:30:00,",
    ],
)
def test_ways_to_split_a_date_from_its_time_of_day(tmp_path, cells):
    text = f"customer,date,time,item\na,{cells},x\n"
    assert read(tmp_path, text, time="date+time") == [("a", "2024-01-15 09:30:00", "x")]


def test_a_night_without_rows_asks_nothing(tmp_path):
    header = "customer,time,date,item\n"
    files = [
        write(tmp_path, header, "1.csv"),
        write(tmp_path, header + "a,,2024-01-15,x\na,9:30,2024-01-15,y\n"),
    ]
    assert entries(load(files)) == [("a", "2024-01-15", "x"), ("a", "2024-01-15 09:30:00", "y")]


def test_dates_that_a_spreadsheet_half_swapped_are_refused(tmp_path):
    late = [("a", f"{day}/01/2024", "x") for day in range(13, 20)]
    header = HEADER.strip().split(",")
    with pytest.raises(InputError, match="swapped their day and month"):
        load(workbook(tmp_path, [header, *(("a", date(2024, day, 1), "x") for day in range(2, 13)), *late]))
    whole = [header, *(("a", date(2024, 1, day), "x") for day in range(2, 14)), *late]
    assert load(workbook(tmp_path, whole)).baskets == 18


@pytest.mark.parametrize("decimal", [None, "comma"])
def test_a_true_number_has_no_decimal_mark_to_misread(tmp_path, decimal):
    header, rows = ["customer", "time", "item", "total"], [("a", 1, "x", 1.234), ("a", 2, "x", "2,50")]
    records = "".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows)
    typed = pa.table([["a", "a"], [1, 2], ["x", "x"], [Decimal("1.234"), Decimal("2.5")]], header)
    for source in (
        workbook(tmp_path, [header, *rows]),
        write(tmp_path, records),
        pd.DataFrame(rows, columns=header),
        typed,
    ):
        assert [row[3] for row in entries(load(source, value="total", decimal=decimal))] == [1.234, 2.5]


def test_one_files_decimal_comma_speaks_against_anothers_point(tmp_path):
    files = [
        write(tmp_path, f"customer|time|item|total\na|{time}|x|{total}\n", f"{time}.csv")
        for time, total in enumerate(["1,5", "1,234"])
    ]
    with pytest.raises(InputError, match="Give --decimal comma"):
        load(files, value="total")
    assert [row[3] for row in entries(load(files, value="total", decimal="comma"))] == [1.5, 1.234]


def test_an_orders_total_is_no_item(tmp_path):
    text = "order,customer,time,item\n1,a,5,x\n1,,,y\n1,,,Total\n"
    assert read(tmp_path, text, basket="order") == [("a", 5, "x"), ("a", 5, "y")]


def test_a_stand_in_for_unknown_customers_gets_a_note(tmp_path):
    sequences = load(write(tmp_path, HEADER + "\\N,1,x\n\\N,2,y\nann,1,x\n"))
    assert sequences.customers == 2
    assert "counts as one customer, with 2 of the rows" in sequences.ledger.notes[0]


def test_days_in_utc_get_a_note_where_times_have_offsets(tmp_path):
    path = write(tmp_path, HEADER + "a,2024-01-15T18:00-08:00,x\n")
    assert "give --timezone" in load(path, bucket="day").ledger.notes[0]
    assert not load(path, bucket="day", timezone="America/Los_Angeles").ledger.notes


def test_a_query_is_never_passed_over(tmp_path):
    path = write(tmp_path, HEADER + "a,1,x\n")
    for source in (path, pd.read_csv(path)):
        with pytest.raises(InputError, match="--query applies only"):
            load(source, query="SELECT * FROM sales WHERE shop = 1")


def test_all_sheets_that_fit(tmp_path):
    header = HEADER.strip().split(",")
    path = workbook(tmp_path, [header, ("a", 1, "x")], [["Notes"]], [header, ("a", 2, "y")])
    assert entries(load(path, sheet="all")) == [("a", 1, "x"), ("a", 2, "y")]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_orders_with_their_lines_inside(tmp_path, indent):
    lines = [{"sku": "x", "quantity": 1}, {"sku": "y", "quantity": -1}, {"sku": "z"}]
    order = {
        "created_at": "2024-01-15",
        "customer": {"id": 7},
        "line_items": lines,
        "taxes": [{"rate": 1}] * 2,
    }
    sequences = load(
        write(tmp_path, json.dumps({"orders": [order, order | {"line_items": []}]}, indent=indent))
    )
    assert entries(sequences) == [("7", "2024-01-15", "x"), ("7", "2024-01-15", "z")]
    assert sequences.ledger.set_aside == {"no item": 1, "return": 1}


def test_rows_are_not_taken_for_customers():
    frame = pd.DataFrame({"customer": ["a", "a"], "time": [1, 2], "item": ["x", "y"]})
    for rows in (frame.itertuples(), frame.to_records()):
        assert entries(load(rows)) == [("a", 1, "x"), ("a", 2, "y")]
    assert entries(load([("a", date(2024, 1, 15), "x")])) == [("a", "2024-01-15", "x")]


def test_an_unnamed_index_of_dates_is_the_time():
    frame = pd.DataFrame({"customer": ["a"], "item": ["x"]}, index=[datetime(2024, 1, 15)])
    assert entries(load(frame)) == [("a", "2024-01-15", "x")]


def test_typed_values_keep_their_digits():
    short = np.array([0.1, 0.2], np.float32)
    table = pa.table({"customer": [Decimal(10**32), Decimal(10**32 + 1)], "time": short, "item": short})
    assert entries(load(table)) == [(str(10**32), 0.1, "0.1"), (str(10**32 + 1), 0.2, "0.2")]
    with pytest.raises(InputError, match="too long to be exact"):
        load(table.set_column(0, "customer", [np.array([2**24, 2**24 + 1], np.float32)]))


def test_python_objects_as_ids():
    frame = pd.DataFrame({"customer": [b"a", b"a", b"a"], "time": [1, 2, 3], "item": [1, "1", "01"]})
    assert entries(load(frame)) == [("a", 1, "1"), ("a", 2, "1"), ("a", 3, "01")]
    assert entries(load([[[pd.NA, 1]]])) == [("1", 1, "1")]


def test_text_as_polars_exports_it():
    view = pa.string_view()
    days = pa.DictionaryArray.from_arrays([0, 0], pa.array(["2024-01-15"], view))
    table = pa.table(
        {"customer": pa.array("ab", view), "time": days, "item": pa.array([["x"], []], pa.large_list(view))}
    )
    sequences = load(table)
    assert (entries(sequences), sequences.ledger.set_aside) == ([("a", "2024-01-15", "x")], {"no item": 1})


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("item", ["É", "ÄÖÜ", "™®", "€"])
def test_accents_that_look_like_noise(tmp_path, encoding, item):
    path = write(tmp_path, f"{item}\n{HEADER}" + f"17850,1,{item}\n" * 300, encoding=encoding)
    assert load(path).items.ids.to_pylist() == [item]


@pytest.mark.parametrize("characters", [1, 150, 10_000])
def test_json_lines_give_the_same_in_blocks_of_any_size(tmp_path, monkeypatch, characters):
    monkeypatch.setattr(json_blocks, "_BLOCK_CHARACTERS", characters)
    monkeypatch.setattr(json_records, "_SAMPLE_RECORDS", 1)
    items = ["7", '"007"', "2.10", "7.0", "12345678901234567890123", "true", '"2024-01-15"', '" x"', "null"]
    lines = [
        f'{{"customer": 1, "time": {time}, "item": {item}, "total": 1.5}}' for time, item in enumerate(items)
    ]
    lines += ["", '{"Customer": "a", "time": 0.5, "item": "x", "total": "2,5"}']
    sequences = load(write(tmp_path, "\n".join(lines)), value="total")
    names = ["7", "007", "2.10", "7", "12345678901234567890123", "True", "2024-01-15", "x"]
    assert entries(sequences) == [
        *(("1", time, name, 1.5) for time, name in enumerate(names)),
        ("a", 0.5, "x", 2.5),
    ]
    assert sequences.ledger.set_aside == {"no item": 1}
    with pytest.raises(InputError, match="line 12: not a JSON object"):
        read(tmp_path, "\n".join([*lines, "null"]))


def test_standard_input(tmp_path):
    command = [sys.executable, "-m", "seqmine", "mine", "-", "--json", "--min-count", "1"]
    done = subprocess.run(
        command, input=HEADER + "a,1,x\nb,2,y\n", cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert json.loads(done.stdout)["customers"] == 2


def test_opendocument(tmp_path):
    def cell(kind, value):
        return f'<table:table-cell office:value-type="{kind}" {value}/>'

    header = "".join(cell("string", f'office:string-value="{name}"') for name in ("customer", "time", "item"))
    row = cell("float", 'office:value="17850"') + cell("date", 'office:date-value="2024-01-15T09:30:00"')
    row += cell("string", 'office:string-value="007"')
    rows = "".join(f"<table:table-row>{cells}</table:table-row>" for cells in (header, row))
    with zipfile.ZipFile(tmp_path / "export.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="Sales">{rows}</table:table>')
    assert entries(load(tmp_path / "export.ods")) == [("17850", "2024-01-15 09:30:00", "007")]


@pytest.mark.parametrize("as_array", [False, True])
def test_a_json_key_that_first_comes_late_is_a_column(tmp_path, as_array):
    lines = [f'{{"customer": "c{n}", "time": 1, "item": "a"}}' for n in range(10_500)]
    lines.append('{"customer": "c1", "time": 2, "item": "b", "quantity": -1}')
    (tmp_path / "a.json").write_text(f"[{','.join(lines)}]" if as_array else "\n".join(lines))
    ledger = load(tmp_path / "a.json").ledger
    assert (ledger.accepted, dict(ledger.set_aside)) == (10_500, {"return": 1})


def test_exports_overlap_though_only_one_has_quantities(tmp_path):
    (tmp_path / "a.csv").write_text("customer,date,item,value\nk,2024-01-02,tea,5\n")
    (tmp_path / "b.csv").write_text(
        "customer,date,item,value,qty\nk,2024-01-02,tea,5,2\nk,2024-01-03,tea,-5,-2\n"
    )
    sequences = load(tmp_path, value="value")
    assert next(sequences.shards()).refunds.tolist() == [5]
    assert dict(sequences.ledger.set_aside) == {"return": 1, "repeated in another file": 1}


@pytest.mark.parametrize(
    ("cell", "options", "error"),
    [
        ("XFD1048576", {}, InputError),
        ("CA1048576", {}, InputError),
        ("H1000000", {"memory_limit": "10MB"}, BudgetError),
    ],
)
def test_a_far_cell_takes_no_memory(tmp_path, cell, options, error):
    with xlsxwriter.Workbook(path := tmp_path / "export.xlsx") as book:
        for name in ("Clean", "Sales"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["customer", "time", "item"])
            sheet.write_row(1, 0, ["ann", 1, "tea"])
        sheet.write(cell, "x")
    with pytest.raises(error, match=r"sheet 'Sales' .* a cell far from its table"):
        load(path, **options)
    assert load(path, sheet="Clean").baskets == 1

"""Formats, frames, lists, and finding files."""

import bz2
import gzip
import json
import lzma
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import fsspec
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest

from seqmine import InputError
from seqmine.execution.resources import ONE_THREAD
from seqmine.ingest import limits, read_table
from seqmine.ingest.sources.files import FileChangedError, find_file, find_inputs
from seqmine.ingest.stages import ingest_file
from seqmine.settings import Settings
from tests.ingest.helpers import HEADER, entries, load, write

TEXT = HEADER + "007,2024-01-15,85123A\nNA,2024-01-16,71053\n"
CLEAN = [("007", "2024-01-15", "85123A"), ("NA", "2024-01-16", "71053")]
FRAME = pd.DataFrame(CLEAN, columns=["customer", "time", "item"])


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


def database(path, connect):
    with closing(connect(path)) as file:
        file.execute("CREATE TABLE staff (name TEXT)")
        file.execute('CREATE TABLE "the sales" (customer TEXT, time DATE, item TEXT)')
        file.executemany('INSERT INTO "the sales" VALUES (?, ?, ?)', CLEAN)
        file.commit()


def archive(path, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in members.items():
            file.writestr(name, text)


WRITERS = {
    "gzip": lambda path: path.write_bytes(gzip.compress(TEXT.encode())),
    "bzip2": lambda path: path.write_bytes(bz2.compress(TEXT.encode())),
    "xz": lambda path: path.write_bytes(lzma.compress(TEXT.encode())),
    "zstd": lambda path: path.write_bytes(pa.compress(TEXT.encode(), "zstd", asbytes=True)),
    "zip": lambda path: archive(
        path, **{"a/1.csv": TEXT, "2.csv": TEXT, "README.txt": "Hi", "__MACOSX/._1.csv": "?"}
    ),
    "parquet": FRAME.to_parquet,
    "arrow": FRAME.to_feather,
    "json lines": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "json array": lambda path: FRAME.to_json(path, orient="records", indent=2),
    "sqlite": lambda path: database(path, sqlite3.connect),
    "duckdb": lambda path: database(path, duckdb.connect),
    "xlsx": lambda path: workbook(
        path,
        Notes=[["Made for Ann"]],
        Sales=[
            ["Sales"],
            [],
            [*FRAME],
            ["007", date(2024, 1, 15), "85123A"],
            ["NA", datetime(2024, 1, 16), 71053],
        ],
    ),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_formats_are_told_by_their_content(tmp_path, kind):
    WRITERS[kind](tmp_path / "export")
    assert entries(load(tmp_path / "export")) == CLEAN


@pytest.mark.parametrize(
    "kind", ["gzip", "zip", "parquet", "arrow", "xlsx", "json array", "sqlite", "duckdb"]
)
def test_half_a_file_is_refused(tmp_path, kind):
    WRITERS[kind](path := tmp_path / "export")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 3 if kind != "duckdb" else 10_000])
    with pytest.raises(InputError, match=r"^export: "):
        load(path)


@pytest.mark.parametrize("kind", ["gzip", "zip"])
def test_an_archive_may_not_swell_without_limit(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "UNPACKED_FLOOR", 1000)
    text, path = HEADER + "a,1,x\n" * 200_000, tmp_path / "export"
    path.write_bytes(gzip.compress(text.encode())) if kind == "gzip" else archive(path, rows=text)
    with pytest.raises(InputError, match="200 times its size"):
        load(path)


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_a_query_only_reads(tmp_path, kind):
    WRITERS[kind](path := tmp_path / "export")
    before = path.read_bytes()
    assert entries(load(path, query="SELECT * FROM \"the sales\" WHERE customer = 'NA'")) == CLEAN[1:]
    for options in (
        {"query": 'DELETE FROM "the sales"'},
        {"query": "SELEKT"},
        {"table": "x; DROP TABLE staff"},
    ):
        with pytest.raises(InputError):
            load(path, **options)
    assert path.read_bytes() == before


def test_two_sheets_of_data_are_a_question(tmp_path):
    workbook(path := tmp_path / "a.xlsx", May=[[*FRAME], CLEAN[0]], June=[[*FRAME], CLEAN[1]])
    with pytest.raises(InputError, match="'May' or 'June'"):
        load(path)
    assert entries(load(path, sheet="june")) == CLEAN[1:]


def test_merged_cells_fill_their_rows(tmp_path):
    rows = [[None, *FRAME], [None, "a", 1, "x"], [None, None, 2, "y"], [None, None, 3, "z"]]
    book = workbook(path := tmp_path / "a.xlsx", Sales=rows)
    book["Sales"].merge_cells("B2:B3")
    book.save(path)
    assert entries(load(path)) == [("a", 1, "x"), ("a", 2, "y")]


def test_json_may_nest_mix_types_and_list_items(tmp_path):
    records = [
        {"customer": {"id": 7}, "time": 1, "item": ["b", 1.5]},
        {"time": 2, "item": "a", "customer": {"id": "007"}},
    ]
    path = write(tmp_path, "// export\n" + "\n\n".join(map(json.dumps, records)))
    assert entries(load(path)) == [("007", 2, "a"), ("7", 1, "1.5"), ("7", 1, "b")]


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index("customer"),
        FRAME.astype("category"),
        FRAME.assign(item=["85123A", 71053.0], time=[date(2024, 1, 15), datetime(2024, 1, 16)]),
        FRAME.assign(time=pd.to_datetime(FRAME.time).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        FRAME.assign(time=pd.PeriodIndex(FRAME.time, freq="D"), item=[["85123A"], {71053}], unused=object()),
        pa.table(FRAME),
        pa.table(FRAME).to_reader(1),
        FRAME.to_dict("list"),
        FRAME.to_dict("records"),
    ],
    ids=range(10),
)
def test_frames(frame):
    assert entries(load(frame)) == CLEAN


def test_typed_ids_are_written_as_people_would():
    frame = pa.table(
        {"customer": [17850.0, None, float("nan")], "time": [1, 2, 3], "item": [Decimal("1200.00")] * 3}
    )
    sequences = load(frame)
    assert (entries(sequences), sequences.ledger.set_aside) == ([("17850", 1, "1200")], {"no customer": 2})
    with pytest.raises(InputError, match="too long to be exact"):
        load(frame.set_column(0, "customer", pa.array([1e17] * 3)))


def test_ids_are_the_same_as_numbers_and_as_text(tmp_path):
    pd.DataFrame({"item": [10, 9], "time": [1, 1], "customer": [7, 7]}).to_parquet(tmp_path / "a.parquet")
    files = [tmp_path / "a.parquet", write(tmp_path, HEADER + "7,2,9\n007,2,x\n")]
    assert entries(load(files)) == [("007", 2, "x"), ("7", 1, "10"), ("7", 1, "9"), ("7", 2, "9")]


def test_lists():
    sequences = load([[["b", "a", "a "], [], {10, 9.0}], [], ["a", [None]]])
    assert entries(sequences) == [("1", 1, "a"), ("1", 1, "b"), ("1", 3, "10"), ("1", 3, "9"), ("3", 1, "a")]
    assert (sequences.customers, sequences.ledger.set_aside) == (2, {"no item": 1})
    assert entries(load([["a", "b", "c"]], since=2, until=2)) == [("1", 2, "b")]
    with pytest.raises(InputError, match="--bucket does not apply"):
        load([["a"]], bucket="day")
    with pytest.raises(InputError, match="a basket holds a list"):
        load([[[["a"]]]])


def test_spmf_files_keep_their_customers_apart(tmp_path):
    files = [write(tmp_path, "1 -1 2 -1 -2\n", "a.spmf"), write(tmp_path, "2 -1 -2\n", "b.spmf")]
    assert entries(load(files)) == [("a.spmf:1", 1, "1"), ("a.spmf:1", 2, "2"), ("b.spmf:1", 1, "2")]
    catalogue = write(tmp_path, "item,kind\n1,tent\n2,stove\n")
    assert entries(load(files[0], items=catalogue, level="kind")) == [("1", 1, "tent"), ("1", 2, "stove")]
    with pytest.raises(InputError, match="Mine them apart"):
        load([*files, catalogue])


def test_a_folder_gives_its_data_files(tmp_path):
    for name in (
        "a/x.csv",
        "b/x.csv",
        "c.CSV",
        ".hidden.csv",
        "~$open.xlsx",
        "d.csv.part",
        "README.txt",
        "data/store/e.csv",
    ):
        write(tmp_path, TEXT, name)
    write(tmp_path, "", "failed.csv")
    files, notes, left_out = find_inputs([tmp_path, tmp_path / "*/x.csv"], without=str(tmp_path / "c.CSV"))
    assert left_out == ("failed.csv",)
    assert ([file.name for file in files], notes) == (
        ["a/x.csv", "b/x.csv"],
        ("failed.csv is empty, and was left out.",),
    )
    with pytest.raises(InputError, match=r"Did you mean 'c\.CSV'"):
        find_inputs([tmp_path / "cc.CSV"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who is writing")
def test_a_file_that_another_program_is_writing_is_not_taken(tmp_path):
    write(tmp_path, TEXT)
    with write(tmp_path, TEXT + "half,2024-01-17,te", "new.csv").open("a") as file:
        writer = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=file)
    with writer:
        sequences = load(tmp_path)
        with pytest.raises(InputError, match="still being written"):
            load(tmp_path / "new.csv")
        writer.communicate(b"nt\n")
    assert entries(sequences) == CLEAN
    assert sequences.ledger.notes == ("new.csv is still being written, and was left out.",)
    assert entries(load(tmp_path / "new.csv"))[-1] == ("half", "2024-01-17", "tent")


def test_a_file_that_changes_after_it_is_hashed_is_not_stored(tmp_path):
    file = find_file(write(tmp_path, TEXT))
    file.content_hash()
    write(tmp_path, TEXT + "more,2024-01-17,x\n")
    with pytest.raises(FileChangedError):
        ingest_file(file, Settings(), ONE_THREAD, tmp_path)


def test_urls():
    memory = fsspec.filesystem("memory")
    memory.pipe({"/shop/2024/a.csv.gz": gzip.compress(TEXT.encode()), "/shop/_SUCCESS": b""})
    try:
        for url in ("memory://shop/2024/a.csv.gz", "memory://shop", "memory://shop/", "memory://shop/*/*.gz"):
            assert entries(load(url)) == CLEAN
        with pytest.raises(InputError, match="no file memory://shop/b"):
            load("memory://shop/b")
    finally:
        memory.rm("/shop", recursive=True)


@pytest.mark.parametrize("url", ["memory://key:se/cret@shop/a.csv", "memory://shop/a.csv?signature=cret"])
def test_credentials_in_a_url_are_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="environment") as refusal:
        load(url)
    assert "cret" not in str(refusal.value)


def test_any_table_as_text(tmp_path):
    path = write(tmp_path, "Days out\n\nsky;warm;enjoy\nsunny ;1.0;yes\n;;\nrain;;no\n")
    assert read_table(path).to_pydict() == {
        "sky": ["sunny", "rain"],
        "warm": ["1", ""],
        "enjoy": ["yes", "no"],
    }
    assert read_table(pd.DataFrame({"a": [0.25, 2], "b": [True, False]})).to_pydict() == {
        "a": ["0.25", "2"],
        "b": ["True", "False"],
    }


def test_reading_imports_no_pandas(tmp_path):
    files = [
        str(write(tmp_path, "Title\n" + HEADER + "a,15/01/2024 10:00,x\n,,\nTotal\n")),
        str(tmp_path / "a.parquet"),
    ]
    FRAME.to_parquet(files[1])
    script = (
        f"from tests.ingest.helpers import *; import sys; load({files}); sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=__file__.rpartition("tests")[0])


@pytest.mark.parametrize("table", ["sales", "seen"])
def test_an_index_does_not_change_the_row_that_an_error_names(tmp_path, table):
    rows = [("c", "never" if row == 7 else "2024-01-20", f"item {100 - row}", "") for row in range(1, 31)]
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database, database:
        database.execute("CREATE TABLE sales (customer, time, item, remark)")
        database.executemany("INSERT INTO sales VALUES (?, ?, ?, ?)", rows)
        database.execute("CREATE VIEW seen AS SELECT * FROM sales NOT INDEXED")
        database.execute("CREATE INDEX by_item ON sales (item, customer, time)")
    with pytest.raises(InputError, match=r"row 7\b"):
        load(tmp_path / "shop.db", table=table)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "gb18030"])
@pytest.mark.parametrize("layout", ["{}\n", "[{}]"])
def test_json_may_begin_with_a_byte_order_mark_in_a_named_encoding(tmp_path, encoding, layout):
    text = "\ufeff" + layout.format(json.dumps({"customer": "c", "time": 1, "item": "é"}))
    assert entries(load(write(tmp_path, text, "export.json", encoding), encoding=encoding)) == [("c", 1, "é")]


def test_the_hour_that_comes_twice_gives_two_baskets():
    times = [datetime(2023, 10, 29, 2, 30, tzinfo=ZoneInfo("Europe/Berlin"), fold=fold) for fold in (0, 1)]
    frame = pd.DataFrame({"customer": "c", "time": pd.Series(times, dtype=object), "item": "a"})
    assert [time for _, time, _ in entries(load(frame))] == ["2023-10-29 00:30:00", "2023-10-29 01:30:00"]


def test_a_duckdb_file_keeps_to_the_threads_and_the_memory_limit(tmp_path):
    path = tmp_path / "shop.duckdb"
    duckdb.connect(path).close()
    query = """
        SELECT current_setting('threads') AS customer, 1 AS time,
            parse_formatted_bytes(current_setting('memory_limit')) AS item
    """
    ((threads, _, memory),) = entries(load(path, query=query, threads=1, memory_limit="3GB"))
    assert (threads, int(memory) < 3e9) == ("1", True)

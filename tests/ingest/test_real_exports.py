import json
import os
import random
import subprocess
import sys
import tomllib

import pandas as pd
import pytest

from seqmine import InputError
from tests.ingest.helpers import HEADER, entries, load, write


@pytest.mark.parametrize(
    ("name", "options", "figures"),
    [
        ("groceries.csv", {}, (38_765, 3_898, 14_963, 167)),
        ("helpdesk.csv", {}, (13_710, 3_804, 13_619, 9)),
        (
            "diginetica_views.csv",
            {"customer": "session_id", "time": "timeframe"},
            (12_391, 2_986, 12_391, 7_139),
        ),
        ("shop_orders.csv", {"basket": "Name"}, (242, 57, 122, 6)),
    ],
)
def test_public_files_as_they_are(public_data, name, options, figures):
    sequences = load(public_data / name, **options)
    assert (
        sequences.ledger.accepted,
        sequences.customers,
        sequences.baskets,
        len(sequences.items),
    ) == figures


@pytest.mark.parametrize(("options", "asked"), [({}, "--customer"), ({"customer": "session_id"}, "--time")])
def test_diginetica_asks(public_data, options, asked):
    with pytest.raises(InputError, match=f"Choose with {asked}"):
        load(public_data / "diginetica_views.csv", **options)


def test_online_retail_is_the_same_from_other_formats(public_data, tmp_path):
    whole = load(public_data / "online_retail.parquet")
    assert (whole.ledger.read, whole.ledger.set_aside) == (541_909, {"no customer": 135_080, "return": 8_905})
    rows = pd.read_parquet(public_data / "online_retail.parquet")
    rows = rows[(rows.index % 200 == 0) | rows.Description.str.contains("£")]
    rows.to_excel(tmp_path / "a.xlsx", index=False)
    rows.to_csv(
        tmp_path / "a.csv", sep=";", decimal=",", encoding="cp1252", date_format="%d.%m.%Y %H:%M", index=False
    )
    typed, *saved = (
        load(each, customer="InvoiceNo", label="Description", price="UnitPrice")
        for each in (rows, *tmp_path.iterdir())
    )
    assert any("£" in label for label in typed.items.labels.to_pylist())
    for sequences in saved:
        assert (entries(sequences), sequences.items.labels) == (entries(typed), typed.items.labels)


def test_row_order_locale_and_machine_zone_change_nothing(tmp_path):
    chance = random.Random(0)
    rows = [
        f"{chance.choice('aIıé')},{chance.randint(1, 28)} Mar 2024 23:30 -0100,{chance.choice('xÄz')}\n"
        for _ in range(60)
    ]
    expected = entries(load(write(tmp_path, HEADER + "".join(rows)), bucket="day"))
    chance.shuffle(rows)
    path = write(tmp_path, HEADER + "".join(rows))
    script = f"from tests.ingest.helpers import *; print(ascii(entries(load({str(path)!r}, bucket='day', threads=1))))"
    elsewhere = os.environ | {
        "TZ": "Pacific/Auckland",
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    root = __file__.rpartition("tests")[0]
    assert subprocess.check_output(
        [sys.executable, "-c", script], env=elsewhere, cwd=root, text=True
    ).strip() == ascii(expected)


def test_init_writes_down_what_the_data_settled(cli, tmp_path):
    header = 'CustomerID,Invoice "Date",SKU,Description\n'
    write(tmp_path, header + "".join(f"{n},02/13/2024,1,tent\n{n},02/14/2024,2,stove\n" for n in range(8)))
    (tmp_path / "job").mkdir()
    status, out, _ = cli("init", "export.csv", "--config", "job/seqmine.toml")
    assert status == 0
    for shown in ("customer = CustomerID", "16 read, 16 accepted", "median 2", "--min-support 60%"):
        assert shown in out
    assert tomllib.loads((tmp_path / "job/seqmine.toml").read_text()) == {
        "inputs": ["../export.csv"],
        "customer": "CustomerID",
        "time": 'Invoice "Date"',
        "item": "SKU",
        "date_format": "%m/%d/%Y",
        "label": "Description",
        "min_support": "60%",
    }
    write(tmp_path, header + "7,02/01/2024,1,tent\n7,01/03/2024,2,stove\n")
    assert "stove > tent" in cli("mine", "--config", "job/seqmine.toml").out


def test_init_replaces_a_settings_file_only_when_told(cli, tmp_path):
    write(tmp_path, HEADER + "a,1,x\n")
    mine = write(tmp_path, "top_k = 5\n", "seqmine.toml")
    assert (cli("init", "export.csv").status, mine.read_text()) == (2, "top_k = 5\n")
    assert json.loads(cli("init", "export.csv", "--force", "--json").out)["customers"] == 1
    assert "top_k" not in mine.read_text()

"""The command, its errors, and the stage of the flow."""

import json
import stat
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyarrow import csv

import seqmine
from tests.conftest import ROOT

SHOP = ROOT / "data" / "synthetic_shop.csv"


def test_text_json_and_files_agree(cli):
    status, out, _ = cli("drivers", SHOP, "--outcome", "ink", "--output", "d.parquet", "--scores", "s.csv")
    summary, rows = (
        json.loads(cli("drivers", SHOP, "--outcome", "ink", "--json").out),
        pq.read_table("d.parquet"),
    )
    assert status == 0
    assert rows.to_pylist() == summary["drivers"] == seqmine.drivers(SHOP, outcome="ink").table.to_pylist()
    assert summary["drivers"][0]["pattern"] == [["printer"]]
    assert summary["drivers"][0]["text"] in " ".join(out.split())
    assert out.count("association") == 1
    assert summary["auc"] > summary["auc_without_patterns"]
    assert csv.read_csv("s.csv").column_names == ["customer", "score"]
    assert stat.S_IMODE(Path("s.csv").stat().st_mode) == 0o600


def test_the_settings_file_keeps_its_own_scores(cli):
    Path("seqmine.toml").write_text(f"inputs = ['{SHOP}']\noutcome = 'lapse'\nscores = 'risk.csv'\n")
    cli("drivers")
    risk = Path("risk.csv").read_bytes()
    assert cli("drivers", "--outcome", "ink").status == 0
    assert Path("risk.csv").read_bytes() == risk


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--outcome", "prnter"], "Did you mean 'printer'?"),
        (["--outcome", "lapsed"], "Did you mean 'lapse'?"),
        (["--outcome", "churn"], "repeat, lapse, return, spend, or COLUMN=VALUE"),
        (["--outcome", "printer > ink"], "has several steps"),
        (["--outcome", "churned=1"], "no column 'churned'"),
        (["--outcome", "segment=gold", "--segment", "segment"], "Its commonest values are"),
        (["--outcome", "return"], "nobody returned anything"),
        (["--within", "400d"], "the data covers 364 days"),
        (["--within", "30"], "needs a unit"),
        (["--scores", SHOP], "is among the inputs"),
        (["--scores", "a.csv", "--output", "a.csv"], "Write the output elsewhere"),
    ],
)
def test_errors_say_what_to_do(cli, options, words):
    status, _, err = cli("drivers", SHOP, *options)
    assert status == 2
    assert words in err


@pytest.mark.parametrize(
    ("options", "words"),
    [({}, "Name an --outcome"), ({"outcome": "spend"}, "needs amounts"), ({"outcome": "b"}, "Fewer than 5")],
)
def test_data_that_cannot_answer(options, words):
    with pytest.raises(seqmine.InputError, match=words):
        seqmine.drivers([[["a"], ["b"]]] * 4, **options)

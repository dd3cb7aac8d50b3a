"""`seqmine mine` and `seqmine.mine`."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import seqmine
from tests.conftest import ROOT

SAMPLE = ROOT / "data" / "synthetic_shop.csv"
ORDERS = "customer,date,item\n" + "".join(
    f"{who},2024-01-01,tent\n{who},2024-01-09,gas stove\n{who},2024-01-09,=fuel\n" for who in "ab"
)
JOURNEY = [["tent"], ["=fuel", "gas stove"]]


@pytest.fixture
def orders(tmp_path):
    (tmp_path / "orders.csv").write_text(ORDERS)
    return tmp_path / "orders.csv"


def test_the_table_goes_to_standard_output_and_notes_to_standard_error(cli, orders):
    status, out, err = cli("mine", orders, "--min-support", "100%")
    assert status == 0
    assert out.splitlines()[1].split("  ")[0] == "tent > =fuel, gas stove"
    assert "1 maximal pattern in at least 2 of 2 customers" in err


def test_output_formats(cli, orders):
    for suffix in ("parquet", "csv", "jsonl", "spmf"):
        assert cli("mine", orders, "--output", f"found.{suffix}")[:2] == (0, "")
    table = pq.read_table("found.parquet")
    assert table.schema.names[:3] == ["pattern", "count", "support"]
    assert table.schema.types[0] == pa.list_(pa.list_(pa.string()))
    assert table.to_pylist() == [json.loads(Path("found.jsonl").read_text())]
    assert table["pattern"].to_pylist() == [JOURNEY]
    with open("found.csv", encoding="utf-8-sig") as file:
        assert [row["pattern"] for row in csv.DictReader(file)] == ["tent > =fuel, gas stove"]
    assert Path("found.spmf").read_text().splitlines()[1:] == [
        *("@ITEM=1==fuel", "@ITEM=2=gas stove", "@ITEM=3=tent"),
        "3 -1 1 2 -1 #SUP: 2",
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--output", "orders.csv"], "among the inputs"),
        (["--output", "found.txt"], "Cannot tell the format"),
        (["--output", "nowhere/found.csv"], "no folder nowhere"),
        (["--min-support", "5"], "like 2% or 0.02"),
        (["--min-count", "2", "--top-k", "3"], "only one of --min-count and --top-k"),
        (["--max-gap", "30"], "needs a unit"),
        (["--max-gap", "3M"], "minutes or months"),
        (["--min-gap", "2d", "--max-gap", "1d"], "more than --max-gap"),
        (["--min-suport", "1"], "--min-support"),
        (["--config", "absent.toml"], "absent.toml"),
    ],
)
def test_bad_options_exit_with_status_2_and_lose_nothing(cli, orders, arguments, message):
    status, out, err = cli("mine", "orders.csv", *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert orders.read_text() == ORDERS


def test_a_flag_wins_over_the_settings_file(cli, orders):
    Path("seqmine.toml").write_text('inputs = "orders.csv"\nmin_support = 1\npatterns = "all"\n')
    assert json.loads(cli("mine", "--json").out)["patterns"] == 7
    summary = json.loads(cli("mine", "--json", "--min-count", "1", "--patterns", "maximal").out)
    assert (summary["min_count"], summary["patterns"]) == (1, 1)


def test_an_unknown_key_suggests_the_nearest(cli, orders):
    Path("seqmine.toml").write_text("min_suport = 0.5\n")
    assert "seqmine.toml: Unknown option 'min_suport'. Did you mean 'min_support'?" in cli("mine", orders).err
    with pytest.raises(seqmine.InputError, match="Did you mean 'max_gap'"):
        seqmine.mine(orders, max_gaps="3d")


def test_the_python_result(orders):
    found = seqmine.mine(orders, max_gap="8d")
    assert (len(found), found.customers, found.min_count) == (1, 2, 2)
    assert found.to_pandas()["pattern"].tolist() == [JOURNEY]
    assert pa.table(found).equals(found.to_arrow())
    assert "gas stove" in found._repr_html_()
    assert seqmine.mine(orders, max_gap="7d", min_length=2).to_pandas().empty


def test_the_locale_changes_nothing_that_is_printed(tmp_path):
    (tmp_path / "a.csv").write_text(ORDERS.replace("tent", "Käse"), encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    command = [sys.executable, "-m", "seqmine", "mine", "a.csv"]
    done = subprocess.run(command, capture_output=True, cwd=tmp_path, env=ascii_only, check=True)
    assert "Käse > =fuel" in done.stdout.decode()


def test_threads_change_no_row():
    one, three = (seqmine.mine(SAMPLE, min_support="1%", threads=threads).to_arrow() for threads in (1, 3))
    assert len(one) > 1000
    assert one.equals(three)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], ["duckdb", "numba", "pandas", "prefect", "pyarrow"]),
        (["run", "--help"], ["duckdb", "numba", "pandas", "prefect", "pyarrow"]),
        (["mine", str(SAMPLE), "--json"], ["jinja2", "lightgbm", "pandas", "prefect"]),
    ],
)
def test_commands_import_only_what_they_need(tmp_path, arguments, unwanted):
    program = f"import sys; from seqmine.cli.app import main; main({arguments}); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path, check=True
    )
    assert set(done.stdout.splitlines()[-1].split()) & set(unwanted) == set()


def test_an_edit_to_a_step_in_another_file_recompiles_its_kernel(tmp_path):
    step = "from seqmine.kernels.compiling import step\n@step\ndef amount():\n    return {}\n"
    (tmp_path / "outer.py").write_text(
        "from seqmine.kernels.compiling import kernel\nfrom inner import amount\n"
        "@kernel\ndef total():\n    return amount()\n"
    )
    program = "import logging, outer; logging.basicConfig(level='INFO'); print(outer.total())"
    seen = []
    for amount in (1, 1, 22):
        (tmp_path / "inner.py").write_text(step.format(amount))
        done = subprocess.run(
            [sys.executable, "-c", program], capture_output=True, text=True, cwd=tmp_path, check=True
        )
        seen.append((int(done.stdout), "Compiling" in done.stderr))
    assert seen == [(1, True), (1, False), (22, True)]


def test_a_kernel_compiled_for_a_type_that_has_since_gone_is_compiled_again(tmp_path):
    for home in ("old", "new"):
        for gone in tmp_path.glob("*.py"):
            gone.unlink()
        (tmp_path / f"{home}.py").write_text("import typing\nclass Pair(typing.NamedTuple):\n    one: int\n")
        (tmp_path / "outer.py").write_text(
            f"from seqmine.kernels.compiling import kernel\nfrom {home} import Pair\n"
            "@kernel\ndef first(pair):\n    return pair.one\n"
        )
        program = "import outer; print(outer.first(outer.Pair(7)))"
        assert subprocess.check_output([sys.executable, "-B", "-c", program], cwd=tmp_path) == b"7\n"

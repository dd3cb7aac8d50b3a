"""What a new user meets, with only the README and --help."""

from itertools import product
from pathlib import Path

import pyarrow as pa
import pytest

import seqmine
from seqmine.sequences.model import Items
from seqmine.sequences.notation import parse_pattern

EXPORT = """CustomerID,InvoiceDate,StockCode,Description,UnitPrice
1,2024-01-01,85123A,RED MUG,2
1,2024-01-09,22423,CAKE STAND,9
"""
ADVICE = "To show items by name, give --label Description."


@pytest.fixture
def export(cli):
    Path("export.csv").write_text(EXPORT)
    return "export.csv"


def test_a_column_of_names_is_pointed_out_until_it_is_used(cli, export):
    assert ADVICE in cli("mine", export, "--min-count", 1).err
    assert ADVICE not in cli("mine", export, "--min-count", 1, "--label", "Description").err
    assert ADVICE not in cli("mine", export, "--min-count", 1, "--item", "Description").err


def test_init_takes_the_names_and_points_out_the_price(cli, export):
    shown = cli("init", export).out
    assert ADVICE not in shown
    assert "label = Description" in shown
    assert "give --price UnitPrice" in shown


def test_a_name_may_be_typed_in_any_case(export):
    assert seqmine.explain("red mug > Cake  Stand", export, label="Description").count == 1
    assert seqmine.explain("85123a", export, label="Description").count == 1


def test_case_still_tells_two_items_apart():
    items = Items(pa.array(["MUG", "Mug"]))
    assert parse_pattern("Mug > MUG", items) == [[1], [0]]
    with pytest.raises(seqmine.InputError, match="2 items"):
        parse_pattern("mug", items)


@pytest.mark.parametrize(
    ("command", "own"), [("paths", "--variants"), ("drivers", "--scores"), ("predict", "--new-only")]
)
def test_the_help_leads_with_the_commands_own_options(cli, command, own):
    shown = cli(command, "--help").out
    assert shown.index(f"seqmine {command} --") < shown.rindex(own) < shown.index("--customer ")
    assert "[default: [" not in shown


@pytest.mark.parametrize(
    "command",
    [["mine", "--output"], ["paths", "--output"], ["explain", "22423", "--output"], ["drivers", "--scores"]],
)
def test_no_output_replaces_a_joined_table(cli, export, command):
    customers = Path("customers.csv")
    customers.write_text("CustomerID,plan\n1,gold\n")
    done = cli(*command[:-1], export, "--join", customers, command[-1], customers)
    assert (done.status, "among the inputs" in done.err) == (2, True)
    assert customers.read_text() == "CustomerID,plan\n1,gold\n"


@pytest.mark.parametrize("command", [["explain", "22423", "--output"], ["drivers", "--scores"]])
def test_no_list_of_customers_goes_among_the_reports(cli, export, command):
    Path("reports").mkdir()
    done = cli(*command[:-1], export, command[-1], "reports/who.csv")
    assert (done.status, "shareable reports" in done.err) == (2, True)


@pytest.mark.usefixtures("prefect_server")
def test_no_output_replaces_or_adds_to_what_a_run_has_read(cli, export, tmp_path, monkeypatch):
    Path("days").mkdir()
    Path("days/1.csv").write_text(EXPORT)
    Path("other.csv").write_text(EXPORT)
    assert [cli("run", source, "--min-count", 1).status for source in (export, "days")] == [0, 0]
    commands = [
        *([command, "--output"] for command in ("paths", "predict", "backtest", "drivers")),
        *(["mine", "other.csv", flag] for flag in ("--output", "--matrix")),
        ["explain", "22423", "--output"],
        ["concept", "other.csv", "--target", "UnitPrice", "--output"],
        ["drivers", "--scores"],
        ["run", "other.csv", "--scores"],
        ["learn", "retail", "--audience"],
    ]
    for command, path in product(commands, (export, "days/1.csv", "days/2.csv")):
        done = cli(*command, path)
        assert (done.status, "among the inputs of run" in done.err) == (2, True), (command, path)
    assert [cli("paths", "--output", "steps.csv").status for _ in range(2)] == [0, 0]
    monkeypatch.chdir(tmp_path.parent)
    done = cli("paths", "--run", tmp_path / "reports/patterns/latest", "--output", tmp_path / export)
    assert "among the inputs of run" in done.err
    assert (tmp_path / export).read_text() == (tmp_path / "days/1.csv").read_text() == EXPORT


@pytest.mark.parametrize("inputs", ["days/20*", "days/**/*.csv", "links"])
def test_no_output_replaces_a_file_below_a_glob_or_a_link_in_a_folder(cli, inputs):
    day, link = Path("days/2024/01/1.csv"), Path("links/1.csv")
    for path in (day, link):
        path.parent.mkdir(parents=True)
    day.write_text(EXPORT)
    link.symlink_to(day.absolute())
    assert "among the inputs" in cli("mine", inputs, "--output", link if inputs == "links" else day).err


@pytest.mark.usefixtures("prefect_server")
def test_a_runs_scores_never_replace_its_input(cli, export):
    done = cli("run", export, "--scores", export)
    assert (done.status, "among the inputs" in done.err) == (2, True)
    assert Path(export).read_text() == EXPORT

"""`seqmine predict` and `seqmine backtest`, on a published run."""

import csv
import errno
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import seqmine
from seqmine.prediction.model import cache
from seqmine.store.layout import Store

HEADER = "who,when,what,name\n"
JOURNEYS = HEADER + "".join(
    f"=c{number},2025-01-{number + 3 * step + 1:02},{item}\n"
    for number in range(12)
    for step, item in enumerate(["t,tent", "s,stove", "f,fuel"][: {9: 1, 10: 2, 11: 1}.get(number, 3)])
)
READING = "--customer", "who", "--time", "when", "--item", "what", "--label", "name"


@pytest.fixture
def published(cli, prefect_server):
    Path("sales.csv").write_text(JOURNEYS)
    done = cli(
        "run",
        "sales.csv",
        *READING,
        "--min-count",
        5,
        "--max-gap",
        "8d",
        "--until",
        "2025-01-31",
        "--predict",
        "--backtest",
    )
    assert done.status == 0, done.err


@pytest.mark.parametrize("method", ["model", "patterns"])
def test_a_former_name_of_an_item_selects_it_in_predictions(tmp_path, method):
    path = tmp_path / "sales.csv"
    path.write_text(JOURNEYS.replace("s,stove", "s,cooker", 1))
    reading = {"customer": "who", "time": "when", "item": "what", "label": "name", "min_count": 5}
    former, usual = (
        seqmine.mine(path, exclude=name, **reading).predict(method=method).to_arrow()
        for name in ("cooker", "stove")
    )
    assert len(usual)
    assert former.equals(usual)


@pytest.mark.usefixtures("published")
def test_a_published_run_predicts_and_is_tested(cli):
    rule = json.loads(cli("predict", "--method", "patterns", "--prefix-length", 1, "--json").out)
    assert (rule["method"], rule["rows"]) == ("patterns", 12)
    assert {(str(row["remainder"]), row["confidence"], row["usual_wait"]) for row in rule["predictions"]} == {
        ("[['s'], ['f']]", 0.75, 3 * 86400)
    }

    heading = cli("predict", "--target", "fuel").out.splitlines()
    assert [line.split()[0] for line in heading] == ["customer", "=c10", "=c11", "=c9"]
    assert "tent > stove > fuel" in heading[1]

    # The run's columns and gap limit apply to a new file, but not its period.
    Path("new.csv").write_text(
        "who,when,what\nx,2025-06-01,t\nx,2025-06-05,s\ny,2025-06-01,t\ny,2025-06-12,s\n"
    )
    assert cli("predict", "new.csv", "--method", "patterns", "--output", "new.jsonl").status == 0
    assert [json.loads(line)["customer"] for line in Path("new.jsonl").read_text().splitlines()] == ["x"]

    assert cli("predict", "--top", 2, "--output", "next.csv").status == 0
    with open("next.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 24
    assert rows[0]["customer"] == "'=c0"
    assert Path("next.csv").stat().st_mode & 0o077 == 0

    nightly = Path("data/store/predictions/patterns.parquet")
    assert "reports" not in nightly.resolve().parts
    assert pq.read_table(nightly).to_pylist() == seqmine.predict().to_arrow().to_pylist()

    tested = json.loads(cli("backtest", "--json").out)
    assert len(tested["scores"]) == 24
    assert "5 or more customers" in tested["description"]
    assert "personal frequency" in Path("reports/patterns/latest/index.html").read_text()

    for arguments, message in [
        (["predict", "--output", "reports/patterns/latest/next.csv"], "shareable"),
        (["predict", "new.csv", "--output", "new.csv"], "among the inputs"),
        (["predict", "--customer", "x"], "applies to a new file"),
        (["backtest", "--bucket", "day"], "Name the inputs"),
        (["backtest", "new.csv", "--run", "latest"], "not both"),
    ]:
        refused = cli(*arguments)
        assert (refused.status, message in refused.err) == (2, True), refused.err


@pytest.mark.usefixtures("prefect_server")
def test_a_run_is_fitted_once(cli, monkeypatch):
    fits, fit_model = [], cache.fit_model
    monkeypatch.setattr(cache, "fit_model", lambda *inputs: fits.append(1) or fit_model(*inputs))
    Path("sales.csv").write_text(JOURNEYS)
    Path("new.csv").write_text("who,when,what\nx,2025-06-01,t\nx,2025-06-05,unheard of\n")
    models = Path("data/store/stages/model")
    assert cli("run", "sales.csv", *READING, "--min-count", 5).status == 0

    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    with monkeypatch.context() as read_only:
        read_only.setattr(Store, "lock", refuse)
        fresh = cli("predict", "--json")
        assert (fresh.status, "cannot be stored" in fresh.err, models.exists()) == (0, True, False)
    elsewhere = cli("predict", "new.csv", "--json").out
    assert len(fits) == 2
    assert cli("clean").status == 0
    with monkeypatch.context() as read_only:
        read_only.setattr(Store, "lock", refuse)
        assert cli("predict", "--json", "--threads", 1).out == fresh.out
        assert cli("predict", "new.csv", "--json").out == elsewhere
    assert cli("run", "sales.csv", *READING, "--min-count", 5, "--predict").status == 0
    assert len(fits) == 2

    (damaged,) = models.glob("*/*.npz")
    damaged.write_bytes(damaged.read_bytes()[:-1])
    assert cli("predict", "--json").out == fresh.out
    assert len(fits) == 3

    assert cli("run", "sales.csv", *READING, "--min-count", 5, "--exclude", "fuel", "--predict").status == 0
    assert "fuel" not in cli("predict").out
    assert (len(fits), len(list(models.iterdir()))) == (4, 2)
    assert cli("clean", "--keep", 1).status == 0
    assert (damaged.exists(), len(list(models.iterdir()))) == (False, 1)
    assert not list(Path("data/store/scratch").iterdir())


def test_predicting_needs_a_run(cli):
    refused = cli("predict")
    assert refused.status == 2
    assert "seqmine run" in refused.err


def test_a_backtest_needs_no_run(cli):
    Path("sales.csv").write_text(JOURNEYS)
    done = cli(
        "backtest", "sales.csv", *READING, "--cutoff", "2025-01-10", "--top", 1, "--output", "scores.parquet"
    )
    assert "first basket after 10 Jan 2025" in done.err
    assert "recall@1" in done.out
    assert all(method in done.out for method in pq.read_table("scores.parquet")["method"].to_pylist())

import json
from pathlib import Path

import pandas as pd
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from seqmine import InputError
from seqmine.generate import catalogue_table, generate_file, generate_table, output

DATA = Path(__file__).parents[2] / "data"


@pytest.mark.parametrize("model", ["shop", "quest"])
def test_the_seed_decides_the_rows(model):
    first, again, other = (generate_table(model=model, customers=50, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)


@pytest.mark.parametrize("model", ["shop", "quest"])
def test_every_format_holds_the_same_purchases(model, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "_ROWS_PER_BLOCK", 500)
    table = generate_table(model=model, customers=130)
    for suffix in ("csv", "parquet", "spmf"):
        assert generate_file(tmp_path / f"rows.{suffix}", model=model, customers=130) == len(table)
    assert pq.read_table(tmp_path / "rows.parquet").equals(table)
    assert pyarrow.csv.read_csv(tmp_path / "rows.csv").equals(table)

    histories = {}
    for customer, time, item in zip(*(column.to_pylist() for column in table.columns[:3]), strict=True):
        histories.setdefault(customer, {}).setdefault(time, []).append(str(item))
    assert list(histories) == list(range(1, 131))
    lines = (tmp_path / "rows.spmf").read_text().splitlines()
    names = dict(line.split("=")[1:] for line in lines if line.startswith("@ITEM"))
    assert [
        [[names.get(item, item) for item in basket.split()] for basket in line.split(" -1")[:-1]]
        for line in lines
        if line.endswith(" -1 -2")
    ] == [list(baskets.values()) for baskets in histories.values()]


def test_quest_has_the_shape_asked_for():
    rows = generate_table(model="quest", customers=3000, baskets=6, basket_size=4, products=5000).to_pandas()
    baskets = rows.groupby(["customer_id", "time"]).size()
    assert len(baskets) / 3000 == pytest.approx(6, rel=0.03)
    assert baskets.mean() == pytest.approx(4, rel=0.03)
    assert 1 <= rows["item"].min() < 4900 < rows["item"].max() <= 5000


def test_quest_hides_patterns_in_one_direction():
    rows = generate_table(model="quest", customers=4000).to_pandas()
    pairs = rows.merge(rows, on="customer_id").query("time_x < time_y and item_x != item_y")
    counts = pairs.groupby(["item_x", "item_y"]).customer_id.nunique()
    first, second = counts.idxmax()
    assert counts.max() > 20
    assert counts.get((second, first), 0) < counts.max() / 2


@pytest.mark.parametrize(("journeys", "low", "high"), [(True, 0.6, 0.8), (False, 0, 0.05)])
def test_stoves_follow_tents_only_when_planted(journeys, low, high):
    rows = generate_table(customers=4000, journeys=journeys).to_pandas(date_as_object=False)
    tents = rows.query("product == 'tent'")
    pairs = tents.merge(rows.query("product == 'stove'"), on="customer_id")
    followers = pairs[(pairs.date_y - pairs.date_x).dt.days.between(2, 13)].customer_id.nunique()
    assert low <= followers / tents.customer_id.nunique() <= high


def test_the_shop_has_seasons_launches_and_heavy_shoppers():
    rows = generate_table(customers=3000, journeys=False).to_pandas(date_as_object=False)
    assert rows.query("product == 'pumpkin'").date.dt.month.isin([10, 11]).mean() > 0.7
    assert rows.query("product == 'kombucha'").date.min() >= pd.Timestamp("2025-08-19")
    visits = rows.groupby("customer_id").date.nunique()
    assert visits.nlargest(300).sum() > 0.25 * visits.sum()


def test_the_sample_is_what_its_readme_says(tmp_path):
    generate_file(tmp_path / "shop.csv", customers=680, baskets=7, seed=1)
    assert pyarrow.csv.read_csv(tmp_path / "shop.csv").equals(
        pyarrow.csv.read_csv(DATA / "synthetic_shop.csv")
    )
    assert pyarrow.csv.read_csv(DATA / "synthetic_catalogue.csv").equals(catalogue_table())


def test_a_file_is_replaced_only_on_request(cli):
    Path("mine.csv").write_text("precious")
    assert cli("generate", "mine.csv").status == 2
    assert Path("mine.csv").read_text() == "precious"
    outcome = cli("generate", "--output", "mine.csv", "--overwrite", "--customers", 5, "--json")
    assert json.loads(outcome.out)["rows"] == len(pd.read_csv("mine.csv"))
    assert [path.name for path in Path().iterdir()] == ["mine.csv"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["rows.xlsx"], ".parquet, .csv, .spmf"),
        (["missing/rows.csv"], "no folder missing"),
        (["rows.csv", "--customers", 0], "--customers"),
        (["rows.csv", "--products", 5], "only with --model quest"),
    ],
)
def test_bad_options_are_named(cli, arguments, cause):
    outcome = cli("generate", *arguments)
    assert outcome.status == 2
    assert cause in outcome.err


def test_an_unknown_keyword_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'customers'"):
        generate_table(customer=5)

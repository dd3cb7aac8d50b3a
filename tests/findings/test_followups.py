import numpy as np
import pandas as pd
import pytest

from benchmarks.null_shops import NullShop, null_shop
from seqmine.findings.followups.search import find_followups
from seqmine.findings.pairs import selection
from tests.conftest import ROOT
from tests.findings.helpers import scope_of

SHOP = ROOT / "data" / "synthetic_shop.csv"
DAY = 86400


def followups(source, **options):
    return find_followups(scope_of(source, **options)).table.to_pylist()


def proven(source, **options):
    rows = followups(source, **options)
    return {(row["pattern"][0][0], row["pattern"][1][0]): row for row in rows if row["proven"]}


@pytest.fixture(scope="module")
def rows():
    return pd.read_csv(SHOP, parse_dates=["date"])


@pytest.fixture(scope="module")
def plain_shop():
    return null_shop(NullShop(customers=1500, items=100), 0)


@pytest.mark.parametrize(
    ("options", "window", "least", "most"),
    [
        ({}, "60d", 1, 60),
        ({"min_gap": "5d", "max_gap": "20d"}, "20d", 5, 20),
        ({"max_span": "25d"}, "25d", 1, 25),
        ({"windows": ["7d", "90d"]}, "90d", 1, 90),
    ],
)
def test_counts_waits_and_money_are_those_of_plain_pandas(rows, options, window, least, most):
    rows = rows.assign(day=rows["date"].dt.day_of_year, spent=rows["price"] * rows["quantity"])
    firsts = rows.sort_values("day").groupby(["product", "customer_id"]).first()
    found = followups(SHOP, price="price", **options)
    assert len(found) >= 5
    for row in found:
        first, second = (firsts.loc[item] for [item] in row["pattern"])
        waits = second["day"].reindex(first.index) - first["day"]
        taken = waits[waits.between(least, most)]
        assert (row["window"], row["count"]) == (window, len(taken))
        assert row["customers"] == (~(waits < least)).sum()
        assert row["reverse_count"] == (-waits).between(least, most).sum()
        assert [row[f"gap_{name}"] / DAY for name in ("q1", "median", "q3")] == list(
            taken.quantile([0.25, 0.5, 0.75])
        )
        assert row["extra_value"] == pytest.approx(
            row["extra_customers"] * second["spent"][taken.index].median()
        )
        assert 1.5 <= row["ratio"] < row["count"] / row["expected"]


def test_rows_are_ranked_by_money_or_else_by_customers():
    by_money, by_customers = proven(SHOP, price="price"), proven(pd.read_csv(SHOP, usecols=range(3)))
    assert by_money.keys() == by_customers.keys()
    assert next(iter(by_money)) == ("running shoes", "fitness watch")
    assert {row["extra_value"] for row in by_customers.values()} == {None}
    for found, name in ((by_money, "extra_value"), (by_customers, "extra_customers")):
        stakes = [row[name] for row in found.values()]
        assert stakes == sorted(stakes, reverse=True)


def test_items_taken_up_together_are_one_row():
    found = proven(SHOP)
    assert found["tent", "fuel"]["similar"] == [[["tent"], ["stove"]]]
    assert ("tent", "stove") not in found


def test_catalogue_levels_fold_and_never_follow_themselves():
    found = proven(SHOP, items=SHOP.with_name("synthetic_catalogue.csv"), level=["product", "category"])
    assert len(found) <= len(proven(SHOP)) + 1
    assert [pair for pair in found if "printer" in pair[0] or "office" in pair[0]] == [
        ("product=printer", "product=ink")
    ]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"contains": "fuel"}, {("tent", "fuel")}),
        ({"starts_with": "printer"}, {("printer", "ink")}),
        ({"ends_with": "ink"}, {("printer", "ink")}),
        ({"include": ["tent", "stove"]}, {("tent", "stove")}),
        ({"min_length": 3}, set()),
        ({"max_items": 1}, set()),
        ({"findings_floor": 70}, {("printer", "ink")}),
    ],
)
def test_filters_and_the_floor_apply(options, wanted):
    assert proven(SHOP, **options).keys() == wanted


def test_a_weight_is_that_many_customers(rows):
    rows = rows[["customer_id", "date", "product"]].assign(weight=1 + rows["customer_id"] % 2)
    copies = pd.concat(
        [rows, rows[rows["weight"] == 2].assign(customer_id=lambda twice: -twice["customer_id"] - 7)]
    )
    assert followups(rows, weight="weight") == followups(copies.drop(columns="weight"))


def plant(shop, customers, items, seed):
    """Those customers add the items to consecutive visits; in a random order if `items` is a set."""
    random, visits = np.random.default_rng(seed), shop[["customer", "date"]].drop_duplicates()
    added = [
        own.iloc[2:4].assign(item=random.permutation(sorted(items)) if isinstance(items, set) else items)
        for customer, own in visits.groupby("customer")
        if customer in customers and len(own) > 3
    ]
    return pd.concat([shop, *added])


def test_an_order_is_told_from_going_together(plain_shop):
    shop = plant(plant(plain_shop, range(150), [90, 91], 0), range(300, 500), {95, 96}, 0)
    found = proven(shop)
    ordered = found.pop(("90", "91"))
    [(pair, mutual)] = found.items()
    assert (ordered["order"], mutual["order"]) == ("matters", "either")
    assert set(pair) == {"95", "96"}
    assert mutual["similar"] == [mutual["pattern"][::-1]]


def test_a_category_is_not_followed_by_its_own_type(plain_shop, tmp_path):
    """Type 91 is in the category, but for one stray product."""
    shop = plant(plain_shop, range(300), [90, 91], 0)
    shop = pd.concat([shop, shop.head(1).assign(item=999)])
    items = [*range(100), 999]
    catalogue = pd.DataFrame(
        {
            "item": items,
            "type": [91 if item == 999 else item for item in items],
            "category": ["fruit" if item in (90, 91) else item % 10 for item in items],
        }
    )
    catalogue.to_csv(tmp_path / "catalogue.csv", index=False)
    assert proven(shop, items=tmp_path / "catalogue.csv", level=["type", "category"]).keys() == {
        ("type=90", "type=91")
    }


def test_max_skip_counts_every_basket(rows):
    visits = rows.assign(visit=rows.groupby("customer_id")["date"].rank(method="dense"))
    firsts = visits.groupby(["product", "customer_id"])[["visit", "date"]].min()
    apart = firsts.loc["ink"] - firsts.loc["printer"]
    directly = (apart["visit"] == 1) & (apart["date"] <= pd.Timedelta("60D"))
    assert proven(SHOP, max_skip=0)["printer", "ink"]["count"] == directly.sum() < 72


def test_a_sample_of_the_customers_folds_and_times_alike(monkeypatch):
    whole = proven(SHOP)
    monkeypatch.setattr(selection, "_SAMPLE", 30)
    sampled = proven(SHOP)
    assert sampled != whole
    assert sampled["tent", "fuel"]["similar"] == whole["tent", "fuel"]["similar"]
    assert sampled["tent", "fuel"]["gap_median"] == pytest.approx(
        whole["tent", "fuel"]["gap_median"], abs=2 * DAY
    )


@pytest.mark.parametrize(
    "shop",
    [
        NullShop(customers=1500, items=150, seasonal=0.4),
        NullShop(customers=3000, items=100, baskets=8, seasonal=0.2, fading=True),
        NullShop(customers=400, items=600, baskets=5, basket_size=80, size_spread=1),
    ],
    ids=["seasons and launches", "fading customers", "huge baskets"],
)
def test_independent_tastes_give_none(shop):
    found = find_followups(scope_of(null_shop(shop, 0)))
    assert found.tested > 5000
    assert not any(found.table["proven"].to_pylist())


def test_online_retail_has_many_and_groceries_none(public_data):
    columns = {"customer": "CustomerID", "time": "InvoiceDate", "item": "StockCode", "price": "UnitPrice"}
    found = proven(public_data / "online_retail.parquet", **columns)
    assert len(found) >= 100
    assert found["22697", "22698"]["ratio"] > 4  # The green Regency teacup, and then the pink.
    assert not proven(
        public_data / "groceries.csv", customer="Member_number", time="Date", item="itemDescription"
    )

"""The default method, as a user of Python meets it."""

import logging
import re

import pandas as pd
import pyarrow as pa
import pytest

import seqmine


@pytest.fixture(scope="module")
def listed(shop):
    return shop.predict(threads=1).to_pandas()


def visits(*rows):
    return pd.DataFrame(
        [(customer, date, product, 1) for customer, date, product in rows],
        columns=["customer_id", "date", "product", "quantity"],
    )


def test_each_customer_gets_ten_distinct_items_in_order_of_probability(shop, listed):
    assert listed["customer"].nunique() == shop.sequences.customers
    for _, rows in listed.groupby("customer"):
        assert rows["rank"].tolist() == list(range(1, 11))
        assert rows["item"].is_unique
        assert rows["probability"].is_monotonic_decreasing
    assert listed["probability"].between(0, 1, inclusive="neither").all()


def test_threads_shards_and_row_order_change_nothing(shop_file, listed):
    shuffled = pd.read_csv(shop_file, dtype={"customer_id": str}).sample(frac=1, random_state=0)
    again = seqmine.mine(shuffled, shards=3).predict(threads=4).to_pandas()
    pd.testing.assert_frame_equal(again, listed, check_exact=True)


def test_new_only_leaves_out_what_the_customer_has_had(shop, shop_file, listed):
    rows = pd.read_csv(shop_file, dtype=str)
    had = set(zip(rows["customer_id"], rows["product"], strict=True))
    assert [pair not in had for pair in zip(listed["customer"], listed["item"], strict=True)] == listed[
        "new"
    ].tolist()
    new = shop.predict(new_only=True, top=3).to_pandas()
    assert len(new) == 3 * shop.sequences.customers
    assert had.isdisjoint(zip(new["customer"], new["item"], strict=True))


def test_a_new_file_with_unknown_customers_and_items(shop, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "seqmine")
    monkeypatch.setattr(logging.getLogger("seqmine"), "handlers", [caplog.handler])
    file = visits(
        ("camper", "2025-12-30", "tent"), *(("fan", f"2025-12-{day}", "durian") for day in range(22, 31))
    )
    found = shop.predict(file, for_customers=["camper", "fan", "nobody"]).to_pandas()
    camper, fan, nobody = (rows.set_index("item") for _, rows in found.groupby("customer"))
    assert {"fuel", "stove"} <= set(camper.index[:5])
    assert re.fullmatch(
        r"had tent; \d\d% of such customers went on to fuel, usually within \d+ days",
        camper["reason"]["fuel"],
    )
    assert fan["reason"]["durian"] == "in 9 of their 9 baskets, including the latest"
    assert "durian" not in camper.index
    assert len(nobody) == 10
    assert nobody["reason"].str.endswith("of all customers' recent baskets").all()
    assert "'durian'" in caplog.text
    assert "'nobody'" in caplog.text


def test_the_model_ranks_customers_for_a_target(shop, listed):
    found = shop.predict(method="model", target="milk").to_pandas()
    assert len(found) == shop.sequences.customers
    assert found["probability"].is_monotonic_decreasing
    both = found.merge(listed, on=["customer", "item"])
    assert len(both) > 100
    assert (both["probability_x"] == both["probability_y"]).all()


def test_histories_without_a_calendar_are_learned_from_other_customers():
    cycle = "abcdefg"
    customers = [[[cycle[(start + step) % 7]] for step in range(2 + start % 4)] for start in range(200)]
    found = seqmine.mine(customers).predict([[["c"], ["d"]], [["g"]]], top=1).to_arrow()
    assert found["item"].to_pylist() == ["e", "a"]
    assert min(found["probability"].to_pylist()) > 0.8


@pytest.mark.parametrize(
    "customers", [[[["a"], ["a"]]], [[["a"], ["b"]], [["a"]]], [[["a", "b"], ["c"], ["a"]]] * 3]
)
def test_tiny_data_still_gets_an_answer(customers):
    found = pa.table(seqmine.mine(customers, min_count=9).predict(top=1))
    assert len(found) == len(customers)


def test_excluded_items_are_neither_predicted_nor_scored():
    customers = [[["postage", "a"], ["postage"], ["postage", "b"]]] * 9
    assert set(seqmine.mine(customers, exclude="postage").predict().to_arrow()["item"].to_pylist()) == {
        "a",
        "b",
    }
    result = seqmine.backtest(customers, exclude="postage", holdout="last-basket")
    assert result.score(items="repeat")["baskets"] == 0


def test_a_notebook_shows_names_as_text():
    predictions = seqmine.mine([[["<b>"], ["<i>"]]] * 2).predict(method="patterns")
    assert "<b>" in repr(predictions)
    assert "&lt;b&gt;" in predictions._repr_html_()
    assert "<b>" not in predictions._repr_html_()


def test_one_day_of_data_is_refused():
    with pytest.raises(seqmine.InputError, match="nothing to learn from"):
        seqmine.mine(visits(("1", "2025-01-01", "a"), ("2", "2025-01-01", "b"))).predict()


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (None, {"target": "stoev"}, "Did you mean 'stove'"),
        (None, {"min_count": 3}, "--min-count cannot change what was mined"),
        (None, {"tpo": 3}, "Did you mean 'top'"),
        (None, {"method": "model", "similarity": 0.5}, "--similarity applies to --method patterns"),
        ([[["tent"]]], {}, "times are dates, but these are numbers"),
    ],
)
def test_bad_requests_say_what_is_wrong(shop, source, options, message):
    with pytest.raises(seqmine.InputError, match=message):
        shop.predict(source, **options)


@pytest.mark.parametrize("method", ["model", "patterns"])
def test_predictions_merge_back_onto_a_frame_with_numeric_ids(method):
    frame = visits(*((number, f"2025-01-0{day}", "ab"[day % 2]) for number in range(9) for day in (1, 2, 3)))
    found = seqmine.mine(frame).predict(method=method, top=1).to_pandas()
    assert len(frame.merge(found, left_on="customer_id", right_on="customer")) == len(frame)

"""The customer simulator: its counts, its assumptions and its advice."""

from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from seqmine import InputError, generate_table, learn, make_environment, mine
from seqmine.execution.resources import ONE_THREAD
from seqmine.execution.workers import Workers
from seqmine.learning.environments.environment import Environment
from seqmine.learning.evaluation.solver import solver_of
from seqmine.learning.retail.fit import AGES, MONEY, fit_customers
from seqmine.learning.retail.model import offer_table, retail
from seqmine.learning.retail.planning import Assumptions, Rates, best_plan, plan_gains, summed
from seqmine.learning.retail.sources import RetailData
from seqmine.sequences.model import GapTicks
from seqmine.settings.learning import Retail
from tests.learning.responding_shop import RespondingShop
from tests.mining.helpers import random_customers, sequences_of

JOURNEYS = [[["a"], ["b", "c"], ["d"]], [["d"], ["e"]]]
WORKERS = Workers(ONE_THREAD)


def first_completion(history, steps, gaps):
    """The time of the earliest basket that ends an occurrence."""
    occurrences = [(time, time) for time, items in history if items >= set(steps[0])]
    for step in steps[1:]:
        occurrences = [
            (first, time)
            for first, last in occurrences
            for time, items in history
            if items >= set(step)
            and max(gaps.min_gap, 1) <= time - last <= gaps.max_gap
            and time - first <= gaps.max_span
        ]
    return min((last for _, last in occurrences), default=None)


def plain_counts(customers, weights, gaps, period, now):
    counts = Counter()
    awaited = [(journey, done) for journey in JOURNEYS for done in range(1, len(journey))]
    for history, weight in zip(customers, weights, strict=True):
        took_in_time = counted_as_taker = False
        for step, (journey, done) in enumerate(awaited):
            since, taken = (first_completion(history, journey[:n], gaps) for n in (done, done + 1))
            if since is None or any(items & set(journey[done]) for time, items in history if time <= since):
                took_in_time = counted_as_taker = False
                continue
            counts["went_on", step - 1] += weight * (done > 1 and counted_as_taker)
            counts["entrants", step] += weight * (done == 1 or not took_in_time)
            took_in_time, counted_as_taker = taken is not None and taken - since <= AGES * period, False
            for age in range(AGES):
                begins, ends = since + age * period, since + (age + 1) * period
                counts["waiting_now", step, age] += weight * (taken is None and begins <= now < ends)
                if ends <= now and (taken is None or taken > begins):
                    counted_as_taker = taken is not None and taken <= ends
                    counts["at_risk", step, age] += weight
                    counts["takers", step, age] += weight * counted_as_taker
            counts["priced", step] += weight * counted_as_taker
            counts["spend", step] += weight * counted_as_taker * len(journey[done]) * MONEY
    return +counts


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("gaps", [GapTicks(), GapTicks(min_gap=3, max_gap=9, max_span=14)])
def test_the_counts_equal_a_plain_walk(seed, gaps):
    random = Random(seed)
    customers = random_customers(random, customers=150, baskets=12)
    customers = [[(time * (1 + seed % 4), items) for time, items in history] for history in customers]
    weights = [random.randint(1, 3) for _ in customers]
    sequences = sequences_of(customers, weights, shards=1 + seed % 3)
    fit = fit_customers(RetailData(sequences, gaps, JOURNEYS, ""), Retail(period="2"), WORKERS)
    found = {
        (name, *at): part[tuple(at)]
        for name, part in summed(summed(fit.counts))._asdict().items()
        for at in np.argwhere(part).tolist()
    }
    assert found == plain_counts(customers, weights, gaps, 2, sequences.period[1])


@pytest.mark.parametrize("seed", range(5))
def test_backward_induction_agrees_with_the_solver(seed):
    random = np.random.default_rng(seed)
    rates = Rates(
        random.random((3, AGES)) ** 3, 50 * random.random(3), np.array([0.7, 0, 0]), np.array([9.0, 2, 5])
    )
    assumed, allowed = Assumptions(0.4, 0.2, 0.3), random.random((3, AGES)) < 0.8
    solver = solver_of(Environment("", *offer_table([("a", "b")] * 3, rates, assumed, allowed)), 1.0)
    plan, optimal = best_plan(rates, assumed, allowed)[0], solver.optimal_policy
    gain = solver.start_value(optimal) - solver.start_value(optimal * 0)
    assert plan.ravel().tolist() == (optimal[:-1] > 0).tolist()
    assert plan_gains(rates, plan, assumed).sum() == pytest.approx(16 * gain)


def stove_shop(customers, days=(3,), **assumptions):
    """One tent buyer in four buys a stove for 100, on each of the `days` after."""
    rows = [(-1, 200, "milk", 1), *((c, 0, "tent", 10) for c in range(customers))]
    rows += [(c, days[c % 4], "stove", 100) for c in range(customers) if c % 4 < len(days)]
    sequences = mine(
        pd.DataFrame(rows, columns=["customer", "time", "item", "value"]), value="value"
    ).sequences
    settings = Retail.parse({"margin": "50%", "offer_cost": 1, "period": 7} | assumptions)
    return retail(RetailData(sequences, GapTicks(), [[["tent"], ["stove"]]], ""), settings, WORKERS).details[
        "advice"
    ]


@pytest.mark.parametrize(("lift", "gain"), [("20%", 1.5), (0.04, -0.5), (0, -1), (10, 36.5)])
def test_an_offers_gain_and_break_even_lift(lift, gain):
    advice = stove_shop(2000, lift=lift)
    (row,) = advice["offers"]
    assert (row["gain"], row["break_even_lift"], row["offer"]) == pytest.approx((gain, 0.08, gain > 0))
    assert advice["break_even_lift"] == (pytest.approx(0.08) if gain > 0 else None)
    assert advice["gain"] == pytest.approx(2000 * max(gain, 0), rel=0.01)
    assert advice["steps"][0]["verdict"] == ("recommended" if gain > 0 else "doesn't pay")
    assert advice["assumptions"]["margin"] == {"value": 0.5, "stated": True}


def test_a_purchase_that_is_only_brought_forward_gains_nothing():
    """Of those whom an offer in the first week wins over, a third would have bought in the second."""
    first_week = stove_shop(2000, days=(3, 10), offer_cost=0)["offers"][0]
    assert first_week["gain"] == pytest.approx(0.05 * 50 * (1 - 1.2 / 3))


def test_a_gain_that_chance_could_undo_is_not_recommended():
    thin, ample = (stove_shop(customers, offer_cost=2) for customers in (40, 4000))
    assert thin["offers"][0]["gain"] == ample["offers"][0]["gain"] == pytest.approx(0.5)
    assert (thin["steps"][0]["verdict"], thin["gain"], thin["experiment"]) == ("too thin", 0, None)
    assert 0 < ample["low"] < 2000 < ample["high"]


def test_whether_the_shop_can_measure_the_lift():
    small, large = (stove_shop(customers)["experiment"] for customers in (400, 4000))
    assert (small["is_feasible"], large["is_feasible"]) == (False, True)
    assert small["offers"] == large["offers"] == 2496


def test_the_shop_is_learned_and_too_little_training_is_said_to_be_so(shop):
    learned, early = learn(shop, seeds=2, rollouts=10), learn(shop, steps=2000, rollouts=10)
    values = {row.policy: row.value for row in learned.evaluation.comparisons}
    assert values["optimal"] > max(values["myopic"], values["always offer"], values["never offer"])
    assert min(learned.summary()["gain_shares"]) >= 0.99
    assert {"tent > fuel, stove", "printer > ink"} < set(learned.advice["journeys"])
    assert not any(given["stated"] for given in learned.advice["assumptions"].values())
    assert not shop.notes
    assert max(early.summary()["gain_shares"]) < 0.99
    assert "has not learned" in repr(early)


def test_the_policy_gains_in_the_generator_what_the_simulator_says():
    assumed = {"lift": 0.2, "offer_cost": 0.2, "margin": 0.3}
    patterns = mine(generate_table(customers=5000, seed=3), price="price", min_support="50%")
    learned = learn(patterns, period="7d", seeds=1, rollouts=2, **assumed)
    truth = RespondingShop(10_000, seed=4, repeats=20)
    gain = truth.gain_of(learned, *assumed.values())
    assert learned.advice["low"] < 5000 * gain < learned.advice["high"]
    assert gain > 0.8 * truth.best_gain(*assumed.values())


def test_the_audience_is_those_who_wait_now_with_a_lasting_control_group(tmp_path):
    rows = generate_table(customers=3000, seed=5).to_pandas()
    patterns = mine(rows, price="price", min_support="50%")
    learned = learn(patterns, audience=tmp_path / "now.parquet", steps=1, seeds=1, rollouts=2)
    learn(patterns, audience=tmp_path / "few.parquet", control="10%", steps=1, seeds=1, rollouts=2)
    audience, few = (pd.read_parquet(tmp_path / name) for name in ("now.parquet", "few.parquet"))
    assert len(audience) == sum(step["customers"] for step in learned.advice["steps"]) > 20
    assert 0.3 < (audience["group"] == "control").mean() < 0.7
    assert set(few["customer"][few["group"] == "control"]) < set(
        audience["customer"][audience["group"] == "control"]
    )
    owned = set(zip(rows["customer_id"].astype(str), rows["product"], strict=True))
    assert not any(
        (row.customer, item) in owned for row in audience.itertuples() for item in row.offer.split(", ")
    )
    assert (tmp_path / "now.parquet").stat().st_mode & 0o077 == 0


def test_without_a_proven_journey_nothing_is_offered():
    learned = learn(
        mine(generate_table(customers=300, journeys=False), min_support="50%"), steps=10, rollouts=2
    )
    assert "no proven journey or follow-up" in repr(learned)
    assert "nothing to learn" in repr(learned)


def test_a_change_in_the_later_data_is_noticed():
    rows = [(c, c // 2, "a") for c in range(400)] + [
        (c, c // 2 + 1, "b") for c in range(400) if c < 300 or c % 10 == 0
    ]
    sequences = mine(
        pa.table(dict(zip(("customer", "time", "item"), zip(*rows, strict=True), strict=True)))
    ).sequences
    notes = retail(RetailData(sequences, GapTicks(), [[["a"], ["b"]]], ""), Retail(), WORKERS).notes
    assert "poorly for b: 98 takers predicted, 10 actual" in notes[0]


def test_too_little_data_is_explained():
    with pytest.raises(InputError, match="at least 4 periods"):
        make_environment(mine([[["a"], ["b"]]] * 2, min_count=2))

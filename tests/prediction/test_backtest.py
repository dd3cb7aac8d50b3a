"""What a backtest holds out, and how it measures."""

import json
import math
import random
import sys
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import seqmine
from seqmine.execution.workers import Workers
from seqmine.generate import generate_table
from seqmine.prediction.backtest import evaluation as backtest
from seqmine.prediction.backtest.scores import Backtest, mean_with_interval
from seqmine.settings import Compute
from seqmine.settings.prediction import BacktestSettings
from tests.mining.helpers import random_customers, sequences_of

CUTOFF = 7


def many_customers():
    draw = random.Random(0)
    return [customer for _ in range(20) for customer in random_customers(draw, "abcdefgh", baskets=6)]


def held_out(customer, holdout):
    """The positions of the baskets that nothing may learn from."""
    if holdout == "last-basket":
        return [len(customer) - 1]
    return [position for position, (time, _) in enumerate(customer) if time > CUTOFF]


def run(customers, holdout, weights=None, shards=1, threads=None, **options):
    cutoff = None if holdout == "last-basket" else CUTOFF
    settings = BacktestSettings.parse(
        {"holdout": holdout, "cutoff": cutoff, "top": 3, "min_count": 5} | options
    )
    return backtest.run_backtest(
        sequences_of(customers, weights, shards), settings, Workers.on_threads(Compute(threads=threads))
    )


@pytest.mark.parametrize("holdout", ["date", "every-step", "last-basket"])
def test_held_out_baskets_reach_neither_mining_nor_fitting(holdout, monkeypatch):
    """Whatever the held-out baskets hold, the patterns and the models are the same."""
    mine, fit, inform, learned = (
        backtest.mine_sequences,
        backtest.fit_to_sample,
        backtest.baseline_context,
        [],
    )

    def mine_and_keep(*arguments):
        found = mine(*arguments)
        learned.append(found.table.to_pylist())
        return found

    def keeping(learn):
        def learn_and_keep(*arguments):
            result = learn(*arguments)
            with np.printoptions(threshold=sys.maxsize):
                learned.append(repr(result))
            return result

        return learn_and_keep

    monkeypatch.setattr(backtest, "mine_sequences", mine_and_keep)
    monkeypatch.setattr(backtest, "baseline_context", keeping(inform))
    monkeypatch.setattr(backtest, "fit_to_sample", keeping(fit))
    customers = many_customers()
    altered = [
        [
            (time + 9, {"a", "h"}) if n in held_out(customer, holdout) else (time, items)
            for n, (time, items) in enumerate(customer)
        ]
        for customer in customers
    ]
    results = [run(data, holdout, threads=1) for data in (customers, altered)]
    assert len(learned) == 6
    assert learned[0]
    assert learned[:3] == learned[3:]
    assert results[0].score()["recall"] != results[1].score()["recall"]


def test_the_predictor_is_not_told_when_the_held_out_basket_came():
    customers = many_customers()
    delayed = [[(time + 50 * (time > CUTOFF), items) for time, items in customer] for customer in customers]
    assert run(customers, "date").summary() == run(delayed, "date", shards=4, threads=3).summary()


@pytest.mark.parametrize("holdout", ["date", "every-step", "last-basket"])
def test_measures_agree_with_plain_loops(holdout):
    customers = many_customers()
    weights = [1 + number % 3 for number in range(len(customers))]
    popularity = Counter()
    for customer, weight in zip(customers, weights, strict=True):
        for _, items in customer[: min(held_out(customer, holdout), default=None)]:
            popularity.update(dict.fromkeys(items, weight))
    result = run(customers, holdout, weights)
    for kind, keeps in {"all": lambda count: True, "repeat": bool, "new": lambda count: not count}.items():
        scores, scored_weights, shown = [], [], set()
        for customer, weight in zip(customers, weights, strict=True):
            for position in filter(None, held_out(customer, holdout)[: 1 if holdout == "date" else None]):
                own = Counter(item for _, items in customer[:position] for item in items)
                ranked = sorted(
                    (-own[item], -count, item) for item, count in popularity.items() if keeps(own[item])
                )
                listed = [item for _, _, item in ranked[:3]]
                shown.update(listed)
                if truth := {item for item in customer[position][1] if keeps(own[item])}:
                    gains = [1 / math.log2(rank + 2) for rank, item in enumerate(listed) if item in truth]
                    ideal = sum(1 / math.log2(rank + 2) for rank in range(min(3, len(truth))))
                    scores.append([len(gains) / len(truth), sum(gains) / ideal, bool(gains)])
                    scored_weights.append(weight)
        row = result.score("personal frequency", kind)
        assert row["baskets"] == len(scores)
        assert [row["recall"], row["ndcg"], row["hit_rate"]] == pytest.approx(
            np.average(scores, 0, scored_weights)
        )
        assert row["coverage"] == len(shown) / len(popularity)
        assert row["lead"] == pytest.approx(result.score("default", kind)["recall"] - row["recall"])
    assert Backtest.from_summary(json.loads(json.dumps(result.summary()))) == result


def test_intervals_draw_whole_customers():
    hits = np.arange(400.0) % 2
    _, low, high = mean_with_interval(
        np.repeat(hits, 9)[None], np.repeat(np.arange(400), 9), np.ones(3600, int)
    )
    assert [low[0], high[0]] == pytest.approx([0.5 - 1.96 * 0.025, 0.5 + 1.96 * 0.025], abs=0.006)


def test_a_kind_that_never_comes_has_no_figures():
    result = seqmine.backtest([[["a"], ["b"], ["c"], ["d"]]] * 5, holdout="last-basket")
    assert (result.score(items="repeat")["baskets"], result.score(items="repeat")["recall"]) == (0, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cutoff": "2031-01-01"}, "nothing to test. The data runs from 1 Jan 2025 to 3 Jan 2025"),
        ({"cutoff": "90d"}, "leaves nothing to learn from"),
        ({"cutoff": "soon"}, "--cutoff soon is not a date"),
        ({"cutoff": "1d", "holdout": "last-basket"}, "does not apply"),
        ({"cutoff": "2025-01-02"}, "no customer has both"),
    ],
)
def test_a_split_with_nothing_to_test_is_refused(options, message):
    frame = pd.DataFrame(
        {"customer": [1, 1, 2], "date": ["2025-01-01", "2025-01-02", "2025-01-03"], "item": "a"}
    )
    with pytest.raises(seqmine.InputError, match=message):
        seqmine.backtest(frame, **options)


def test_patterns_help_on_the_generated_shop():
    result = seqmine.backtest(generate_table(customers=10_000), holdout="every-step")
    assert result.score("default without patterns")["lead_low"] > 0
    assert result.score("default without patterns", "new")["lead_low"] > 0
    assert result.score("personal frequency")["lead_low"] > 0
    bands = result.calibration.to_pandas()
    assert np.average(abs(bands["predicted"] - bands["observed"]), weights=bands["predictions"]) < 0.03


def test_the_default_without_patterns_keeps_the_markov_chain():
    """The next item follows from the last one alone, so patterns have nothing to add."""
    draw, cycle = random.Random(0), [f"{number:02}" for number in range(30)]
    starts = [draw.randrange(30) for _ in range(300)]
    customers = [[[cycle[(start + step) % 30]] for step in range(draw.randint(3, 6))] for start in starts]
    result = seqmine.backtest(customers, holdout="last-basket", top=1)
    assert result.score("default without patterns")["recall"] == result.score()["recall"] == 1


def test_patterns_see_what_the_markov_chain_cannot():
    """The next item follows from the one before the last."""
    draw = random.Random(0)
    kinds = [draw.randrange(8) for _ in range(800)]
    customers = [[[str(kind)], ["between"], [str((kind + 1) % 8)]] for kind in kinds]
    dated = [
        [(number // 4 + step, set(items)) for step, items in enumerate(customer)]
        for number, customer in enumerate(customers)
    ]
    result = backtest.run_backtest(
        sequences_of(dated), BacktestSettings(holdout="every-step", top=1), Workers.on_threads(Compute())
    )
    assert result.score()["recall"] > 0.95
    assert result.score("default without patterns")["lead_low"] > 0.1


def test_the_default_matches_the_markov_chain_on_a_process_log(public_data):
    columns = {"customer": "CaseID", "time": "CompleteTimestamp", "item": "ActivityID"}
    result = seqmine.backtest(public_data / "helpdesk.csv", holdout="every-step", top=1, **columns)
    assert result.score()["hit_rate"] >= result.score("Markov chain")["hit_rate"] > 0.7


@pytest.mark.parametrize(
    ("items", "given", "top", "note"),
    [
        (4, None, 1, "has 1 item"),
        (10, None, 2, "has 2 items"),
        (60, None, 10, None),
        (4, 10, 10, "has them all"),
    ],
)
def test_a_list_is_much_shorter_than_the_catalogue(items, given, top, note):
    draw = random.Random(0)
    customers = [[[str(draw.randrange(items))] for _ in range(4)] for _ in range(200)]
    result = seqmine.backtest(customers, holdout="last-basket", top=given)
    assert result.top == top
    assert result.score()["recall"] == pytest.approx(min(1, top / items), abs=0.1)
    assert [note in line for line in result.notes if "list" in line] == [True] * bool(note)

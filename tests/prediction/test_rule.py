"""The pattern rule against its definition."""

import math
import random
import statistics
from fractions import Fraction
from itertools import combinations, pairwise

import pytest

import seqmine
from seqmine.execution.workers import Workers
from seqmine.matching import latest_occurrences as walk
from seqmine.prediction import pattern_rule
from seqmine.prediction.predictions import Predictor
from seqmine.settings import Compute, Settings
from seqmine.settings.prediction import PredictSettings
from tests import brute_force
from tests.mining.helpers import mined, random_customers, sequences_of

UNLIMITED = {"min_gap": 0, "max_gap": math.inf, "max_span": math.inf}


def occurrences(customer, steps, similarity, gaps):
    """The times of every choice of baskets that fits."""
    for baskets in combinations(customer, len(steps)):
        times = [time for time, _ in baskets]
        shares = [
            Fraction(len(items & set(step)), len(step))
            for (_, items), step in zip(baskets, steps, strict=True)
        ]
        if (
            min(shares) >= similarity
            and all(gaps["min_gap"] <= after - before <= gaps["max_gap"] for before, after in pairwise(times))
            and times[-1] - times[0] <= gaps["max_span"]
        ):
            yield times


def plain_rule(run, weights, scored, patterns, options):
    """(customer, pattern, prefix length) -> (remainder, confidence, time of the match, status)."""
    gaps = {name: options.get(name, unlimited) for name, unlimited in UNLIMITED.items()}
    similarity, target = Fraction(options.get("similarity", 1)), options.get("target")
    now = max(time for customer in scored for time, _ in customer)
    rows = {}
    for pattern in patterns:
        usual = range(1, len(pattern)) if target else [len(pattern) - 1]
        for length in [options["prefix_length"]] if "prefix_length" in options else usual:
            goals = [n + 1 for n in range(length, len(pattern)) if not target or target in pattern[n]]
            if not length or not goals:
                continue
            reached = pattern[: goals[0]] if target else pattern
            counts = [brute_force.count(run, steps, weights, **gaps) for steps in (reached, pattern[:length])]
            for number, customer in enumerate(scored):
                found = list(occurrences(customer, pattern[:length], similarity, gaps))
                had = set().union(*(items for _, items in customer))
                if not found or (
                    options.get("new_only") and had >= ({target} if target else set(pattern[length]))
                ):
                    continue
                end = max(times[-1] for times in found)
                alive = any(
                    now - times[-1] <= gaps["max_gap"] and now - times[0] <= gaps["max_span"]
                    for times in found
                )
                status = "open" if alive else "expired"
                if not target and any(occurrences(customer, pattern, similarity, gaps)):
                    status = "completed"
                if target and (not alive or any(time > end and target in items for time, items in customer)):
                    continue
                rows[str(number), str(pattern), length] = (
                    pattern[length:],
                    counts[0] / counts[1],
                    end,
                    status,
                )
    return rows


def apply_rule(run, weights, scored, options, shards=1):
    found = mined(
        run,
        weights,
        min_count=2,
        max_items=5,
        **{n: options[n] for n in [*UNLIMITED, "patterns"] if n in options},
    )
    settings = Settings.parse(options | {"method": "patterns"})
    predictions = Predictor(sequences_of(run, weights, shards), found.coded).predict(
        PredictSettings.select(settings), Workers.on_threads(settings), sequences_of(scored, None, shards)
    )
    return found.table["pattern"].to_pylist(), predictions.to_arrow().to_pylist()


def keyed(rows):
    return {
        (row["customer"], str(row["pattern"]), row["prefix_length"]): tuple(
            row[name] for name in ("remainder", "confidence", "matched_at", "status")
        )
        for row in rows
    }


def random_case(seed):
    draw = random.Random(seed)
    run = random_customers(draw, "abcd", customers=7)
    scored = run if draw.random() < 0.5 else random_customers(draw, "bcde")
    choices = {
        "patterns": ["all", "closed"],
        "prefix_length": [1, 2, 3],
        "similarity": ["0.5", "0.6", "0.3"],
        "min_gap": [1, 2],
        "max_gap": [3, 5],
        "max_span": [4, 7],
        "new_only": [True],
    }
    options = {name: draw.choice(values) for name, values in choices.items() if draw.random() < 0.4}
    return run, [draw.randint(1, 2) for _ in run], scored, options


@pytest.fixture(autouse=True)
def small_tiers(monkeypatch):
    monkeypatch.setattr(pattern_rule, "_FIRST_TIER", 0)
    monkeypatch.setattr(pattern_rule, "_TIER_GROWTH", 2)


def test_the_rule_agrees_with_brute_force():
    statuses = set()
    for seed in range(150):
        run, weights, scored, options = random_case(seed)
        patterns, rows = apply_rule(run, weights, scored, options, shards=1 + seed % 3)
        expected = plain_rule(run, weights, scored, patterns, options)
        assert (len(rows), keyed(rows)) == (len(expected), expected), (seed, options)
        assert rows == sorted(rows, key=lambda row: (int(row["customer"]), -row["confidence"], row["rank"]))
        statuses |= {row["status"] for row in rows}
    assert statuses == {"open", "completed", "expired"}


def test_a_target_lists_each_customer_by_their_best_pattern():
    listed = 0
    for seed in range(80):
        run, weights, scored, options = random_case(seed)
        options["target"] = min(run[0][-1][1])
        patterns, rows = apply_rule(run, weights, scored, options, shards=1 + seed % 2)
        expected, best = plain_rule(run, weights, scored, patterns, options), {}
        for (customer, _, _), (_, confidence, _, _) in expected.items():
            best[customer] = max(confidence, best.get(customer, 0))
        ranked = sorted(best.items(), key=lambda pair: (-pair[1], pair[0]))
        assert [(row["customer"], row["confidence"]) for row in rows] == ranked, (seed, options)
        assert all(expected[key] == value for key, value in keyed(rows).items())
        assert [row["rank"] for row in rows] == list(range(1, len(rows) + 1))
        listed += len(rows)
    assert listed > 50


def test_blocks_threads_and_top_change_no_row(monkeypatch):
    draw = random.Random(1)
    run = [customer for _ in range(30) for customer in random_customers(draw)]
    _, rows = apply_rule(run, None, run, {"threads": 1})
    monkeypatch.setattr(walk, "_MATCHES_A_BLOCK", 0)
    assert apply_rule(run, None, run, {"threads": 3})[1] == rows
    assert apply_rule(run, None, run, {"top": 2})[1] == [row for row in rows if row["rank"] <= 2] != rows


def test_the_usual_wait_is_the_median_time_to_the_next_step():
    run = brute_force.parse_customers("a@0 b@2 c@3 | a@0 b@4 c@14 | a@1 b@10 c@30 | a@5")
    waits = [apply_rule(run, None, run, {"prefix_length": length, "min_gap": 1})[1] for length in (1, 2)]
    assert {row["usual_wait"] for row in waits[0]} == {statistics.median([2, 4, 9])}
    assert {row["usual_wait"] for row in waits[1]} == {statistics.median([1, 10, 20])}


@pytest.mark.parametrize("limit", [5, 100_000])
def test_a_runs_measures_give_the_same_rows(shop_file, limit):
    found = seqmine.mine(shop_file, min_count=150, measure_limit=limit).measured()
    assert len(found) > 5
    settings, workers = PredictSettings(method="patterns", top=3), Workers.on_threads(Compute())
    reused, measured = (
        Predictor(found.sequences, found.coded, measures).predict(settings, workers).to_arrow().to_pylist()
        for measures in (found.to_arrow(), None)
    )
    assert reused == measured


@pytest.mark.parametrize(("similarity", "matches"), [(0.8, 1), ("80%", 1), (0.81, 0), (None, 0)])
def test_similarity_is_inclusive(similarity, matches):
    patterns = seqmine.mine([[list("abcde"), ["z"]]] * 2, min_count=2)
    rows = patterns.predict([[list("abcd")]], method="patterns", similarity=similarity).to_arrow()
    assert rows["remainder"].to_pylist() == [[["z"]]] * matches

"""The customer simulator: its counts, its assumptions and its advice."""

from collections import Counter
from random import Random

import numpy as np
import pyarrow as pa
import pytest

from seqmine import InputError, learn, mine
from seqmine.execution.resources import ONE_THREAD
from seqmine.execution.workers import Workers
from seqmine.learning.evaluation.comparison import solver_of
from seqmine.learning.retail.advice import advise
from seqmine.learning.retail.fit import Fit, State
from seqmine.learning.retail.model import retail
from seqmine.learning.retail.transitions import MONEY, Periods, count_transitions
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import code_patterns
from seqmine.settings.learning import Retail
from tests.mining.helpers import random_customers, sequences_of

JOURNEYS = [[["a"], ["b", "c"], ["d"]], [["e"], ["e"]]]
FIRST_STEPS = [0, 3]


def plain_moves(customers, weights, calendar, gaps):
    """Customer-periods, items bought, and final states, one period at a time."""
    moves, spend, final = Counter(), Counter(), Counter()
    for history, weight in zip(customers, weights, strict=True):
        baskets = [((time - calendar.origin) // calendar.length, (time, items)) for time, items in history]
        progress, state = {}, None
        for period in range(baskets[0][0], calendar.periods):
            bought, taken = [basket for when, basket in baskets if when == period], set()
            for time, items in bought:
                for number, journey in enumerate(JOURNEYS):
                    done, when, first, last = progress.pop(number, (0, period, time, time))
                    if time - last > gaps.max_gap or time - first > gaps.max_span:
                        done = 0
                    if done and time - last >= gaps.min_gap and items >= set(journey[done]):
                        taken.add(FIRST_STEPS[number] + done)
                        done, when, last = (done + 1) % len(journey), period, time
                    if done < 2 and items >= set(journey[0]):
                        done, when, first, last = 1, period, time, time
                    if done:
                        progress[number] = done, when, first, last
            progress = {number: at for number, at in progress.items() if period - at[1] < 8}
            leader = max(sorted(progress), key=lambda number: progress[number][1], default=None)
            idle = period - max(when for when, _ in baskets if when <= period)
            stage = 0 if leader is None else FIRST_STEPS[leader] + progress[leader][0]
            next_state = 5 * stage + sum(idle >= least for least in (1, 2, 4, 8))
            if state is not None:
                move = (int(period >= calendar.first_late), state, next_state, int(state // 5 in taken))
                moves[move] += weight
                spend[move] += weight * sum(len(items) for _, items in bought) * MONEY
            state = next_state
        final[state,] += weight
    return moves, +spend, final


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("gaps", [GapTicks(), GapTicks(min_gap=3, max_gap=7, max_span=10)])
def test_transitions_equal_a_plain_walk(seed, gaps):
    random = Random(seed)
    customers = random_customers(random, customers=30, baskets=12)
    customers = [[(time * (1 + seed % 4), items) for time, items in history] for history in customers]
    weights = [random.randint(1, 3) for _ in customers]
    sequences = sequences_of(customers, weights, shards=1 + seed % 3)
    periods = sequences.period[1] // 2 + 1
    calendar = Periods(0, 2, periods, periods * 3 // 4)
    journeys = code_patterns(pa.array(JOURNEYS), sequences.items)
    tally = count_transitions(sequences, journeys, gaps, calendar, Workers(ONE_THREAD))
    found = [
        {tuple(at): part[tuple(at)] for at in np.argwhere(part)}
        for part in (tally.moves, tally.spend, tally.final)
    ]
    assert found == list(plain_moves(customers, weights, calendar, gaps))


def one_chance(**assumptions):
    """One customer in four buys a stove for 100 in the period after a tent, and then nothing happens."""
    waiting = State(
        progress="tent",
        step="stove",
        recency=0,
        customers=1,
        step_spend=100,
        moves=[(1, True, 25, 130), (1, False, 75, 0)],
    )
    gone = State(progress="", step="", recency=4, customers=0, step_spend=0, moves=[(1, False, 9, 0)])
    about = {"journeys": [], "period": "", "periods": 4, "checked_from": "", "checks": []}
    fit = Fit(states=[waiting, gone], has_dates=True, has_values=True, basket_spend=130, **about)
    return retail(fit, Retail.parse({"margin": "50%", "offer_cost": 1} | assumptions), "a test")


@pytest.mark.parametrize(("lift", "gain"), [("20%", 1.5), (0.04, -0.5), (0, -1), (10, 36.5)])
def test_an_offers_gain_and_break_even_lift(lift, gain):
    environment = one_chance(lift=lift)
    action_indexes = solver_of(environment, 0.9).optimal_policy
    advice = advise(environment, 0.9, action_indexes, action_indexes)
    (row,) = advice["offers"]
    assert (row["gain"], row["break_even_lift"], row["offer"]) == pytest.approx((gain, 0.08, gain > 0))
    assert advice["break_even_lift"] == (pytest.approx(0.08) if gain > 0 else None)
    assert advice["assumptions"]["margin"] == {"value": 0.5, "stated": True}


def test_the_shop_is_solved_and_most_of_the_gain_from_offers_is_found(shop):
    learned = learn(shop, seeds=2, rollouts=10)
    values = {row.policy: row.value for row in learned.evaluation.comparisons}
    assert learned.policy_values == pytest.approx([values["optimal"]] * 2, rel=0.01)
    assert values["optimal"] > values["myopic"] > values["never offer"] > values["always offer"]
    assert values["learned"] - values["never offer"] > 0.8 * (values["optimal"] - values["never offer"])
    assert not any(given["stated"] for given in learned.advice["assumptions"].values())


def test_the_shops_fit_follows_planted_journeys_and_predicts_later_periods(shop):
    fit = Fit.model_validate(shop.details["fit"])
    assert {"tent > fuel, stove", "printer > ink"} < set(fit.journeys)
    assert len(fit.checks) == 3
    for check in fit.checks:
        assert check.predicted == pytest.approx(check.actual, rel=0.2)
        assert check.error < check.error_without_states / 2


def test_a_change_in_the_later_periods_is_noticed():
    rows = [(c, t, "ab"[t % 2]) for c in range(20) for t in range(40) if t < 30 or (t + c) % 10 == 0]
    table = pa.table(dict(zip(("customer", "time", "item"), zip(*rows, strict=True), strict=True)))
    notes = learn(mine(table, min_count=20, max_length=2), steps=10).environment.notes
    assert any("buys: 1 predicted, 0.1 actual" in note for note in notes)


@pytest.mark.parametrize(
    ("customers", "message"),
    [([[["a"]], [["a"]]], "no pattern of 2 to 5 baskets"), ([[["a"], ["b"]]] * 2, "at least 4 periods")],
)
def test_too_little_data_is_explained(customers, message):
    with pytest.raises(InputError, match=message):
        learn(mine(customers, min_count=2))

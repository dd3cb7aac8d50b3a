"""The exact solver and the simulator, against enumeration and known values."""

import math
from random import Random

import numpy as np
import pytest

from seqmine import InputError, learn
from seqmine.learning.api import make_environment
from seqmine.learning.environments.environment import AT_RANDOM
from seqmine.learning.environments.simulator import simulator_of
from seqmine.learning.evaluation.solver import solver_of
from tests.learning import plain


def optimum(environment, discount):
    solver = solver_of(environment, discount)
    return solver.start_value(solver.optimal_policy)


@pytest.mark.parametrize("discount", [0, 0.5, 0.99, 0.99999])
def test_the_optimum_is_the_best_of_all_policies(discount):
    for seed in range(15):
        rows = plain.random_rows(Random(seed), may_end=seed % 2)
        found = optimum(make_environment(plain.table_of(rows)), discount)
        assert found == pytest.approx(plain.best_value(rows, discount), rel=1e-8, abs=1e-9)


def test_a_large_table_is_solved_as_a_dense_one_would_be():
    rows = plain.random_rows(Random(0), states=1200, may_end=False)
    environment = make_environment(plain.table_of(rows))
    solver, space = solver_of(environment, 0.99), environment.space
    policy = space.entries[space.starts[:-1] + solver.optimal_policy]
    values = solver.state_values(solver.optimal_policy)
    assert values.mean() == pytest.approx(plain.policy_value(rows, policy, 0.99), rel=1e-10)
    assert np.maximum.reduceat(solver.choice_values(values), space.starts[:-1]) == pytest.approx(values)


def test_a_reward_is_found_at_the_end_of_a_long_corridor():
    rows = [(state, "back", max(state - 1, 0), 0, 1) for state in range(3000)]
    rows += [(state, "on", state + 1, int(state == 2999), 1) for state in range(3000)]
    found = optimum(make_environment(plain.table_of(rows)), 0.999)
    assert found == pytest.approx(np.mean(0.999 ** np.arange(3000)), rel=1e-10)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FrozenLake-v1", 0.5420259),
        ("FrozenLake8x8-v1", 0.4146404),
        ("Taxi-v4", 6.3274643),
        ("CliffWalking-v1", -12.2478977),
    ],
)
def test_known_start_values(name, value):
    assert optimum(make_environment(name), 0.99) == pytest.approx(value, abs=5e-8)


@pytest.mark.parametrize(("name", "value"), [("FrozenLake-v1", 14 / 17), ("CliffWalking-v1", -13)])
def test_undiscounted_values(name, value):
    assert optimum(make_environment(name), 1.0) == pytest.approx(value)


def test_a_policy_that_never_ends_costs_without_limit():
    environment = make_environment("CliffWalking-v1")
    assert solver_of(environment, 1.0).start_value(np.zeros(48, np.int32)) == -math.inf
    assert learn(environment, discount=1, steps=1, time_limit=1, seeds=1).summary()["policy_values"] == [None]


def test_an_optimum_without_limit_is_refused():
    with pytest.raises(InputError, match="discount below 1"):
        learn("stimulus", discount=1, steps=10)


@pytest.mark.parametrize(("observe", "best"), [("letter", 0), ("history", 5 / 13)])
def test_the_best_average_reward_of_stimulus(observe, best):
    solver = solver_of(make_environment("stimulus", observe=observe), 0.99)
    assert solver.best_average_reward() == pytest.approx(best, abs=1e-7)


def test_a_game_policy_is_valued_against_the_best_reply():
    # From 1 the mover loses. From 2 and 3 a random move wins by leaving 1, with chances 1/2 and 1/3;
    # leaving 2 would win only against a poor reply.
    solver = solver_of(make_environment("nim", rows=3), 1.0)
    assert solver.state_values(np.full(3, AT_RANDOM)) == pytest.approx([-1, 0, -1 / 3])


def test_the_lottery_has_the_tables_probabilities():
    rows = [(0, action, "", reward, 0) for action in range(40) for reward in range(action + 1)]
    counts = np.random.default_rng(0).choice([1, 1, 2, 50, 1000], len(rows))
    rows = [(*row[:4], count) for row, count in zip(rows, counts, strict=True)]
    dynamics = make_environment(plain.table_of(rows, [*plain.COLUMNS[:4], "count"])).dynamics
    sides, sizes = simulator_of(dynamics).outcomes, np.diff(dynamics.outcome_starts)
    splits = sides["split"][::2] / 2**32
    # An action's rewards are 0, 1, 2, ..., in the order of its outcomes.
    outcomes = np.repeat(dynamics.outcome_starts[:-1], 2 * sizes) + sides["reward"].astype(int)
    shares = np.bincount(outcomes, np.column_stack([splits, 1 - splits]).ravel())
    assert shares / np.repeat(sizes, sizes) == pytest.approx(dynamics.probabilities, abs=1e-9)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "Taxi-v4", "nim"])
def test_rollouts_agree_with_exact_values(name):
    judged = learn(name, discount=0.9, time_limit=200, steps=20_000, seeds=2, rollouts=10_000).evaluation
    for row in judged.comparisons:
        if name != "nim" or row.policy == "optimal":  # Perfect play need not be the best reply to poor play.
            margin = row.rollout_return.high - row.rollout_return.mean
            assert row.rollout_return.mean == pytest.approx(row.value, abs=2 * margin + 1e-6), row.policy


def test_rollouts_share_their_luck():
    optimal = learn("FrozenLake-v1", seeds=1, steps=2_000_000).evaluation.comparisons[1]
    assert optimal.rollout_return.high - optimal.rollout_return.mean > 0.01
    assert optimal.behind_learned.high - optimal.behind_learned.low < 0.005

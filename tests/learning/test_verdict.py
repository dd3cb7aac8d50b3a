"""The verdict on a training, and its wording."""

import gymnasium
import numpy as np
import pandas as pd
import pytest

from seqmine import learn, make_environment
from seqmine.learning.report.text import comparison_table


def test_a_share_is_of_the_way_from_random_to_optimal():
    table = pd.DataFrame(
        {"state": "s", "action": ["a", "b", "c"], "next_state": None, "reward": [1001, 1000, 1005]}
    )
    held = pd.DataFrame({"state": ["s"], "action": ["a"], "value": [2000]})
    summary = learn(table, steps=1, epsilon=0, learning_rate=0.01, initial_q=held, seeds=1).summary()
    assert (summary["gain_shares"], summary["converged"]) == (pytest.approx([-1 / 3]), False)


def test_too_little_training_is_not_blamed_on_exploration():
    said = repr(learn("FrozenLake-v1", algorithm="sarsa", steps=3000, rollouts=2))
    assert "Train for longer" in said
    assert "explor" not in said


def test_training_goes_on_for_the_seeds_that_have_not_converged():
    options = {"steps": 20_000, "seeds": 6, "rollouts": 2}
    stopped, continued = (
        learn("FrozenLake-v1", until_converged=on, **options).summary() for on in (False, True)
    )
    assert (stopped["converged"], continued["converged"]) == (False, True)
    for share, before, after in zip(
        stopped["gain_shares"], stopped["steps"], continued["steps"], strict=True
    ):
        assert (after > before) == (share < 0.99)
    alone = learn("FrozenLake-v1", until_converged=True, **options | {"seeds": 1, "seed": 5}).summary()
    assert alone["steps"] == continued["steps"][5:]


def test_only_a_default_budget_is_extended():
    assert learn("nim", rows="1,2", rollouts=2).summary()["training"]["until_converged"]
    assert not learn("nim", rows="1,2", episodes=5, rollouts=2).summary()["training"]["until_converged"]


def test_an_endless_cost_is_called_minus_infinity():
    summary = learn("CliffWalking-v1", discount=1, steps=10, seeds=1, rollouts=2).summary()
    assert comparison_table(summary)[1][0][:2] == ["learned", "minus infinity"]
    assert not summary["converged"]


def test_the_rules_and_the_start_are_shown():
    slippery, firm = (
        make_environment("FrozenLake-v1", gymnasium_options=f"is_slippery={on}") for on in ("true", "false")
    )
    assert "slippery" in slippery.details["rules"]
    assert "firm" in firm.details["rules"]
    assert "last one loses" in make_environment("nim").details["rules"]
    picture = learn(slippery, steps=10, seeds=1, rollouts=2).charts()["policy"]
    assert sum(text.startswith("S") for trace in picture.data[1:] for text in trace.text) == 1


def test_an_environment_may_seed_numpy():
    class Coin(gymnasium.Env):
        observation_space, action_space = gymnasium.spaces.Discrete(1), gymnasium.spaces.Discrete(2)

        def reset(self, seed=None, options=None):
            np.random.seed(seed)
            return 0, {}

        def step(self, action):
            return 0, float(action), True, False, {}

    assert learn(Coin(), steps=50, seeds=1, rollouts=2).policy_values == [1]

"""The learners: their updates, their exploration, and what they reach."""

import re
from itertools import product
from random import Random

import gymnasium
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from seqmine import InputError, learn, load_policy
from seqmine.learning.api import make_environment
from seqmine.learning.environments.environment import Environment, tabulate, transitions_of
from seqmine.learning.training.trainer import train
from seqmine.settings.learning import Training
from tests.learning import plain


def trained(environment, **options):
    return train(make_environment(environment), Training.parse({"seeds": 1} | options)).policies[0]


def bandit(*rewards):
    return plain.table_of([(0, action, "", reward, 1) for action, reward in enumerate(rewards)])


def test_sarsa_on_a_worked_trace():
    # The letters are a, c, a, b. The fourth turn's action is random, and seed 0 draws y.
    rows = [(turn, 0, min(turn + 1, 3), reward, 1) for turn, reward in enumerate([0, -5, 5, 0])]
    rows += [(turn, 1, min(turn + 1, 3), 0, 1) for turn in range(4)]
    table = tabulate(transitions_of(rows), np.eye(4)[0], "abc", "xy", observations=np.array([0, 2, 0, 1]))
    first = pa.table({"state": ["a", "b", "c"], "action": ["x"] * 3, "value": [1, 1, 1]})
    options = {"algorithm": "sarsa", "learning_rate": 0.1, "discount": 0.1, "random_every": 4, "seeds": 1}

    def value_after(steps, letter):
        learned = learn(
            Environment("trace", *table), initial_q=first, episodes=1, time_limit=steps, **options
        )
        return learned.policy.action_values(letter)["x"]

    assert [value_after(1, "a"), value_after(2, "c"), value_after(3, "a")] == pytest.approx(
        [0.91, 0.4091, 1.319]
    )


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
@pytest.mark.parametrize("exploration", [{"epsilon": 0.3}, {"random_every": 3}, {"noise": 0.5}])
def test_values_equal_a_plain_replay_of_the_steps(algorithm, exploration):
    gym = plain.Recorded(gymnasium.make("CliffWalkingSlippery-v1"))
    rates = {"learning_rate": 0.9, "learning_rate_decay": 10, "min_learning_rate": 0.2}
    policy = trained(
        gym, algorithm=algorithm, episodes=4, time_limit=10**6, discount=0.9, **rates, **exploration
    )
    expected = plain.replay(gym.trace, (48, 4), algorithm, 0.9, lambda n: max(0.2, 0.9 / (1 + n / 10)))
    assert policy.steps == len(gym.trace)
    assert policy.values == pytest.approx(expected.ravel())


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
def test_the_compiled_loop_takes_the_steps_that_gymnasium_does(algorithm):
    options = {"algorithm": algorithm, "steps": 3000, "time_limit": 50}
    played = trained(plain.Recorded(gymnasium.make("CliffWalking-v1")), **options)
    assert played.values.tolist() == trained("CliffWalking-v1", **options).values.tolist()


class Wide(gymnasium.Env):
    """Many actions, whose rewards often tie."""

    observation_space, action_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(20)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return int(self.np_random.integers(3)), int(self.np_random.integers(-2, 2)), False, False, {}


@pytest.mark.parametrize(("rate", "discount"), [(0.3, 0.9), (1, 0.5)])
def test_the_best_of_many_actions_is_kept_up_to_date(rate, discount):
    gym = plain.Recorded(Wide())
    policy = trained(gym, steps=3000, learning_rate=rate, discount=discount, epsilon=0.5)
    expected = plain.replay(gym.trace, (3, 20), "q-learning", discount, lambda _: rate)
    assert policy.values == pytest.approx(expected.ravel())


def test_a_cut_off_is_not_an_ending():
    table = plain.table_of([("on", "go", "on", 1, 1), ("off", "go", "", 1, 1)])
    policy = trained(table, learning_rate=1, discount=0.5, time_limit=1, steps=500)
    assert [policy.action_values(state)["go"] for state in ("on", "off")] == pytest.approx([2, 1])


@pytest.mark.parametrize(
    ("exploration", "share"),
    [
        ({"epsilon": 0}, 0),
        ({"epsilon": 0.2}, 0.1),
        ({"random_every": 4}, 0.125),
        ({"noise": 2**-0.5}, 0.1587),
        ({"epsilon": 1, "exploration_decay": 1000}, np.log(101) / 200),
        ({"epsilon": 1, "exploration_decay": 1, "min_exploration": 0.1}, 0.05),
    ],
)
def test_how_often_the_worse_action_is_tried(exploration, share):
    policy = trained(bandit(0, -1), learning_rate=1, steps=100_000, **exploration)
    assert policy.updates[1] / 100_000 == pytest.approx(share, abs=0.004)
    assert policy.values.tolist() == [0, -1], "noise is never stored"


def test_ties_are_broken_evenly():
    policy = trained(bandit(0, -1, 0, 0), epsilon=0, steps=30_000)
    assert policy.updates == pytest.approx([10_000, 1, 10_000, 10_000], rel=0.04)


def test_random_first_values_depend_on_the_seed():
    first, again, other = (trained("Taxi-v4", initial_q="random", steps=1, seed=n).values for n in (1, 1, 2))
    assert np.median(first) == pytest.approx(0.5, abs=0.1)
    assert first.tolist() == again.tolist() != other.tolist()


def test_threads_and_other_seeds_change_nothing():
    alone = learn("FrozenLake-v1", steps=20_000, seeds=1, seed=2, threads=1).policy
    together = learn("FrozenLake-v1", steps=20_000, seeds=3, threads=3).policies
    assert together[1].values.tolist() != alone.values.tolist() == together[2].values.tolist()


def test_scouting_changes_nothing(monkeypatch):
    table = plain.table_of(plain.random_rows(Random(0), states=50))
    unscouted = trained(table, steps=20_000)
    monkeypatch.setattr("seqmine.learning.training.trainer._CACHED_BYTES", 0)
    assert trained(table, steps=20_000).to_arrow() == unscouted.to_arrow()


@pytest.mark.parametrize(
    ("name", "options"),
    [("FrozenLake-v1", {"algorithm": "sarsa"}), ("nim", {"algorithm": "state-values"}), ("Blackjack-v1", {})],
)
def test_resuming_is_as_if_there_had_been_no_pause(name, options, tmp_path):
    learn(name, episodes=200, seeds=2, rollouts=2, **options).save(tmp_path / "training.parquet")
    resumed = learn(name, episodes=300, rollouts=2, resume=tmp_path / "training.parquet")
    straight = learn(name, episodes=500, seeds=2, rollouts=2, **options)
    for one, other in zip(resumed.policies, straight.policies, strict=True):
        assert one.to_arrow() == other.to_arrow()
        assert (one.steps, one.episodes) == (other.steps, 500)


def test_resuming_in_another_environment_is_refused():
    with pytest.raises(InputError, match="other states or actions"):
        learn("nim", rows="1,2", resume=learn("nim", rows="2,1", episodes=5))


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
def test_a_learner_recovers_when_the_rewards_change(algorithm):
    def corridor(left, right):
        rows = [(s, "left", s - 1 if s else "", left * (s == 0), 1) for s in range(6)]
        return plain.table_of(
            rows + [(s, "right", s + 1 if s < 5 else "", right * (s == 5), 1) for s in range(6)]
        )

    before = learn(corridor(10, 1), algorithm=algorithm, steps=500_000, seeds=3)
    after = learn(corridor(1, 10), resume=before, steps=500_000)
    assert [before.policy.act(3), after.policy.act(3)] == ["left", "right"]
    assert after.evaluation.curve[0].value.mean < 0.9 * after.optimal_value
    assert after.evaluation.regrets == [0, 0, 0]


@pytest.mark.parametrize("name", ["FrozenLake-v1", "FrozenLake8x8-v1", "Taxi-v4", "CliffWalking-v1"])
def test_the_defaults_come_within_one_percent(name):
    learned = learn(name, seeds=2, rollouts=2)
    assert learned.policy_values == pytest.approx([learned.optimal_value] * 2, rel=0.01)


@pytest.mark.parametrize("options", [{}, {"epsilon": 0.1, "learning_rate": 0.1}])
def test_on_the_cliff_sarsa_earns_more_and_q_learning_walks_less(options):
    bold, careful = (
        learn("CliffWalking-v1", algorithm=algorithm, seeds=2, steps=500_000, **options).evaluation
        for algorithm in ("q-learning", "sarsa")
    )
    assert min(careful.training_rewards) > max(bold.training_rewards)
    assert bold.comparisons[0].rollout_steps == 13 < careful.comparisons[0].rollout_steps <= 17


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
@pytest.mark.parametrize(("observe", "best"), [("letter", 0), ("history", 5 / 13)])
def test_stimulus_is_solved(observe, best, algorithm):
    judged = learn("stimulus", observe=observe, algorithm=algorithm, seeds=2, steps=2_000_000).evaluation
    assert judged.average_rewards == pytest.approx([best] * 2, abs=1e-7)


@pytest.mark.parametrize(
    ("rows", "winning", "algorithm"),
    [((1, 3, 5, 7), 335, "q-learning"), ((3, 4, 5), 101, "q-learning"), ((1, 3, 5, 7), 335, "state-values")],
)
def test_nim_has_a_winning_move_wherever_the_theory_does(rows, winning, algorithm):
    learned = learn("nim", rows=rows, algorithm=algorithm, episodes=20_000, seeds=20, rollouts=2)
    positions = [p for p in product(*(range(size + 1) for size in rows)) if any(p) and not plain.is_lost(p)]
    assert len(positions) == learned.evaluation.winning_positions == winning
    for policy, position in product(learned.policies, positions):
        taken, row = map(int, re.findall(r"\d+", policy.act(position)))
        assert plain.is_lost([size - taken * (place == row) for place, size in enumerate(position, 1)])
    assert learned.evaluation.winning_moves == [winning] * 20


def test_a_saved_policy_acts_in_gymnasium(tmp_path):
    learn("CliffWalking-v1", seeds=1, steps=100_000).policy.save(tmp_path / "policy.parquet")
    policy, gym = load_policy(tmp_path / "policy.parquet"), gymnasium.make("CliffWalking-v1")
    state = gym.reset()[0]
    for _ in range(13):
        state, _, ends, _, _ = gym.step(policy.act(state))
    assert ends
    with pytest.raises(InputError, match="no state '48'"):
        policy.act(48)
    with pytest.raises(InputError, match="no seed 7"):
        load_policy(tmp_path / "policy.parquet", seed=7)


def test_another_file_is_not_a_policy(tmp_path):
    (tmp_path / "notes.parquet").write_text("hello")
    with pytest.raises(InputError, match="not a policy"):
        load_policy(tmp_path / "notes.parquet")


@pytest.mark.parametrize(
    "edit",
    [
        lambda table: table.slice(1),
        lambda table: table.sort_by("action"),
        lambda table: table.drop_columns("value"),
    ],
)
def test_an_edited_policy_is_not_misread(edit, tmp_path):
    path = tmp_path / "policy.parquet"
    learn("nim", rows="2,2", episodes=10).policy.save(path)
    pq.write_table(edit(pq.read_table(path)), path)
    with pytest.raises(InputError, match="moved or removed"):
        load_policy(path)

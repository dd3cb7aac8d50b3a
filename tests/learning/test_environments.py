"""Gymnasium in both directions, and users' tables and logs."""

from random import Random

import gymnasium
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

from seqmine import BudgetError, InputError, learn
from seqmine.learning.api import make_environment
from seqmine.learning.environments.adapter import as_gymnasium
from tests.learning import plain

HEADER = "state,action,next_state,reward,probability\n"


@pytest.mark.parametrize(
    ("name", "options"), [("stimulus", {}), ("stimulus", {"observe": "letter"}), ("nim", {}), ("retail", {})]
)
def test_ours_pass_gymnasiums_check(name, options, shop):
    gym = as_gymnasium(shop if name == "retail" else make_environment(name, **options))
    check_env(gym, skip_render_check=True)
    assert gym.reset(seed=0)[1]["action_mask"].any()


def test_stimulus_pays_as_its_rule_says():
    gym, random = as_gymnasium(make_environment("stimulus", observe="letter")), Random(0)
    letter, before = "abc"[gym.reset(seed=0)[0]], ("", "")
    for _ in range(500):
        action = random.choice("xy")
        observation, reward, ends, _, _ = gym.step("xy".index(action))
        assert reward == (0 if (before[1], action) != ("x", "x") else 5 if before[0] + letter == "ca" else -5)
        assert not ends
        before, letter = (letter, action), "abc"[observation]


def test_an_environment_without_a_table_is_played():
    learned = learn("Blackjack-v1", seeds=1, steps=10_000, rollouts=500)
    assert learned.optimal_value is None
    assert learned.policy.act((20, 10, False)) == 0
    assert learned.evaluation.comparisons[-1].behind_learned.low > 0, "better than random"


def test_a_table_that_is_not_followed_is_not_trusted():
    doubled = gymnasium.wrappers.TransformReward(gymnasium.make("Taxi-v4"), lambda reward: 2 * reward)
    assert make_environment(doubled).dynamics is None
    assert make_environment("Taxi-v4", gymnasium_options="fickle_passenger=true").dynamics is None


def test_gymnasium_options_reach_the_environment():
    learned = learn("FrozenLake-v1", gymnasium_options=["is_slippery=False"], steps=10)
    assert learned.optimal_value == pytest.approx(0.99**5)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("CartPole-v1", {}, "Only discrete states"),
        ("Pendulum-v1", {}, "Only discrete actions"),
        ("stimulis", {}, "Did you mean 'stimulus'"),
        ("Taxi-v99", {}, "cannot make 'Taxi-v99'"),
        ("missing.csv", {}, "no file missing.csv"),
        (None, {}, "Name an environment"),
        ("nim", {"rows": "1,0"}, "--rows"),
        ("nim", {"lift": 0.1}, "--lift is an option of retail"),
        ("nim", {"epsilon": 0.1, "noise": 1}, "only one of --epsilon and --noise"),
        ("nim", {"episode": 1}, "Did you mean 'episodes'"),
        ("stimulus", {"algorithm": "state-values"}, "for games"),
        ("stimulus", {"discount": 1.5}, "--discount"),
        ("Blackjack-v1", {"random_starts": True}, "needs a transition table"),
    ],
)
def test_bad_options_are_named(name, options, message):
    with pytest.raises(InputError, match=message):
        learn(name, **options)


def test_a_huge_game_is_refused_at_once():
    with pytest.raises(BudgetError, match="--rows"):
        learn("nim", rows=[99] * 9)


def test_a_users_table_is_solved_whatever_its_order():
    rows = plain.random_rows(Random(3), states=5)
    learned, reversed_ = (
        learn(plain.table_of(order), discount=0.9, seeds=1, steps=10**6) for order in (rows, rows[::-1])
    )
    assert learned.policy_values == pytest.approx([plain.best_value(rows, 0.9)])
    assert learned.policy.to_arrow() == reversed_.policy.to_arrow()


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "Machine.csv"
    text = "State;Action;Next State;Reward;Probability;Start\r\n"
    text += "neu;läuft; neu ;1;0.33;TRUE\r\nneu;läuft;alt;1;0.33;\r\nneu;läuft;Schrott;1;0.33;\r\n"
    text += "alt;läuft;;2;1;FALSE\r\n"
    path.write_text(text, encoding="utf-8-sig")
    learned = learn(path, discount=1, steps=100)
    assert learned.optimal_value == pytest.approx(2.5)
    assert learned.policy.act("alt") == "läuft"
    assert any("'Schrott'" in note for note in learned.environment.notes)


def test_a_log_is_counted_and_its_cut_offs_go_on():
    log = pd.DataFrame(
        [(1, "a", 0, 1.0, "b", False), (1, "b", 0, 4.0, "a", True), (2, "a", 0, 0.0, "b", False)],
        columns=["episode", "state", "action", "reward", "next_state", "done"],
    )
    assert learn(log, discount=0.5, steps=100).optimal_value == pytest.approx(0.5 + 0.5 * 4)


def test_a_policy_learned_from_a_log_works_in_the_real_environment():
    gym, random = plain.Recorded(gymnasium.make("FrozenLake-v1", is_slippery=False)), Random(0)
    gym.reset(seed=0)
    for _ in range(5000):
        if any(gym.step(random.randrange(4))[2:4]):
            gym.reset()
    log = pd.DataFrame(gym.trace, columns=["state", "action", "reward", "next_state", "terminated"])
    policy, state = learn(log, seeds=1, steps=100_000).policy, gym.reset()[0]
    for _ in range(6):
        state, reward, *_ = gym.step(policy.act(state))
    assert reward == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "a,go,a,1,0.5\n", "row 1: the probabilities of action 'go' in state 'a' add up to 0.5"),
        (HEADER + "a,go,a,1,1\nb,go,a,lots,1\n", "row 2: reward is 'lots'"),
        (HEADER + "a,go,a,nan,1\n", "reward is 'nan'"),
        (HEADER + "a,go,a,1e999,1\n", "reward is '1e999'"),
        (HEADER + "a,go,a,1,-1\n", "from 0 to 1"),
        (HEADER + "a,,a,1,1\n", "action is ''"),
        ("state,action,reward\na,go,1\n", "no column 'next_state'"),
        ("state,action,next_state,reward,done\na,go,a,1,maybe\n", "true or false"),
        ("state,action,next_state,reward,start\na,go,a,1,no\n", "no episode begins"),
        (HEADER, "no rows"),
    ],
)
def test_a_bad_table_names_its_fault(text, message, tmp_path):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        learn(tmp_path / "table.csv")


def test_first_values_must_name_real_states():
    with pytest.raises(InputError, match="row 1: state is 'z'"):
        learn("stimulus", initial_q=pd.DataFrame({"state": ["z"], "action": ["x"], "value": [1]}))


def test_two_columns_for_one_role_are_refused():
    table = plain.table_of([("a", "x", "", 1, 5)], [*plain.COLUMNS[:4], "Reward"])
    with pytest.raises(InputError, match="both 'reward' and 'Reward'"):
        make_environment(table)


def test_the_taxis_actions_have_gymnasiums_names():
    assert make_environment("Taxi-v4").details["actions"] == [
        "south",
        "north",
        "east",
        "west",
        "pick up",
        "drop off",
    ]

"""How good the frozen policies are: exactly where there is a table, and always in rollouts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.learning.environments.environment import Environment
from seqmine.learning.environments.simulator import FOR_ROLLOUTS, key_of
from seqmine.learning.evaluation.convergence import CONVERGED, NO_DIFFERENCE, GainScale
from seqmine.learning.evaluation.rollouts import RETURN, REWARD, STEPS, RolloutOptions, roll_out
from seqmine.learning.evaluation.solver import FEW_STATES, Solver, solver_of
from seqmine.learning.training.options import TIME_LIMIT, discount_of
from seqmine.learning.training.trainer import Trained

_LONGEST_ROLLOUT = 10_000
_BYTES_A_ROLLOUT = 56


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Estimate(_Record):
    """A mean with its 95% interval, which one sample doesn't have."""

    mean: float
    low: float | None = None
    high: float | None = None


class PolicyComparison(_Record):
    policy: str
    value: float | None
    """Exact, and without a time limit."""
    rollout_return: Estimate
    """Discounted, within the time limit."""
    behind_learned: Estimate
    """The learned policies' return less this one's, episode by episode."""
    rollout_reward: float
    """Not discounted."""
    rollout_steps: float


class CurvePoint(_Record):
    """A checkpoint, with intervals across the seeds."""

    steps: float
    value: Estimate | None
    reward: Estimate | None
    """Earned an episode since the checkpoint before, exploration and all."""


class Evaluation(_Record):
    """A value is a mean over the start states. Each list has one entry for each seed, unless it says."""

    optimal_value: float | None
    """`None` without a table, where `policy_values` are means of rollouts."""
    policy_values: list[float]
    mean_value: Estimate
    regrets: list[float] | None = None
    baseline: str | None = None
    gain_shares: list[float] | None = None
    """The share of the way from the baseline to the optimum."""
    converged: bool | None = None
    best_seed: int
    training_rewards: list[float]
    """The mean reward of an episode while training."""
    optimal_average_reward: float | None = None
    """A step, in the long run. Only for a small table in which no episode ends."""
    average_rewards: list[float] | None = None
    winning_positions: int | None = None
    """In a game, the positions from which a win can be forced."""
    winning_moves: list[int] | None = None
    """In how many of those the policy's move keeps the win."""
    rollouts: int
    rollout_time_limit: int
    comparisons: list[PolicyComparison]
    """The learned policies together, then each baseline."""
    curve: list[CurvePoint]
    optimal_policy: list[int] = []
    """For each observation."""
    mistakes: list[int] = []
    """The observations at which the best seed's action is not optimal."""


def evaluate(environment: Environment, trained: Trained, rollouts: int, resources: Resources) -> Evaluation:
    # The threads of BLAS would make the last digits depend on their number, and crawl on a busy machine.
    with threadpool_limits(1):
        return _evaluate(environment, trained, rollouts, resources)


def _evaluate(environment: Environment, trained: Trained, rollouts: int, resources: Resources) -> Evaluation:
    training = trained.training
    discount, learned = discount_of(training), [policy.greedy_actions for policy in trained.policies]
    solver = solver_of(environment, discount)
    baselines = _baselines(environment, solver)
    time_limit = min(training.time_limit or TIME_LIMIT, _LONGEST_ROLLOUT)
    if training.random_starts and "time_limit" not in environment.defaults:
        time_limit = max(time_limit, TIME_LIMIT)  # Short episodes spread the training; they are not the task.
    policies = [*learned, *baselines.values()]
    resources.require(len(policies) * rollouts * _BYTES_A_ROLLOUT, "Playing", "Give fewer --rollouts.")
    options = RolloutOptions(rollouts, time_limit, discount, key_of(training.seed, FOR_ROLLOUTS))
    played = roll_out(
        environment, policies, baselines["optimal"] if environment.is_game else None, options, resources
    )
    on_the_way = [point.action_indexes for points in trained.checkpoints for point in points]
    exact = _exact_values(solver, policies + on_the_way, resources)
    values = np.array(exact if solver else played[:, :, RETURN].mean(axis=1), float)[: len(learned)]
    best, together = int(np.nan_to_num(values, nan=-np.inf).argmax()), played[: len(learned)].mean(axis=0)
    comparisons = [_compare("learned", estimate(values).mean if solver else None, together, together)]
    for place, name in enumerate(baselines, len(learned)):
        comparisons.append(_compare(name, exact[place], played[place], together))
    return Evaluation(
        policy_values=values.tolist(),
        mean_value=estimate(values),
        best_seed=trained.policies[best].seed,
        training_rewards=[points[-1].earned / points[-1].episodes for points in trained.checkpoints],
        rollouts=rollouts,
        rollout_time_limit=time_limit,
        comparisons=comparisons,
        curve=_curve(trained, np.array(exact[len(policies) :], float).reshape(len(learned), -1)),
        **(
            _against_optimum(environment, solver, learned, values, best)
            if solver
            else {"optimal_value": None}
        ),
    )


def estimate(samples: Floats) -> Estimate:
    """Student's interval.

    >>> estimate(np.array([2.0, 2.0]))
    Estimate(mean=2.0, low=2.0, high=2.0)
    """
    with np.errstate(invalid="ignore"):
        mean = float(samples.mean())
    if len(samples) < 2 or not np.isfinite(mean):
        return Estimate(mean=mean)
    margin = float(stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / np.sqrt(len(samples)))
    return Estimate(mean=mean, low=mean - margin, high=mean + margin)


def _baselines(environment: Environment, solver: Solver | None) -> Mapping[str, Int32s]:
    solved = {"optimal": solver.optimal_policy, "myopic": solver.myopic_policy()} if solver else {}
    return solved | environment.baseline_policies


def _exact_values(solver: Solver | None, policies: list[Int32s], resources: Resources) -> list[float | None]:
    if solver is None:
        return [None] * len(policies)
    distinct = {action_indexes.tobytes(): action_indexes for action_indexes in policies}
    values = dict(zip(distinct, resources.map(solver.start_value, distinct.values()), strict=True))
    return [values[action_indexes.tobytes()] for action_indexes in policies]


def _compare(name: str, value: float | None, played: Floats, learned: Floats) -> PolicyComparison:
    return PolicyComparison(
        policy=name,
        value=value,
        rollout_return=estimate(played[:, RETURN]),
        behind_learned=estimate(learned[:, RETURN] - played[:, RETURN]),
        rollout_reward=played[:, REWARD].mean(),
        rollout_steps=played[:, STEPS].mean(),
    )


def _curve(trained: Trained, values: Floats) -> list[CurvePoint]:
    """`values` is (seeds, checkpoints), and not a number where there is no exact value."""
    totals = np.array([[point[:3] for point in points] for points in trained.checkpoints], float)
    steps, episodes, earned = (
        totals[:, :, 0],
        *np.diff(totals[:, :, 1:], axis=1, prepend=0).transpose(2, 0, 1),
    )
    return [
        CurvePoint(
            steps=steps[:, n].mean(),
            value=estimate(values[:, n]) if np.isfinite(values[:, n]).all() else None,
            reward=estimate(earned[:, n] / episodes[:, n]) if episodes[:, n].all() else None,
        )
        for n in range(values.shape[1])
        if episodes[:, n].any()
    ]


def _against_optimum(
    environment: Environment, solver: Solver, learned: list[Int32s], values: Floats, best: int
) -> dict[str, Any]:
    optimal, firsts = solver.optimal_policy, solver.dynamics.choice_starts[:-1]
    optimum = solver.start_value(optimal)
    scale = GainScale(environment, solver)
    shares = [scale.share(value) for value in values.tolist()]
    facts: dict[str, Any] = {
        "baseline": scale.baseline_name,
        "gain_shares": shares,
        "converged": min(shares) >= CONVERGED,
        "optimal_value": optimum,
        "regrets": np.where(optimum - values <= NO_DIFFERENCE * abs(optimum), 0, optimum - values).tolist(),
        "optimal_policy": optimal.tolist(),
        "mistakes": np.flatnonzero(learned[best] != optimal).tolist(),
    }
    if not solver.hides_state:
        action_values = solver.choice_values(solver.state_values(optimal))
        is_as_good = np.isclose(
            action_values[firsts + learned[best]], action_values[firsts + optimal], NO_DIFFERENCE, 0
        )
        facts["mistakes"] = np.flatnonzero(~is_as_good).tolist()
    if solver.is_endless and len(firsts) <= FEW_STATES:
        facts["optimal_average_reward"] = solver.best_average_reward()
        facts["average_rewards"] = [solver.average_reward(action_indexes) for action_indexes in learned]
    if solver.is_game:
        undiscounted = Solver(solver.dynamics, 1.0, is_game=True)
        results = undiscounted.state_values(undiscounted.optimal_policy)
        wins = undiscounted.choice_values(results) > 0
        facts["winning_positions"] = int((results > 0).sum())
        facts["winning_moves"] = [int(wins[firsts + action_indexes].sum()) for action_indexes in learned]
    return facts

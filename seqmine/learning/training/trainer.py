"""Training: a learner for each seed, in parallel, with checkpoints along the way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.kernels.arrays import Floats, Int32s
from seqmine.learning.environments.environment import ActionSpace, Environment, greedy_actions
from seqmine.learning.environments.simulator import FOR_TRAINING, FOR_VALUES, Simulator, key_of, simulator_of
from seqmine.learning.evaluation.convergence import GainScale
from seqmine.learning.evaluation.solver import solver_of
from seqmine.learning.policy import Policy
from seqmine.learning.training.learners import (
    STATE_VALUES,
    Positions,
    TrainingTime,
    UpdateRule,
    play_episodes,
)
from seqmine.learning.training.options import discount_of, options_in_force, update_rule
from seqmine.learning.training.python_stepped import play_stepped
from seqmine.learning.training.q_table import q_table_of
from seqmine.settings import Compute
from seqmine.settings.learning import Budgets, Exploration, Training

_CHECKPOINTS = (4, 40)
_OUTCOMES_TO_JUDGE = 4_000_000
"""Every checkpoint is solved exactly later on, so large tables get fewer."""
_FIRST_CHECKPOINT = {"steps": 1000, "episodes": 10}
_STEPS_A_ROUND = 10_000_000
_PARTS_OF_A_BUDGET, _MOST_BUDGETS, _MOST_STEPS = 4, 10, 400_000_000
"""Bounds on training on until converged."""
_NO_BOUND = 2**62
_BYTES_AN_ENTRY = 120
_PREFETCHED_EPISODES, _LONGEST_PREFETCHED, _CACHED_BYTES = 32, 32, 2**21
"""Prefetching pays where the table is too large for the processor's cache and episodes are short."""


class Checkpoint(NamedTuple):
    """Totals since this training began."""

    steps: int
    episodes: int
    earned: float
    action_indexes: Int32s
    """The policy, had training stopped here."""


@dataclass(frozen=True)
class Trained:
    training: Training
    policies: tuple[Policy, ...]
    checkpoints: tuple[tuple[Checkpoint, ...], ...]
    """For each policy, equally many."""


def train(
    environment: Environment,
    settings: Training,
    resources: Resources | None = None,
    *,
    initial_values: Floats | None = None,
    resumed: Sequence[Policy] = (),
) -> Trained:
    """Train new learners, from `initial_values` (one for each entry) if given, or `resumed` ones further.

    A resumed learner keeps its seed, and the options that `settings` leaves unset but for its budget.
    """
    resources = resources or Resources.of(Compute())
    if resumed:
        _check_same_space(resumed[0], environment)
        settings = _continued(resumed, settings)
    training = options_in_force(environment, settings)
    size = training.seeds * len(environment.space.entries) * _BYTES_AN_ENTRY
    resources.require(size, f"Training {training.seeds} learners", "Give fewer --seeds.")
    seeds = range(training.seed, training.seed + training.seeds)
    policies = resumed or [_untrained(environment, training, seed, initial_values) for seed in seeds]
    if environment.dynamics is None:
        simulator, resources = None, replace(resources, threads=1)  # There is one, and Python steps it.
    else:
        simulator = simulator_of(environment.dynamics, random_starts=bool(training.random_starts))
    learners = [_Learner(environment, training, simulator, policy) for policy in policies]
    _reach_checkpoints(learners, resources)
    if training.until_converged and (solver := solver_of(environment, discount_of(training))):
        _train_on(learners, GainScale(environment, solver), training, resources)
    return Trained(
        training,
        tuple(learner.policy() for learner in learners),
        tuple(tuple(learner.checkpoints) for learner in learners),
    )


def _train_on(learners: list["_Learner"], scale: GainScale, training: Training, resources: Resources) -> None:
    """Give each seed that has not converged more of the budget, a part at a time. The solver only says when to stop."""
    budget = training.episodes or training.steps or 0
    part = max(budget // _PARTS_OF_A_BUDGET, 1)
    for _ in range((min(_MOST_BUDGETS * budget, _MOST_STEPS) - budget) // part):
        with threadpool_limits(1):
            learners = [
                each for each in learners if not scale.has_converged(each.checkpoints[-1].action_indexes)
            ]
        if not learners:
            return
        for learner in learners:
            learner.postpone_last_checkpoint(part)
        _reach_checkpoints(learners, resources)


def _reach_checkpoints(learners: list["_Learner"], resources: Resources) -> None:
    while unfinished := [learner for learner in learners if learner.checkpoint_times]:
        resources.map(_Learner.advance, unfinished)


class _Learner:
    """One seed in training. It advances a little at a time, so that Ctrl-C is soon heard."""

    def __init__(
        self, environment: Environment, training: Training, simulator: Simulator | None, policy: Policy
    ) -> None:
        self._environment, self._training, self._began = environment, training, policy
        rule, key = update_rule(training, is_game=environment.is_game), key_of(policy.seed, FOR_TRAINING)
        is_large = simulator is not None and simulator.outcomes.nbytes > _CACHED_BYTES
        self._q_table = q_table_of(
            policy, _PREFETCHED_EPISODES if is_large and rule.time_limit <= _LONGEST_PREFETCHED else 0
        )
        self._positions = _positions_of(policy, environment, rule)
        if simulator is None:
            self._play = partial(play_stepped, environment, self._q_table, rule, key)
        else:
            self._play = partial(play_episodes, simulator, self._q_table, self._positions, rule, key)
        self._progress, self._earned = TrainingTime(policy.steps, policy.episodes), 0.0
        self.checkpoint_times = _checkpoint_times(environment, training, self._progress)
        self.checkpoints: list[Checkpoint] = []

    def advance(self) -> None:
        pause = self._progress.turn + _STEPS_A_ROUND
        while self.checkpoint_times and self._progress.turn < pause:
            goal = self.checkpoint_times[0]
            turn, episode, earned = self._play(self._progress, goal._replace(turn=min(goal.turn, pause)))
            self._progress, self._earned = TrainingTime(turn, episode), self._earned + earned
            if turn >= goal.turn or episode >= goal.episode:
                self._checkpoint()
                del self.checkpoint_times[0]

    def postpone_last_checkpoint(self, more: int) -> None:
        """So that every seed has equally many."""
        self.checkpoints.pop()
        self.checkpoint_times.append(_time_after(self._progress, more, self._training))

    def policy(self) -> Policy:
        return Policy(
            self._environment.space,
            self._q_table.values,
            self._q_table.updates,
            self._q_table.visits,
            self._environment.name,
            self._began.seed,
            *self._progress,
            self._training.model_dump(exclude_none=True, exclude={"initial_q", "resume", "seed", "seeds"}),
        )

    def _checkpoint(self) -> None:
        q_table, positions = self._q_table, self._positions
        if len(positions.after):
            q_table.values[:] = positions.values[positions.after]
            q_table.updates[:] = positions.updates[positions.after]
        action_indexes = greedy_actions(q_table.values, self._environment.space.starts)
        steps, episodes = (
            self._progress.turn - self._began.steps,
            self._progress.episode - self._began.episodes,
        )
        self.checkpoints.append(Checkpoint(steps, episodes, self._earned, action_indexes))


def _checkpoint_times(
    environment: Environment, training: Training, begun: TrainingTime
) -> list[TrainingTime]:
    """Where to checkpoint: evenly spaced on a logarithmic scale."""
    unit = "episodes" if training.episodes else "steps"
    budget = getattr(training, unit)
    outcomes = len(environment.dynamics.rewards) if environment.dynamics else 1
    count = int(np.clip(_OUTCOMES_TO_JUDGE // outcomes, *_CHECKPOINTS))
    marks = np.geomspace(min(_FIRST_CHECKPOINT[unit], budget), budget, count).round().astype(np.int64)
    return [_time_after(begun, mark, training) for mark in np.unique(marks).tolist()]


def _time_after(begun: TrainingTime, amount: int, training: Training) -> TrainingTime:
    """`amount` is in the budget's unit."""
    if training.episodes:
        return TrainingTime(_NO_BOUND, begun.episode + amount)
    return TrainingTime(begun.turn + amount, _NO_BOUND)


def _untrained(environment: Environment, training: Training, seed: int, values: Floats | None) -> Policy:
    space, entries = environment.space, len(environment.space.entries)
    if values is None:
        random = np.random.default_rng(key_of(seed, FOR_VALUES))
        values = random.random(entries) if training.initial_q == "random" else np.zeros(entries)
    counts = np.zeros(entries, np.int64), np.zeros(len(space.states), np.int64)
    return Policy(space, values, *counts, environment.name, seed)


def _positions_of(policy: Policy, environment: Environment, rule: UpdateRule) -> Positions:
    if rule.algorithm != STATE_VALUES or environment.dynamics is None:
        return Positions(np.empty(0, np.uint32), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))
    _, a_move_there, after = np.unique(
        environment.dynamics.next_states, return_index=True, return_inverse=True
    )
    played = np.empty(rule.time_limit, np.int64)
    return Positions(
        after.astype(np.uint32), policy.values[a_move_there], policy.updates[a_move_there], played
    )


def _continued(resumed: Sequence[Policy], settings: Training) -> Training:
    given = settings.model_dump(include=set(Training.model_fields), exclude_unset=True, exclude_none=True)
    if (
        given.get("seeds", len(resumed)) != len(resumed)
        or given.get("seed", resumed[0].seed) != resumed[0].seed
    ):
        raise InputError("--resume goes on with the seeds that were saved. Leave out --seeds and --seed.")
    overruled = set(Budgets.model_fields)
    if "learning_rate" in given:
        overruled |= {"learning_rate_decay", "min_learning_rate"}
    if given.keys() & (ways := set(Exploration.alternatives)):
        overruled |= ways | {"exploration_decay", "min_exploration"}
    kept = {name: value for name, value in resumed[0].options.items() if name not in overruled}
    return Training.parse(kept | given | {"seed": resumed[0].seed, "seeds": len(resumed)})


def _check_same_space(policy: Policy, environment: Environment) -> None:
    def contents(space: ActionSpace) -> tuple[object, ...]:
        return space.states, space.actions, space.starts.tobytes(), space.entries.tobytes()

    if contents(policy.space) != contents(environment.space):
        raise InputError(
            f"The policy to resume was trained on other states or actions ({policy.environment}) than "
            f"{environment.name} has. To start from the values that do apply, give it as --initial-q."
        )

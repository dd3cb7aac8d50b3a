"""Training: a learner for each seed, in parallel, with checkpoints along the way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from seqmine.arrays import Floats, Int32s
from seqmine.errors import InputError
from seqmine.learning.environment import Environment, Menu, best_picks
from seqmine.learning.learners import STATE_VALUES, Memory, Positions, Rule, Stint, play_episodes, rank_all
from seqmine.learning.policy import Policy
from seqmine.learning.regime import regime_of, rule_of
from seqmine.learning.simulator import FOR_TRAINING, FOR_VALUES, key_of, simulator_of
from seqmine.resources import Resources
from seqmine.settings import Compute
from seqmine.settings.learning import Exploration, Training

_CHECKPOINTS = (4, 40)
_OUTCOMES_TO_JUDGE = 4_000_000
"""Every checkpoint is solved exactly later on, so large tables get fewer."""
_FIRST_CHECKPOINT = {"steps": 1000, "episodes": 10}
_STEPS_A_ROUND = 10_000_000
_NO_BOUND = 2**62
_BYTES_AN_ENTRY = 120

Play = Callable[[Memory, Positions, Rule, Stint], tuple[int, int, float]]
"""As `play_episodes`, for one environment."""


class Checkpoint(NamedTuple):
    """Totals since this training began."""

    steps: int
    episodes: int
    earned: float
    picks: Int32s
    """The policy, had training stopped here."""


@dataclass(frozen=True)
class Trained:
    regime: Training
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
        _check_same_menu(resumed[0], environment)
        settings = _continued(resumed, settings)
    regime = regime_of(environment, settings)
    size = regime.seeds * len(environment.menu.entries) * _BYTES_AN_ENTRY
    resources.require(size, f"Training {regime.seeds} learners", "Give fewer --seeds.")
    seeds = range(regime.seed, regime.seed + regime.seeds)
    policies = resumed or [_untrained(environment, regime, seed, initial_values) for seed in seeds]
    if environment.dynamics is None:
        from seqmine.learning.live import play_live

        play: Play = partial(play_live, environment)
        resources = replace(resources, threads=1)  # There is one simulator, and Python steps it.
    else:
        simulator = simulator_of(environment.dynamics, random_starts=bool(regime.random_starts))
        play = partial(play_episodes, simulator)
    learners = [_Learner(environment, regime, play, policy) for policy in policies]
    while unfinished := [learner for learner in learners if learner.milestones]:
        resources.map(_Learner.advance, unfinished)
    return Trained(
        regime,
        tuple(learner.policy() for learner in learners),
        tuple(tuple(learner.checkpoints) for learner in learners),
    )


class _Learner:
    """One seed in training. It advances a little at a time, so that Ctrl-C is soon heard."""

    def __init__(self, environment: Environment, regime: Training, play: Play, policy: Policy) -> None:
        self._environment, self._regime, self._began = environment, regime, policy
        self._rule = rule_of(regime, is_game=environment.is_game)
        self._memory, self._positions = _memory_of(policy), _positions_of(policy, environment, self._rule)
        self._play = partial(play, self._memory, self._positions, self._rule)
        self._key = key_of(policy.seed, FOR_TRAINING)
        self._steps, self._episodes, self._earned = 0, 0, 0.0
        self.milestones = _milestones(environment, regime)
        self.checkpoints: list[Checkpoint] = []

    def advance(self) -> None:
        before, pause = self._began.steps, self._steps + _STEPS_A_ROUND
        while self.milestones and self._steps < pause:
            steps, episodes = self.milestones[0]
            stint = Stint(
                self._key, before + self._steps, before + min(steps, pause), episodes - self._episodes
            )
            turn, played, earned = self._play(stint)
            self._steps, self._episodes = turn - before, self._episodes + played
            self._earned += earned
            if self._steps >= steps or self._episodes >= episodes:
                self._checkpoint()
                del self.milestones[0]

    def policy(self) -> Policy:
        return Policy(
            self._environment.menu,
            self._memory.values,
            self._memory.updates,
            self._memory.visits,
            self._environment.name,
            self._began.seed,
            self._began.steps + self._steps,
            self._began.episodes + self._episodes,
            self._regime.model_dump(exclude_none=True, exclude={"initial_q", "resume", "seed", "seeds"}),
        )

    def _checkpoint(self) -> None:
        memory, positions = self._memory, self._positions
        if self._rule.algorithm == STATE_VALUES:
            memory.values[:] = positions.values[positions.after]
            memory.updates[:] = positions.updates[positions.after]
        picks = best_picks(memory.values, self._environment.menu.starts)
        self.checkpoints.append(Checkpoint(self._steps, self._episodes, self._earned, picks))


def _milestones(environment: Environment, regime: Training) -> list[tuple[int, int]]:
    """The steps and episodes at which to checkpoint: evenly spaced on a logarithmic scale."""
    unit = "episodes" if regime.episodes else "steps"
    budget = getattr(regime, unit)
    outcomes = len(environment.dynamics.rewards) if environment.dynamics else 1
    count = int(np.clip(_OUTCOMES_TO_JUDGE // outcomes, *_CHECKPOINTS))
    marks = np.geomspace(min(_FIRST_CHECKPOINT[unit], budget), budget, count).round().astype(np.int64)
    return [(_NO_BOUND, mark) if regime.episodes else (mark, _NO_BOUND) for mark in np.unique(marks).tolist()]


def _untrained(environment: Environment, regime: Training, seed: int, values: Floats | None) -> Policy:
    menu, entries = environment.menu, len(environment.menu.entries)
    if values is None:
        random = np.random.default_rng(key_of(seed, FOR_VALUES))
        values = random.random(entries) if regime.initial_q == "random" else np.zeros(entries)
    counts = np.zeros(entries, np.int64), np.zeros(len(menu.states), np.int64)
    return Policy(menu, values, *counts, environment.name, seed)


def _memory_of(policy: Policy) -> Memory:
    memory = Memory(
        policy.menu.starts.astype(np.uint32),
        np.array(policy.values, np.float64),
        policy.updates.copy(),
        policy.visits.copy(),
        np.empty(len(policy.visits)),
        np.empty(len(policy.visits), np.int64),
    )
    rank_all(memory)
    return memory


def _positions_of(policy: Policy, environment: Environment, rule: Rule) -> Positions:
    if rule.algorithm != STATE_VALUES or environment.dynamics is None:
        return Positions(np.empty(0, np.uint32), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))
    _, a_move_there, after = np.unique(
        environment.dynamics.next_states, return_index=True, return_inverse=True
    )
    trail = np.empty(rule.time_limit, np.int64)
    return Positions(
        after.astype(np.uint32), policy.values[a_move_there], policy.updates[a_move_there], trail
    )


def _continued(resumed: Sequence[Policy], settings: Training) -> Training:
    given = settings.model_dump(include=set(Training.model_fields), exclude_unset=True, exclude_none=True)
    if (
        given.get("seeds", len(resumed)) != len(resumed)
        or given.get("seed", resumed[0].seed) != resumed[0].seed
    ):
        raise InputError("--resume goes on with the seeds that were saved. Leave out --seeds and --seed.")
    overruled = {"steps", "episodes"}
    if "learning_rate" in given:
        overruled |= {"learning_rate_decay", "min_learning_rate"}
    if given.keys() & (ways := set(Exploration.alternatives)):
        overruled |= ways | {"exploration_decay", "min_exploration"}
    kept = {name: value for name, value in resumed[0].options.items() if name not in overruled}
    return Training.parse(kept | given | {"seed": resumed[0].seed, "seeds": len(resumed)})


def _check_same_menu(policy: Policy, environment: Environment) -> None:
    def contents(menu: Menu) -> tuple[object, ...]:
        return menu.states, menu.actions, menu.starts.tobytes(), menu.entries.tobytes()

    if contents(policy.menu) != contents(environment.menu):
        raise InputError(
            f"The policy to resume was trained on other states or actions ({policy.environment}) than "
            f"{environment.name} has. To start from the values that do apply, give it as --initial-q."
        )

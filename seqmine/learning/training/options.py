"""The training options in force: those given, over the environment's, over the defaults."""

from typing import Any

from seqmine.errors import InputError
from seqmine.learning.environments.environment import Environment
from seqmine.learning.training.learners import Q_LEARNING, SARSA, STATE_VALUES, DecayingRate, UpdateRule
from seqmine.settings.base import flag
from seqmine.settings.learning import Budgets, Exploration, Training

_ALGORITHMS = {"q-learning": Q_LEARNING, "sarsa": SARSA, "state-values": STATE_VALUES}
_DISCOUNT = 0.99
TIME_LIMIT = 1000
_TIME_LIMIT_FROM_RANDOM_STARTS = 5
_SHORTEST_HORIZON, _LONGEST_HORIZON = 40, 1000
_STEPS = (2000, 10_000_000)
"""For each entry, and at least."""
_STEPS_IN_A_GAME = (50, 1_000_000)
_MOST_STEPS = 200_000_000
_STEPS_WITHOUT_A_TABLE = 200_000


def options_in_force(environment: Environment, settings: Training) -> Training:
    """`settings` with every default filled in. A rate that was given stays fixed unless its decay was too."""
    if settings.algorithm == "state-values" and not environment.is_game:
        raise InputError(
            f"--algorithm state-values is for games such as nim, and {environment.name} is not one."
        )
    for option in ("random_starts", "until_converged"):
        if getattr(settings, option) and environment.dynamics is None:
            raise InputError(f"{flag(option)} needs a transition table, and {environment.name} has none.")
    given = settings.model_dump(include=set(Training.model_fields), exclude_none=True)
    known = {"discount": _DISCOUNT, "random_starts": False, **environment.defaults, **given}
    horizon = known.pop("horizon", None)
    defaults = {
        "time_limit": _TIME_LIMIT_FROM_RANDOM_STARTS if known["random_starts"] else TIME_LIMIT,
        "until_converged": environment.dynamics is not None and not given.keys() & set(Budgets.alternatives),
    }
    if "episodes" in given:
        known.pop("steps", None)
    else:
        defaults["steps"] = _default_steps(environment)
    if "learning_rate" not in known:
        defaults |= _default_learning_rate(environment, settings.algorithm, known["discount"], horizon)
    if not known.keys() & set(Exploration.alternatives):
        defaults |= _default_exploration(environment, settings.algorithm)
    training = Training.parse(defaults | known)
    if training.random_every and (training.exploration_decay or training.min_exploration):
        raise InputError("--random-every does not decay. Use --epsilon or --noise with --exploration-decay.")
    return training


def update_rule(training: Training, *, is_game: bool) -> UpdateRule:
    def exploring(amount: float | None) -> DecayingRate:
        return _rate(amount, training.exploration_decay, training.min_exploration)

    return UpdateRule(
        algorithm=_ALGORITHMS[training.algorithm],
        signed_discount=discount_of(training) * (-1 if is_game else 1),
        learning_rate=_rate(training.learning_rate, training.learning_rate_decay, training.min_learning_rate),
        epsilon=exploring(training.epsilon),
        noise=exploring(training.noise),
        random_every=training.random_every or 0,
        time_limit=training.time_limit or TIME_LIMIT,
    )


def discount_of(training: Training) -> float:
    return _DISCOUNT if training.discount is None else training.discount


def _rate(initial: float | None, halved_by: float | None, floor: float | None) -> DecayingRate:
    initial = initial or 0.0
    return (
        DecayingRate(initial, 1 / halved_by, min(floor or 0.0, initial))
        if halved_by
        else DecayingRate(initial, 0.0, initial)
    )


def _default_steps(environment: Environment) -> int:
    if environment.dynamics is None:
        return _STEPS_WITHOUT_A_TABLE
    an_entry, least = _STEPS_IN_A_GAME if environment.is_game else _STEPS
    return min(max(an_entry * len(environment.space.entries), least), _MOST_STEPS)


def _default_learning_rate(
    environment: Environment, algorithm: str, discount: float, horizon: int | None
) -> dict[str, Any]:
    """Errors are passed back for about `1 / (1 - discount)` steps, so the rate must last as many updates."""
    if environment.is_game:
        return {"learning_rate": 0.3 if algorithm == "sarsa" else 1.0}
    horizon = horizon or round(max(1 / max(1 - discount, 1 / _LONGEST_HORIZON), _SHORTEST_HORIZON))
    if algorithm == "sarsa":  # Its targets move as its policy does, so it must never stop learning.
        return {"learning_rate": 0.5, "learning_rate_decay": horizon, "min_learning_rate": 0.002}
    return {"learning_rate": 1.0, "learning_rate_decay": horizon / 2}


def _default_exploration(environment: Environment, algorithm: str) -> dict[str, Any]:
    """SARSA learns the value of the policy that explores, so its exploration must all but die out."""
    if environment.is_game:
        return {"epsilon": 0.1} | ({"exploration_decay": 100} if algorithm == "sarsa" else {})
    if algorithm == "sarsa":
        return {"epsilon": 0.1, "exploration_decay": 3000, "min_exploration": 0.01}
    return {"epsilon": 1.0, "exploration_decay": 1000, "min_exploration": 0.1}

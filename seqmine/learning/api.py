"""`seqmine.learn`: the stages of the learning flow, without Prefect or a store."""

from os import PathLike
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.learning.environments.environment import Environment
from seqmine.learning.evaluation.comparison import evaluate
from seqmine.learning.registry import (
    check_options,
    environment_of,
    kind_of,
    list_audience,
    mining_run,
)
from seqmine.learning.result import Learned
from seqmine.learning.training.initial_values import train_as_asked
from seqmine.settings.learning import EnvironmentSettings, load_learning
from seqmine.store.erasing.customer_lists import register_list
from seqmine.store.layout import Store
from seqmine.store.outside_reports import check_customer_list


def learn(environment: Any = None, *, config: str | Path | None = None, **options: Any) -> Learned:
    """Train a policy for each seed, and judge them against the exact optimum.

    `environment` is as for `make_environment`. `options` are the flags of `seqmine learn`, with underscores.
    `initial_q` may also be a DataFrame or a policy, and `resume` an earlier result or a policy.

    >>> learned = learn("nim", rows=[3, 4, 5], episodes=5000, seeds=1)
    >>> learned.policy.act((3, 4, 5))
    'take 2 from row 1'
    """
    in_memory = {
        name: options.pop(name)
        for name in ("initial_q", "resume")
        if not isinstance(options.get(name), str | PathLike | None)
    }
    settings = load_learning(options | dict.fromkeys(in_memory, "in memory"), config)
    resources, made = Resources.of(settings), make_environment(environment, config=config, **options)
    if settings.audience:
        source = settings.environment if environment is None else environment
        if not (hasattr(source, "mined") or (isinstance(source, str) and source == "retail")):
            raise InputError("--audience needs customers: give retail, or a result of seqmine.mine.")
        check_customer_list(settings.audience, settings.workspace)
        if (store := Store.at(settings.workspace)).is_writable:
            register_list(store, settings.audience)
        list_audience(made, source if hasattr(source, "mined") else mining_run(settings), settings)
    trained = train_as_asked(made, settings, resources, **in_memory)
    return Learned(made, trained, evaluate(made, trained, settings.rollouts, resources))


def make_environment(
    environment: Any = None, *, config: str | Path | None = None, **options: Any
) -> Environment:
    """`stimulus`, `nim` or `retail`; a Gymnasium id or environment; transitions in a file or a DataFrame;
    or a result of `seqmine.mine`, to fit `retail` from.
    """
    settings = load_learning(options, config)
    run = None
    if environment is None or isinstance(environment, str | PathLike):
        environment = settings.environment if environment is None else str(environment)
        check_options(kind_of(environment), [name for name, value in options.items() if value is not None])
        run = mining_run(settings) if environment == "retail" else None
    return environment_of(
        environment, EnvironmentSettings.select(settings), Workers.on_threads(settings), run
    )

"""Training from what `--initial-q` or `--resume` names."""

from os import PathLike
from typing import Any

from seqmine.execution.resources import Resources
from seqmine.learning.environments.environment import Environment
from seqmine.learning.policy import Policy, load_policies
from seqmine.learning.training.trainer import Trained, train
from seqmine.settings.learning import Training


def train_as_asked(
    environment: Environment,
    settings: Training,
    resources: Resources,
    initial_q: Any = None,
    resume: Any = None,
) -> Trained:
    """`initial_q` and `resume` are objects in memory, which stand in for the files that `settings` names."""
    resume = settings.resume if resume is None else resume
    if isinstance(resume, str | PathLike):
        return train(environment, settings, resources, resumed=load_policies(str(resume)))
    if resume is not None:
        policies = [resume] if isinstance(resume, Policy) else resume.policies
        return train(environment, settings, resources, resumed=policies)
    initial_q = settings.initial_q_file if initial_q is None else initial_q
    if initial_q is None:
        return train(environment, settings, resources)
    from seqmine.learning.environments.tables import initial_values

    table = initial_q.to_arrow() if isinstance(initial_q, Policy) else initial_q
    return train(environment, settings, resources, initial_values=initial_values(table, environment.space))

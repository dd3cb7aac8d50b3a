"""Learn what customers do, in what order, and what comes next.

Names load on first use, so importing seqmine is instant and never imports Prefect.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqmine.errors import BudgetError as BudgetError
from seqmine.errors import InputError as InputError
from seqmine.errors import SeqmineError as SeqmineError

if TYPE_CHECKING:
    from seqmine.analysis.explain.api import explain as explain
    from seqmine.analysis.paths.api import paths as paths
    from seqmine.api import mine as mine
    from seqmine.comparing import diff as diff
    from seqmine.concepts.api import learn_concept as learn_concept
    from seqmine.findings.drivers.api import drivers as drivers
    from seqmine.flows.api import rerun as rerun
    from seqmine.flows.api import run as run
    from seqmine.flows.schedule import serve as serve
    from seqmine.generate import generate_file as generate_file
    from seqmine.generate import generate_table as generate_table
    from seqmine.learning.api import learn as learn
    from seqmine.learning.api import make_environment as make_environment
    from seqmine.learning.environments.adapter import as_gymnasium as as_gymnasium
    from seqmine.learning.policy import load_policy as load_policy
    from seqmine.prediction.api import backtest as backtest
    from seqmine.prediction.api import predict as predict
    from seqmine.result import Patterns as Patterns
    from seqmine.store.api import clean as clean
    from seqmine.store.api import runs as runs
    from seqmine.store.erasing.api import erase as erase
    from seqmine.store.published import open_run as open_run

_HOMES = {
    "mine": "seqmine.api",
    "Patterns": "seqmine.result",
    "make_environment": "seqmine.learning.api",
    "as_gymnasium": "seqmine.learning.environments.adapter",
    "backtest": "seqmine.prediction.api",
    "clean": "seqmine.store.api",
    "diff": "seqmine.comparing",
    "drivers": "seqmine.findings.drivers.api",
    "erase": "seqmine.store.erasing.api",
    "explain": "seqmine.analysis.explain.api",
    "generate_file": "seqmine.generate",
    "generate_table": "seqmine.generate",
    "learn": "seqmine.learning.api",
    "learn_concept": "seqmine.concepts.api",
    "load_policy": "seqmine.learning.policy",
    "open_run": "seqmine.store.published",
    "paths": "seqmine.analysis.paths.api",
    "predict": "seqmine.prediction.api",
    "rerun": "seqmine.flows.api",
    "run": "seqmine.flows.api",
    "runs": "seqmine.store.api",
    "serve": "seqmine.flows.schedule",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("seqmine")
    if name not in _HOMES:
        raise AttributeError(f"module 'seqmine' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "BudgetError", "InputError", "SeqmineError"])

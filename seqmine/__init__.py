"""Learn what customers do, in what order, and what comes next.

Names load on first use, so importing seqmine is instant and never imports Prefect.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seqmine.errors import BudgetError as BudgetError
from seqmine.errors import InputError as InputError
from seqmine.errors import SeqmineError as SeqmineError

if TYPE_CHECKING:
    from seqmine.api import mine as mine
    from seqmine.result import Patterns as Patterns

_HOMES = {
    "mine": "seqmine.api",
    "Patterns": "seqmine.result",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("seqmine")
    if name not in _HOMES:
        raise AttributeError(f"module 'seqmine' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "BudgetError", "InputError", "SeqmineError"])

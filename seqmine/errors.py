"""The errors that a user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class SeqmineError(Exception):
    """A failure whose message says what is wrong and what to do next."""

    exit_status = 1


class InputError(SeqmineError, ValueError):
    """Bad input or options."""

    exit_status = 2


class BudgetError(SeqmineError):
    """The job needs more patterns or memory than it is allowed."""

    exit_status = 3


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known name is close.

    >>> did_you_mean("min_suport", ["min_support", "top_k"])
    " Did you mean 'min_support'?"
    """
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""

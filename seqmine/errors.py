"""The errors that a user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class SeqmineError(Exception):
    """A failure whose message says what is wrong and what to do next."""

    exit_status = 1


class InputError(SeqmineError, ValueError):
    """Bad input or options."""

    exit_status = 2


class MissingColumnError(InputError):
    """No table of the input has all the columns that are needed. Joining tables may supply them."""


class BudgetError(SeqmineError):
    """The job needs more patterns or memory than it is allowed."""

    exit_status = 3


class WithheldError(SeqmineError):
    """Stands in for an error wherever Prefect would store it, since its text may quote customers' rows."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(f"{type(error).__name__}. `seqmine runs` in the workspace gives the cause.")
        self.error = error


@contextmanager
def revealing() -> Iterator[None]:
    """Raise the error itself in place of a `WithheldError`."""
    try:
        yield
    except WithheldError as withheld:
        raise withheld.error from withheld.error.__cause__


def first_few(texts: Sequence[str], most: int) -> str:
    """A list for a message, which stays short however many there are.

    >>> first_few(["a", "b"], 2), first_few(["a", "b", "c"], 2)
    ('a, b', 'a, b and 1 more')
    """
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no known name is close.

    >>> did_you_mean("min_suport", ["min_support", "top_k"])
    " Did you mean 'min_support'?"
    """
    nearest = get_close_matches(name, list(known), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""

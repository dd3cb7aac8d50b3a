"""Keeping customers' ids and rows from Prefect, which stores every parameter and every error's text."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar

from seqmine.errors import SeqmineError, WithheldError, revealing
from seqmine.store.private_options import PRIVATE_OPTIONS

Result = TypeVar("Result")

SERVING = "SEQMINE_SERVING"
"""In the environment of a scheduled run: a file with its private options, locked for as long as `serve` lives."""
WHERE = "SEQMINE_SERVING_WHERE"
"""There too: `--where`. In a file `erase` would have to redact it, and it would then select other rows."""
_private: ContextVar[Mapping[str, Any] | None] = ContextVar("private_options", default=None)


def split_private(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that may be flow parameters, and the others."""
    private = {name: value for name, value in options.items() if name in PRIVATE_OPTIONS}
    return {name: value for name, value in options.items() if name not in private}, private


@contextmanager
def passing_privately(options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Gives the parameters for a flow that is called here. Its private options and errors pass directly."""
    parameters, private = split_private(options)
    token = _private.set(private)
    try:
        with revealing():
            yield parameters
    finally:
        _private.reset(token)


def _served_options() -> dict[str, Any]:
    return {**json.loads(Path(os.environ[SERVING]).read_bytes()), "where": os.environ[WHERE] or None}


def privately(function: Callable[..., Result]) -> Callable[..., Result]:
    """For a flow's function: add the private options, and withhold the error of a run, whose record has it."""

    @wraps(function)
    def call(**options: Any) -> Result:
        private = _private.get()
        if private is None:
            private = _served_options() if SERVING in os.environ else {}
        try:
            with revealing():
                return function(
                    **options | {name: value for name, value in private.items() if not options.get(name)}
                )
        except Exception as error:
            if isinstance(error, SeqmineError) and not hasattr(error, "run_id"):
                raise  # It is about the options, and no data has been read.
            raise WithheldError(error) from None

    return call

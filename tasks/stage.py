"""A cached stage as a Prefect task. The store is the cache; Prefect's own is off."""

import errno
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, State

from seqmine.store.entries import Entry
from seqmine.store.keys import code_key, content_key
from seqmine.store.run import Run

Value = TypeVar("Value")

log = logging.getLogger("seqmine")
activity = logging.getLogger("seqmine.activity")

RETRY_SECONDS = [1.0, 5.0, 30.0]
_PASSING_FAULTS = {errno.EAGAIN, errno.EBUSY, errno.EHOSTUNREACH, errno.EIO, errno.ENETUNREACH, errno.ESTALE}


class Work:
    """What a stage's function is handed."""

    def __init__(self, run: Run[Any], folder: Path) -> None:
        self.run = run
        self.settings = run.settings
        self.folder = folder
        """Empty, for the output. It is renamed afterwards, so nothing may remember this path."""
        self.summary: dict[str, Any] = {}
        """Figures for the manifest. Its whole numbers are also shown as progress."""


class Output(Generic[Value]):
    """What a stage hands on: the place of its files, and their content if it is wanted."""

    def __init__(self, entry: Entry, load: Callable[[Path], Value], computed: Value | None = None) -> None:
        self.key = entry.key
        self.folder = entry.folder
        self.files = entry.files
        self.summary = entry.summary
        self._load = load
        self._computed = computed

    @cached_property
    def value(self) -> Value:
        """What this process computed, or else what is stored, loaded once."""
        return self._load(self.folder) if self._computed is None else self._computed


def stage(
    name: str, *, reads: Iterable[str] = (), load: Callable[[Path], Value]
) -> Callable[[Callable[..., Value | None]], Callable[..., Output[Value]]]:
    """Turn `function(work, *inputs)` into `function(run, *inputs) -> Output`.

    The function writes into `work.folder`, and returns what `load` would give, or None to have it loaded.
    The key covers the function's module with all that it imports, the settings named in `reads`, and the
    inputs, which are `Output`s or values that JSON can hold. Keyword inputs fill the braces in `name`.
    """
    options = set(reads)

    def decorate(function: Callable[..., Value | None]) -> Callable[..., Output[Value]]:
        def fetch(run: Run[Any], inputs: list[Any], named: dict[str, Any]) -> State[Output[Value]]:
            title, began, computed = name.format(**named), time.perf_counter(), None
            activity.debug(title)

            def write(folder: Path) -> dict[str, Any]:
                nonlocal computed
                work = Work(run, folder)
                computed = function(work, *inputs, **named)
                return work.summary

            key = content_key(
                title,
                code_key(function.__module__),
                run.settings.model_dump(mode="json", include=options),
                _identify([inputs, named]),
                run.record.run_id if title == run.repeat_from else None,
            )
            entry, cached = run.fetch(title, key, write)
            record_stage(run, title, entry, cached, time.perf_counter() - began)
            return Completed(name="Cached" if cached else "Completed", data=Output(entry, load, computed))

        as_task = retrying_task(fetch, function.__name__, function.__doc__)

        def call(run: Run[Any], *inputs: Any, **named: Any) -> Output[Value]:
            named_task = as_task.with_options(task_run_name=name.format(**named))
            return cast(Output[Value], named_task(run, list(inputs), named, return_state=True).result())

        return call

    return decorate


def retrying_task(
    function: Callable[..., Any], name: str | None = None, description: str | None = None
) -> Task[..., Any]:
    """A task that is tried again after a passing I/O fault, and after nothing else."""
    options = partial(task, name=name, description=description, cache_policy=NO_CACHE, persist_result=False)
    return options(
        function,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_should_retry,
    )


def record_stage(run: Run[Any], name: str, entry: Entry, cached: bool, seconds: float) -> None:
    """List a finished stage in the manifest, and show it."""
    run.stages.append(
        {"name": name, "cached": cached, "seconds": round(seconds, 3), "key": entry.key, **entry.summary}
    )
    figures = [f"{value:,} {unit}" for unit, value in entry.summary.items() if type(value) is int]
    timing = "cached" if cached else f"{seconds:.2f} s"
    log.info(f"{name:<12}{timing:>9}  {', '.join(figures).replace('_', ' ')}".rstrip())


def _identify(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _identify(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_identify(part) for part in value]
    return value.key if isinstance(value, Output) else value


def _should_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    error = state.data if isinstance(state.data, BaseException) else None
    while error:
        if isinstance(error, ConnectionError | TimeoutError) or getattr(error, "errno", 0) in _PASSING_FAULTS:
            log.info(f"Trying again after a passing fault: {error}")
            return True
        error = error.__cause__ or error.__context__
    return False

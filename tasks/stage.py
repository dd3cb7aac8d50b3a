"""A cached stage as a Prefect task. The store is the cache; Prefect's own is off."""

import errno
import logging
import time
from collections.abc import Callable, Mapping
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import Any, Concatenate, Generic, Protocol, TypeVar, cast

from prefect import State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed

from seqmine.errors import WithheldError, revealing
from seqmine.execution.workers import Workers
from seqmine.ingest.sources.files import FileChangedError
from seqmine.progress import activity
from seqmine.settings import Options
from seqmine.store.entries import Entry
from seqmine.store.keys import code_key, content_key
from seqmine.store.run import Run

Value = TypeVar("Value")
Reads = TypeVar("Reads", bound=Options)

log = logging.getLogger("seqmine")

RETRY_SECONDS = [1.0, 5.0, 30.0]
_TRANSIENT_ERRORS = (ConnectionError, FileChangedError, TimeoutError)
_TRANSIENT_ERRNOS = {
    errno.EAGAIN,
    errno.EBUSY,
    errno.EHOSTUNREACH,
    errno.EIO,
    errno.ENETUNREACH,
    errno.ESTALE,
}


class Work(Generic[Reads]):
    """What a stage's function is handed."""

    def __init__(self, settings: Reads, workers: Workers, folder: Path) -> None:
        self.settings = settings
        """Only the options that the stage's key covers."""
        self.workers = workers
        self.folder = folder
        """Empty, for the output. It is renamed afterwards, so nothing may remember this path."""
        self.summary: dict[str, Any] = {}
        """Figures for the manifest. Its whole numbers are also shown as progress."""


StageFunction = Callable[Concatenate[Work[Reads], ...], Value | None]


class Outcome(Protocol):
    """What the manifest says of a stage."""

    key: str
    cached: bool
    summary: Mapping[str, Any]


Done = TypeVar("Done", bound=Outcome)


class Output(Generic[Value]):
    """What a stage hands on: the place of its files, and their content if it is wanted."""

    def __init__(self, entry: Entry, cached: bool, load: Callable[[Path], Value]) -> None:
        self.key = entry.key
        self.folder = entry.folder
        self.files = entry.files
        self.summary = entry.summary
        self.cached = cached
        self._load = load

    @cached_property
    def value(self) -> Value:
        """What this process computed, or else what is stored, loaded once."""
        return self._load(self.folder)


def stage(
    name: str, *, reads: type[Reads], load: Callable[..., Value], load_with_input: bool = False
) -> Callable[[StageFunction[Reads, Value]], Callable[..., Output[Value]]]:
    """A stage with one stored output: `stored` as a `stage_task`."""
    store = stored(name, reads=reads, load=load, load_with_input=load_with_input)
    return lambda function: stage_task(name)(store(function))


def stored(
    name: str, *, reads: type[Reads], load: Callable[..., Value], load_with_input: bool = False
) -> Callable[[StageFunction[Reads, Value]], Callable[..., Output[Value]]]:
    """Turn `function(work, *inputs)` into `function(run, *inputs) -> Output`, computed only if not stored.

    The function writes into `work.folder`, and returns what `load(folder)` would give, or None to have it
    loaded. `load_with_input` hands `load` the first input too. Keyword inputs fill the braces in `name`.
    The key covers the function's module with all that it imports, the options of `reads`, and the
    inputs, each of which has a `key` or is a value that JSON can hold. `work.settings` is an instance of `reads`,
    so an option that the key doesn't cover can't be read.
    """

    def decorate(function: StageFunction[Reads, Value]) -> Callable[..., Output[Value]]:
        # Hashed now, on import: an edit made later is not the code that runs.
        code_key(function.__module__)

        @wraps(function)
        def fetch(run: Run[Any], *inputs: Any, **named: Any) -> Output[Value]:
            title, computed = name.format(**named), []

            def write(folder: Path) -> dict[str, Any]:
                work = Work(reads.select(run.settings), run.workers, folder)
                computed.append(function(work, *inputs, **named))
                return work.summary

            key = stage_key(run, title, function.__module__, reads, [inputs, named])
            context = inputs[:1] if load_with_input else ()
            output = Output(*run.fetch(title, key, write), lambda folder: load(folder, *context))
            if computed and computed[0] is not None:
                output.value = computed[0]
            return output

        return fetch

    return decorate


def stage_key(run: Run[Any], title: str, module: str, reads: type[Options], inputs: Any) -> str:
    """As `stored` describes it."""
    return content_key(
        title,
        code_key(module),
        run.settings.model_dump(mode="json", include=set(reads.model_fields)),
        _identify(inputs),
        run.record.run_id if run.is_repeating else None,
    )


def stage_task(name: str) -> Callable[[Callable[..., Done]], Callable[..., Done]]:
    """Run `function(run, *inputs)` as a Prefect task, list it in the manifest, and show it as progress."""

    def decorate(function: Callable[..., Done]) -> Callable[..., Done]:
        def perform(run: Run[Any], inputs: list[Any], named: dict[str, Any]) -> State[Done]:
            title, began = name.format(**named), time.perf_counter()
            activity.debug(title)
            run.is_repeating |= title == run.repeat_from
            done = function(run, *inputs, **named)
            _record(run, title, done, time.perf_counter() - began)
            return Completed(name="Cached" if done.cached else "Completed", data=done)

        as_task = _as_task(perform, function)

        def call(run: Run[Any], *inputs: Any, **named: Any) -> Done:
            named_task = as_task.with_options(task_run_name=name.format(**named))
            with revealing():
                return cast(Done, named_task(run, list(inputs), named, return_state=True).result())

        return call

    return decorate


def retrying_task(function: Callable[..., Value]) -> Callable[..., Value]:
    """Run as a Prefect task that is tried again after a transient I/O fault, and after nothing else."""
    return revealing()(_as_task(function, function).__call__)


def _as_task(function: Callable[..., Value], named_after: Callable[..., object]) -> Task[..., Value]:
    @wraps(function)
    def withholding(*arguments: Any, **named: Any) -> Value:
        try:
            return function(*arguments, **named)
        except Exception as error:
            raise WithheldError(error) from None

    options = partial(task, name=named_after.__name__, description=named_after.__doc__, cache_policy=NO_CACHE)
    return options(
        withholding,
        persist_result=False,
        retries=len(RETRY_SECONDS),
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_should_retry,
    )


def _record(run: Run[Any], name: str, done: Outcome, seconds: float) -> None:
    run.stages.append(
        {"name": name, "cached": done.cached, "seconds": round(seconds, 3), "key": done.key, **done.summary}
    )
    figures = [
        f"{unit.replace('_', ' ')}: {value:,}" for unit, value in done.summary.items() if type(value) is int
    ]
    timing = "cached" if done.cached else f"{seconds:.2f} s"
    log.info(f"{name:<12}{timing:>9}  {', '.join(figures)}".rstrip())


def _identify(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _identify(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_identify(part) for part in value]
    return getattr(value, "key", value)


def _should_retry(task: Any, task_run: Any, state: State[Any]) -> bool:
    error = state.data if isinstance(state.data, BaseException) else None
    error = error.error if isinstance(error, WithheldError) else error
    while error:
        if isinstance(error, _TRANSIENT_ERRORS) or getattr(error, "errno", 0) in _TRANSIENT_ERRNOS:
            log.info(f"Trying again after a passing fault: {error}")
            return True
        error = error.__cause__ or error.__context__
    return False

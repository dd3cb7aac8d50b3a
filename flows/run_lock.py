"""Scheduled runs of one report never overlap, and end with the `serve` that started them."""

import fcntl
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import wraps
from typing import Any, TypeVar, cast

from filelock import Timeout
from prefect.context import FlowRunContext
from prefect.runtime import deployment, flow_run
from prefect.states import Cancelled

from seqmine.flows.privacy import SERVING
from seqmine.settings import Workspace
from seqmine.store.history import record_skip
from seqmine.store.layout import Store

Result = TypeVar("Result")


def scheduled_slots() -> list[datetime]:
    """The time at which a schedule started this flow run, if one did."""
    current = context.flow_run if (context := FlowRunContext.get()) else None
    slot = current.expected_start_time if current and current.auto_scheduled else None
    return [datetime.fromtimestamp(slot.timestamp(), UTC)] if slot else []


def without_overlap(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cancel a deployment's run while its last is still going.

    A concurrency slot on the server would outlast a killed run, and block the next. This lock dies with it.
    """

    @wraps(function)
    def guarded(**options: Any) -> Result:
        if deployment.get_id() is None:
            return function(**options)
        place = Workspace.parse({option: options.get(option) for option in Workspace.model_fields})
        store = Store.create(place.workspace)
        if SERVING in os.environ:
            threading.Thread(target=_end_with_serve, args=[os.environ[SERVING]], daemon=True).start()
        try:
            held = store.lock(f"scheduled-{place.name}").acquire(blocking=False)
        except Timeout:
            reason = "The last scheduled run is still going."
            record_skip(store, place.name, reason, scheduled_slots(), flow_run.get_id())
            return cast(Result, Cancelled(name="Skipped", message=reason))
        with held:
            return function(**options)

    return guarded


def _end_with_serve(path: str) -> None:
    """A run that lived on would hold the lock against the next `serve`, which makes it up instead."""
    with suppress(FileNotFoundError), open(path) as serving:
        fcntl.flock(serving, fcntl.LOCK_SH)
    os._exit(1)

"""Scheduled runs of one report never overlap."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from filelock import Timeout
from prefect.runtime import deployment
from prefect.states import Cancelled

from seqmine.settings import Workspace
from seqmine.store.layout import Store

Result = TypeVar("Result")


def without_overlap(function: Callable[..., Result]) -> Callable[..., Result]:
    """Cancel a deployment's run while its last is still going.

    A concurrency slot on the server would outlast a killed run, and block the next. This lock dies with it.
    """

    @wraps(function)
    def guarded(**options: Any) -> Result:
        if deployment.get_id() is None:
            return function(**options)
        place = Workspace.parse({option: options.get(option) for option in Workspace.model_fields})
        try:
            held = Store.create(place.workspace).lock(f"scheduled-{place.name}").acquire(blocking=False)
        except Timeout:
            return cast(Result, Cancelled(name="Skipped", message="The last scheduled run is still going."))
        with held:
            return function(**options)

    return guarded

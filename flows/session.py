"""Running a flow with no set-up: a server to talk to, no Prefect log, and errors that a user can act on.

Nothing here imports Prefect until the server has been started, so the two load side by side.
"""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from seqmine.errors import SeqmineError
from seqmine.flows.privacy import passing_privately
from seqmine.flows.server.connection import NO_TELEMETRY, Server, workspace_server
from seqmine.progress import activity
from seqmine.store.layout import Store
from seqmine.store.manifest import public_path

_START_SECONDS = 600
_NO_LOG = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
"""For the processes of scheduled runs. Their log still goes to the server."""


def run_flow(
    flow: str,
    options: Mapping[str, Any],
    workspace: str | Path,
    meanwhile: AbstractContextManager[None] | None = None,
) -> Any:
    """Run the flow named `module:attribute`, and give its result. `meanwhile` begins as the server starts."""
    with prefect_session(workspace) as server:
        function = resolve_name(flow)
        with meanwhile or nullcontext(), passing_privately(options) as parameters:
            await_server(server)
            return function(**parameters)


@contextmanager
def prefect_session(workspace: str | Path, port: int = 0) -> Iterator[Server | None]:
    """Point Prefect at the configured server, or else at the workspace's own, which is then yielded."""
    activity.debug("Starting Prefect")
    store = Store.create(workspace)
    with ExitStack() as stack:
        server = None if _has_configured_server() else stack.enter_context(workspace_server(store, port))
        quiet = {name: os.environ.get(name, value) for name, value in (NO_TELEMETRY | _NO_LOG).items()}
        stack.enter_context(with_environment(quiet | (server.environment if server else {})))
        stack.enter_context(_prefect_client(server))
        yield server


def await_server(server: Server | None) -> None:
    """Wait for the workspace's server to answer, or check that the configured one does."""
    import httpx
    from prefect import get_client
    from prefect.settings import get_current_settings

    if server:
        try:
            httpx.get(f"{server.url}/api/health", timeout=_START_SECONDS, verify=False).raise_for_status()
        except httpx.HTTPError:
            log = server.home / "server.log"
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise SeqmineError(
                f"The workspace's Prefect server did not start. Is the disk full? {log} ends: {last_words}"
            ) from None
        return
    try:
        with get_client(sync_client=True) as client:
            client.hello()
    except httpx.HTTPError as error:
        address = public_path(str(get_current_settings().api.url), Path())
        raise SeqmineError(
            f"Cannot use the Prefect server at {address}: {_reason(error)}. Check that it is up and that "
            "PREFECT_API_AUTH_STRING or PREFECT_API_KEY is right, or unset PREFECT_API_URL to use the "
            "workspace's own."
        ) from None


def _reason(error: Exception) -> str:
    response = getattr(error, "response", None)
    return str(error if response is None else response.reason_phrase).rstrip(".")


def _has_configured_server() -> bool:
    """Called from a flow of the user's, ours becomes its subflow on the same server."""
    context = sys.modules.get("prefect.context")
    return bool(os.environ.get("PREFECT_API_URL") or (context and context.FlowRunContext.get()))


@contextmanager
def with_environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)


@contextmanager
def _prefect_client(server: Server | None) -> Iterator[None]:
    """Prefect reads the environment once, on import, and that may have been long ago."""
    import httpx
    import prefect.main  # noqa: F401
    from prefect import settings
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker, PrefectConsoleHandler

    names = ["PREFECT_API_URL", "PREFECT_API_AUTH_STRING", "PREFECT_API_KEY", *list(NO_TELEMETRY)[1:]]
    updates: dict[Any, Any] = {
        getattr(settings, name): os.environ[name] for name in names if name in os.environ
    }
    if server:
        updates[settings.PREFECT_API_KEY] = None
    with ExitStack() as stack:
        stack.enter_context(settings.temporary_settings(updates))
        for handler in logging.getLogger().handlers:
            if isinstance(handler, PrefectConsoleHandler):
                stack.callback(handler.setLevel, handler.level)
                handler.setLevel(logging.CRITICAL + 1)
        # Otherwise each log record that a failing server refuses prints a traceback.
        stack.callback(setattr, logging, "raiseExceptions", logging.raiseExceptions)
        logging.raiseExceptions = False
        try:
            yield
        except httpx.HTTPError as error:
            hint = f" Is the disk full? Its log is {server.home / 'server.log'}." if server else ""
            raise SeqmineError(f"The Prefect server failed: {_reason(error)}.{hint}") from error
        finally:
            # Task records and logs are sent in the background, and need the server. On a thread that runs
            # an event loop, as a notebook's does, draining would only hand back a coroutine.
            with ThreadPoolExecutor(1) as plain_thread:
                for worker in (EventsWorker, APILogWorker):
                    plain_thread.submit(worker.drain_all, timeout=5).result()

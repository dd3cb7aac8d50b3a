"""Serving the mining flow as a Prefect deployment, on a cron schedule."""

import asyncio
import fcntl
import glob
import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from uuid import UUID

from filelock import Timeout

from seqmine.errors import InputError, SeqmineError
from seqmine.flows.api import require_inputs
from seqmine.flows.notifying import notify_of_failure
from seqmine.flows.privacy import SERVING, WHERE, split_private
from seqmine.flows.server.connection import NO_TELEMETRY, Server
from seqmine.flows.session import await_server, prefect_session, with_environment
from seqmine.flows.slots import Schedule
from seqmine.flows.watching import Watcher
from seqmine.settings import Settings, load_settings
from seqmine.settings.values import is_join_path
from seqmine.store.erasing.ids import Erased
from seqmine.store.files import write_whole
from seqmine.store.keys import content_key
from seqmine.store.layout import Store

log = logging.getLogger("seqmine")

_POLL_SECONDS = 2


def serve(
    source: Any = None,
    *,
    cron: str = "0 2 * * *",
    port: int = 0,
    config: str | Path | None = None,
    **options: Any,
) -> None:
    """Run the mining flow on a schedule, as `seqmine serve` does. `source` is a folder, a glob or a list of them."""
    serve_mining(load_settings(options | ({} if source is None else {"inputs": source}), config), cron, port)


def serve_mining(settings: Settings, cron: str, port: int = 0) -> None:
    """Run until interrupted or terminated. `port` is that of the workspace's server: 0 for any."""
    schedule = Schedule(cron, settings.timezone)
    require_inputs(settings)
    for place in filter(None, [*settings.inputs, settings.items]):
        # A folder may still be empty, and a glob match nothing yet, but a slip should not wait for the night.
        if "://" not in place and glob.escape(place) == place and not Path(place).expanduser().exists():
            raise InputError(f"There is no file or folder {place!r}.")
    with with_environment(NO_TELEMETRY):
        schedule.check()
    store = Store.create(settings.workspace)
    try:
        serving = store.lock(_lock_name(settings)).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"The report {settings.name!r} is already being served in this workspace. "
            "Stop that command, or give this one another --name."
        ) from None
    with serving, _telling_runs(store, settings), prefect_session(store.workspace, port) as server:
        asyncio.run(_serve(settings, schedule, store, server))


def _lock_name(settings: Settings) -> str:
    return f"serve-{settings.name}"


@contextmanager
def _telling_runs(store: Store, settings: Settings) -> Iterator[None]:
    """Keep the file through which runs get their private options, and see that this process lives."""
    for stale in store.locks.glob(f"serving-*+{glob.escape(settings.name)}"):
        stale.unlink()
    path = store.locks / f"serving-{secrets.token_hex(4)}+{settings.name}"
    _, private = split_private(settings.given())
    where = private.pop("where", None) or ""
    write_whole(path, json.dumps(Erased.load(store).redact_options(private)))
    with path.open("r+") as file, with_environment({SERVING: str(path), WHERE: where}):
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink()


async def _serve(settings: Settings, schedule: Schedule, store: Store, server: Server | None) -> None:
    from prefect import get_client
    from prefect.runner import Runner
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from seqmine.flows.mining import mining_flow

    await_server(server)
    # On a shared server, two workspaces with the same report name must not take each other's runs.
    name = settings.name if server else f"{settings.name}-{content_key(str(store.workspace.resolve()))[:8]}"
    deployment = await mining_flow.ato_deployment(
        name,
        schedule=Cron(schedule.cron, timezone=schedule.timezone),
        parameters=_parameters(settings),
        paused=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    runner = Runner("seqmine", query_seconds=_POLL_SECONDS, prefetch_seconds=0)
    # Prefect has no setting for this. Its own choice, /tmp/runner_storage, belongs to the first user who served.
    runner._tmp_dir = store.scratch / _lock_name(settings)
    deployment_id = await runner.aadd_deployment(deployment)
    now = datetime.now(UTC)
    await _drop_overdue(deployment_id, now)

    def start_run() -> None:
        with get_client(sync_client=True) as client:
            client.create_flow_run_from_deployment(deployment_id)

    watcher = Watcher(store, settings, schedule, start_run)
    await asyncio.to_thread(watcher.catch_up, now)
    log.info(f"Serving seqmine/{name}. The next run is at {schedule.in_words(watcher.next_slot)}.")
    if server:
        log.info(f"Prefect's UI is at {server.url}. Log in with the line in {server.home / 'password'}.")
    watching = asyncio.create_task(_keep_polling(watcher))
    try:
        await runner.start()
    except (RuntimeError, ExceptionGroup) as error:
        await asyncio.to_thread(
            notify_of_failure, settings, "Serving stopped: its Prefect server no longer answers."
        )
        raise SeqmineError(f"Serving stopped, since the Prefect server no longer answers: {error}") from error
    except Exception as error:
        await asyncio.to_thread(notify_of_failure, settings, f"Serving stopped with {type(error).__name__}.")
        raise
    finally:
        watching.cancel()


def _parameters(settings: Settings) -> dict[str, Any]:
    """With whole paths, so that they mean the same in any folder."""

    def whole(place: str) -> str:
        return place if "://" in place else str(Path(place).expanduser().absolute())

    paths = {"workspace": whole(settings.workspace), "inputs": [whole(place) for place in settings.inputs]}
    paths["join"] = [whole(name) if is_join_path(name) else name for name in settings.join]
    return (
        split_private(settings.given())[0]
        | paths
        | ({"items": whole(settings.items)} if settings.items else {})
    )


async def _drop_overdue(deployment_id: UUID, now: datetime) -> None:
    """A server that stayed up has queued every slot that nobody served. One run makes up for them all."""
    from prefect import get_client

    async with get_client() as client:
        while overdue := await client.get_scheduled_flow_runs_for_deployments([deployment_id], now):
            for flow_run in overdue:
                await client.delete_flow_run(flow_run.id)


async def _keep_polling(watcher: Watcher) -> None:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        await asyncio.to_thread(watcher.poll, datetime.now(UTC))

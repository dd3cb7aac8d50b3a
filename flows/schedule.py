"""Serving the mining flow as a Prefect deployment, on a cron schedule."""

import asyncio
import fcntl
import glob
import json
import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo, available_timezones

from filelock import Timeout

from seqmine.errors import InputError, SeqmineError, did_you_mean
from seqmine.flows.api import require_inputs
from seqmine.flows.notifying import notify_of_failure
from seqmine.flows.privacy import SERVING, split_private
from seqmine.flows.server.connection import NO_TELEMETRY, Server
from seqmine.flows.session import await_server, prefect_session, with_environment
from seqmine.settings import Settings
from seqmine.store.erasing.ids import Erased
from seqmine.store.files import FORMAT, read_versioned, write_whole
from seqmine.store.history import read_history, read_record, record_skip
from seqmine.store.keys import content_key
from seqmine.store.layout import Store
from seqmine.text.words import plural

log = logging.getLogger("seqmine")

_POLL_SECONDS = 2
_MOST_SLOTS = 1000


class Schedule(NamedTuple):
    cron: str
    timezone: str

    def check(self) -> None:
        if self.timezone not in (zones := available_timezones()):
            hint = did_you_mean(self.timezone, zones) or " Write one like Europe/Berlin."
            raise InputError(f"--timezone: {self.timezone!r} is not a time zone.{hint}")
        try:
            self.slots(datetime.now(UTC), most=1)
        except ValueError:
            raise InputError(
                f"--cron: {self.cron!r} is not a schedule, or never comes. "
                'Give the minute, hour, day, month and weekday, in quotes: "0 2 * * *" is 02:00 every day.'
            ) from None

    def slots(
        self, after: datetime, until: datetime | None = None, most: int = _MOST_SLOTS
    ) -> list[datetime]:
        """The scheduled times, from the same code that runs them."""
        from prefect.server.schemas.schedules import CronSchedule

        times = CronSchedule(cron=self.cron, timezone=self.timezone).get_dates(
            most, after + timedelta(seconds=1), until
        )
        return [time.astimezone(ZoneInfo(self.timezone)) for time in asyncio.run(times)]


def serve(settings: Settings, schedule: Schedule, port: int = 0) -> None:
    """Run until interrupted or terminated. `port` is that of the workspace's server: 0 for any."""
    require_inputs(settings)
    for place in filter(None, [*settings.inputs, settings.items]):
        # A folder may still be empty, and a glob match nothing yet, but a slip should not wait for the night.
        if "://" not in place and glob.escape(place) == place and not Path(place).expanduser().exists():
            raise InputError(f"There is no file or folder {place!r}.")
    with with_environment(NO_TELEMETRY):
        schedule.check()
    store = Store.create(settings.workspace)
    try:
        serving = store.lock(f"serve-{settings.name}").acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"The report {settings.name!r} is already being served in this workspace. "
            "Stop that command, or give this one another --name."
        ) from None
    with serving, _telling_runs(store, settings), prefect_session(store.workspace, port) as server:
        now = datetime.now(UTC)
        missed, (coming,) = missed_slots(store, settings.name, schedule, now), schedule.slots(now, most=1)
        if missed:
            more = f" and {plural(len(missed) - 1, 'later one')} were" if missed[1:] else " was"
            reason = f"The run of {missed[0]:%Y-%m-%d %H:%M %Z}{more} missed. One run makes up for it now."
            record_skip(store, settings.name, reason)
            log.info(reason)
        asyncio.run(_serve(settings, schedule, store, server, coming, make_up=bool(missed)))


@contextmanager
def _telling_runs(store: Store, settings: Settings) -> Iterator[None]:
    """Keep the file through which runs get their private options, and see that this process lives."""
    for stale in store.locks.glob(f"serving-*+{glob.escape(settings.name)}"):
        stale.unlink()
    path = store.locks / f"serving-{secrets.token_hex(4)}+{settings.name}"
    write_whole(path, json.dumps(Erased.load(store).redact_options(split_private(settings.given())[1])))
    with path.open("r+") as file, with_environment({SERVING: str(path)}):
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            path.unlink()


def missed_slots(store: Store, name: str, schedule: Schedule, now: datetime) -> list[datetime]:
    """The scheduled times since the report was first served that no run has seen through."""
    path = store.root / f"served-{name}.json"
    served = read_versioned(path)
    if served is None:
        write_whole(path, json.dumps({"format": FORMAT, "since": now.isoformat()}))
        return []
    runs = [run for run in read_history(store) if run.name == name and not run.rerun_of]
    ended = (run.started for run in runs if run.status in ("completed", "failed"))
    return schedule.slots(max([datetime.fromisoformat(served["since"]), *ended]), now)


async def _serve(
    settings: Settings,
    schedule: Schedule,
    store: Store,
    server: Server | None,
    coming: datetime,
    *,
    make_up: bool,
) -> None:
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
    deployment_id = await runner.aadd_deployment(deployment)
    now = datetime.now(UTC)
    await _drop_overdue(deployment_id, now)
    if make_up or coming <= now:
        async with get_client() as client:
            await client.create_flow_run_from_deployment(deployment_id)
    log.info(f"Serving seqmine/{name}. The next run is at {coming:%Y-%m-%d %H:%M %Z}.")
    if server:
        log.info(f"Prefect's UI is at {server.url}. Log in with the line in {server.home / 'password'}.")
    announcing = asyncio.create_task(_announce_runs(store, settings))
    try:
        await runner.start()
    except (RuntimeError, ExceptionGroup) as error:
        raise SeqmineError(f"Serving stopped, since the Prefect server no longer answers: {error}") from error
    finally:
        announcing.cancel()


def _parameters(settings: Settings) -> dict[str, Any]:
    """With whole paths, so that they mean the same in any folder."""

    def whole(place: str) -> str:
        return place if "://" in place else str(Path(place).expanduser().absolute())

    paths = {"workspace": whole(settings.workspace), "inputs": [whole(place) for place in settings.inputs]}
    paths["join"] = [whole(name) if "/" in name or Path(name).exists() else name for name in settings.join]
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


async def _announce_runs(store: Store, settings: Settings) -> None:
    """Runs have processes of their own. Log each as it ends, and tell of one that was killed, which can't itself."""
    told = {record.run_id for record in read_history(store) if record.status != "running"}
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        for run_id in sorted({path.stem for path in store.runs.glob("*.json")} - told):
            record = read_record(store, run_id)
            if record and record.status != "running":
                told.add(run_id)
                if record.name == settings.name:
                    log.info(f"Run {run_id} {record.status}. {record.outcome}".strip())
                    for alert in record.alerts:
                        log.warning(f"Warning: {alert}")
                    if record.status in ("interrupted", "skipped"):
                        await asyncio.to_thread(
                            notify_of_failure, settings, f"Run {run_id} was {record.status}."
                        )

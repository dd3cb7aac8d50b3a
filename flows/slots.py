"""A schedule's times, its slots. Each ends in the record of a run, or in that of a skip."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from seqmine.errors import InputError
from seqmine.store.files import FORMAT, read_versioned, write_whole
from seqmine.store.history import RunRecord, read_history, record_skip
from seqmine.store.layout import Store
from seqmine.text.words import plural

_SLOTS_AT_ONCE = 1000
"""The most that Prefect gives."""


class Schedule(NamedTuple):
    cron: str
    timezone: str

    def check(self) -> None:
        try:
            self.next_slot(datetime.now(UTC))
        except ValueError:
            raise InputError(
                f"--cron: {self.cron!r} is not a schedule, or never comes. "
                'Give the minute, hour, day, month and weekday, in quotes: "0 2 * * *" is 02:00 every day.'
            ) from None

    def next_slot(self, after: datetime) -> datetime:
        (slot,) = self._slots(after, None, 1)
        return slot

    def slots(self, after: datetime, until: datetime) -> list[datetime]:
        slots: list[datetime] = []
        while more := self._slots(slots[-1] if slots else after, until, _SLOTS_AT_ONCE):
            slots += more
        return slots

    def in_words(self, slot: datetime) -> str:
        return f"{slot.astimezone(ZoneInfo(self.timezone)):%Y-%m-%d %H:%M %Z}"

    def _slots(self, after: datetime, until: datetime | None, most: int) -> list[datetime]:
        """In UTC, and from the same code that runs them."""
        from prefect.server.schemas.schedules import CronSchedule

        first = after.replace(microsecond=0) + timedelta(seconds=1)
        times = asyncio.run(
            CronSchedule(cron=self.cron, timezone=self.timezone).get_dates(most, first, until)
        )
        return [datetime.fromtimestamp(time.timestamp(), UTC) for time in times]


class Accounted(NamedTuple):
    until: datetime
    """Every slot up to this time has a record."""
    has_missed: bool


def record_missed(
    store: Store, name: str, schedule: Schedule, now: datetime, cause: str, patience: timedelta = timedelta()
) -> Accounted:
    """Record as one skip the slots that have waited for a run longer than `patience`.

    A file keeps the time up to which all slots are accounted for, so that none is missed once its run is cleaned away.
    """
    path = store.root / f"served-{name}.json"
    served = read_versioned(path) or {"since": now.isoformat(), **schedule._asdict()}
    since = datetime.fromisoformat(served["since"])
    records = [record for record in read_history(store, since) if record.name == name]
    if "cron" not in served:  # It was written before records named their slots.
        since = max([since, *(record.started for record in records)])
    # The slots that have passed are those of the schedule that was served then.
    then = Schedule(served.get("cron", schedule.cron), served.get("timezone", schedule.timezone))
    taken = {slot for record in records for slot in record.slots}
    unserved = [slot for slot in then.slots(since, now) if slot not in taken]
    if missed := [slot for slot in unserved if slot <= now - patience]:
        more = f" and {plural(len(missed) - 1, 'later one')} were" if missed[1:] else " was"
        record_skip(store, name, f"The run of {then.in_words(missed[0])}{more} missed: {cause}.", missed)
    waiting = unserved[len(missed) :]
    since = waiting[0] - timedelta(seconds=1) if waiting else now
    write_whole(path, json.dumps({"format": FORMAT, "since": since.isoformat(), **schedule._asdict()}))
    return Accounted(since, bool(missed))


def to_make_up(store: Store, name: str) -> RunRecord | None:
    """The latest skip or killed run of a slot, unless a run has read the data since that slot."""
    records = [record for record in read_history(store) if record.name == name and not record.rerun_of]
    lost = [record for record in records if record.slots and record.status in ("skipped", "interrupted")]
    last = max(lost, key=lambda record: record.slots[-1], default=None)
    tried = (record.started for record in records if record.status not in ("skipped", "interrupted"))
    return last if last and all(started < last.slots[-1] for started in tried) else None

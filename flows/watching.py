"""What `serve` does between its runs, which have processes of their own: it logs them, and sees that none is lost."""

import logging
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from seqmine.flows.notifying import notify_of_failure
from seqmine.flows.slots import Schedule, record_missed, to_make_up
from seqmine.settings import Settings
from seqmine.store.history import read_history, read_record, run_ids
from seqmine.store.layout import Store

log = logging.getLogger("seqmine")

_PATIENCE = timedelta(minutes=5)
"""A run that has not begun so long after its slot never will."""


class Watcher:
    def __init__(
        self, store: Store, settings: Settings, schedule: Schedule, start_run: Callable[[], object]
    ) -> None:
        self._store, self._settings, self._schedule, self._start_run = store, settings, schedule, start_run
        self._told = {record.run_id for record in read_history(store) if record.status != "running"}
        self.next_slot = datetime.now(UTC)
        """The first that has no record yet."""
        self._is_failing = False

    def catch_up(self, now: datetime) -> None:
        """At the start, account for the time in which nothing was served."""
        record_missed(
            self._store, self._settings.name, self._schedule, now, "`seqmine serve` was not running"
        )
        self.next_slot = self._schedule.next_slot(now)
        self._make_up()

    def poll(self, now: datetime) -> None:
        """A full disk stops runs before they can record or say anything, so this says it for them, once."""
        try:
            self._announce()
            if now >= self.next_slot:
                name, cause = self._settings.name, "it did not start"
                accounted = record_missed(self._store, name, self._schedule, now, cause, _PATIENCE)
                self.next_slot = self._schedule.next_slot(accounted.until)
                if accounted.has_missed:
                    self._make_up()
            self._is_failing = False
        except Exception as error:
            if not self._is_failing:
                log.warning(f"Warning: runs cannot be recorded or started: {error}")
                reason = getattr(error, "strerror", None) or type(error).__name__
                notify_of_failure(self._settings, f"Runs cannot be recorded or started: {reason}.")
            self._is_failing = True

    def _make_up(self) -> None:
        lost = to_make_up(self._store, self._settings.name)
        if lost:
            self._told.discard(lost.run_id)  # If it was killed together with `serve`, nobody has said so.
        self._announce()
        if lost:
            log.info("One run makes up for it now.")
            self._start_run()

    def _announce(self) -> None:
        """Log each run that has ended, and tell of one that was killed or skipped, which can't itself."""
        present = run_ids(self._store)
        self._told &= present
        for run_id in sorted(present - self._told):
            record = read_record(self._store, run_id)
            if record is None or record.status == "running":
                continue
            self._told.add(run_id)
            if record.name == self._settings.name:
                # An error's further lines quote rows, which a log would keep out of the reach of `erase`.
                outcome, _, rows = record.outcome.partition("\n")
                more = " see `seqmine runs --json`." if rows else ""
                log.info(f"Run {run_id} {record.status}. {outcome}{more}".strip())
                for alert in record.alerts:
                    log.warning(f"Warning: {alert}")
                if record.status in ("interrupted", "skipped"):
                    notify_of_failure(self._settings, f"Run {run_id} was {record.status}.")

"""Every slot of a schedule ends as a run or as a recorded skip, and somebody is told of a skip."""

import errno
import json
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from seqmine.flows import slots
from seqmine.flows.slots import Schedule, record_missed
from seqmine.flows.watching import Watcher
from seqmine.settings import Settings
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.run import start_run

NIGHTLY = Schedule("0 2 * * *", "UTC")
DAY = timedelta(days=1)


class Serving:
    """`serve` without Prefect, since three days ago."""

    def __init__(self, workspace):
        self.store, self.settings, self.made_up = Store.create(workspace), Settings(workspace=workspace), []
        self.now = datetime.now(UTC)
        self.slots = NIGHTLY.slots(self.now - 3 * DAY, self.now)
        self.watcher = self.start(self.now - 3 * DAY)

    def start(self, when, schedule=NIGHTLY):
        watcher = Watcher(self.store, self.settings, schedule, lambda: self.made_up.append(when))
        watcher.catch_up(when)
        return watcher

    def run(self, *slots, error=None):
        with suppress(KeyboardInterrupt), start_run(self.settings, "mining", slots) as run:
            run.record.started = slots[0] if slots else run.record.started
            if error:
                raise error

    def skipped(self):
        return [record.slots for record in read_history(self.store) if record.status == "skipped"]


@pytest.fixture
def serving(tmp_path):
    return Serving(tmp_path)


def test_slots_that_passed_while_serve_was_down_are_one_skip_and_one_run(serving, inbox):
    serving.run(serving.slots[0])
    serving.start(serving.now)
    assert (serving.skipped(), len(serving.made_up)) == ([serving.slots[1:]], 1)
    assert ["was skipped" in message["message"] for message in inbox] == [True]
    serving.run()
    serving.start(serving.now, Schedule("* * * * *", "UTC"))
    assert (serving.skipped(), len(serving.made_up), len(inbox)) == ([serving.slots[1:]], 1, 1)


def test_a_run_by_hand_doesnt_hide_the_slots_before_it(serving):
    serving.run()
    serving.start(serving.now)
    assert (serving.skipped(), serving.made_up) == ([serving.slots], [])


def test_a_run_that_was_killed_with_serve_is_told_of_and_made_up(serving, inbox):
    for slot in serving.slots:
        serving.run(slot, error=KeyboardInterrupt)
    serving.start(serving.now)
    assert (serving.skipped(), len(serving.made_up)) == ([], 1)
    assert "was interrupted" in inbox[0]["message"]


def test_a_run_that_never_starts_is_a_skip_while_serve_is_up(serving, inbox):
    first = serving.slots[0]
    serving.watcher.poll(first + timedelta(minutes=1))
    assert not serving.skipped()
    for minutes in (6, 7):
        serving.watcher.poll(first + timedelta(minutes=minutes))
    assert (serving.skipped(), len(serving.made_up), len(inbox)) == ([[first]], 1, 1)


def test_serve_logs_each_run_with_its_alerts_but_no_row(serving, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("seqmine"), "propagate", True)
    with start_run(serving.settings, "mining") as run:
        run.record.alerts = ["Rows fell."]
    with pytest.raises(ValueError, match="ann"):
        serving.run(error=ValueError("Rows are unreadable:\n  ann, never, tea"))
    with caplog.at_level(logging.INFO, "seqmine"):
        serving.watcher.poll(serving.slots[0])
    assert [text in caplog.text for text in ("Warning: Rows fell.", "are unreadable", "never")] == [
        True,
        True,
        False,
    ]


def test_a_slot_is_not_missed_because_its_run_was_cleaned_away(serving):
    serving.run(serving.slots[0])
    serving.watcher.poll(serving.slots[0] + timedelta(minutes=1))
    for path in serving.store.runs.iterdir():
        path.unlink()
    serving.start(serving.now)
    assert serving.skipped() == [serving.slots[1:]]


def test_a_full_disk_is_told_once_and_its_slots_are_recorded_afterwards(serving, inbox, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    later = [slot + timedelta(minutes=6) for slot in serving.slots]
    with monkeypatch.context() as full:
        full.setattr(slots, "record_skip", refuse)
        serving.watcher.poll(later[0])
        serving.watcher.poll(later[1])
    assert ["No space left" in message["message"] for message in inbox] == [True]
    serving.watcher.poll(later[1])
    assert (serving.skipped(), len(serving.made_up)) == ([serving.slots[:2]], 1)


def test_thousands_of_missed_slots_are_all_counted(tmp_path):
    store, minutely, now = Store.create(tmp_path), Schedule("* * * * *", "Asia/Tokyo"), datetime.now(UTC)
    for when in (now - DAY, now):
        record_missed(store, "patterns", minutely, when, "it was down")
    assert "and 1,439 later ones were missed" in read_history(store)[0].error


def test_runs_served_before_records_named_their_slots_are_not_missed(serving):
    since = (serving.now - 9 * DAY).isoformat()
    (serving.store.root / "served-patterns.json").write_text(json.dumps({"format": 1, "since": since}))
    serving.run()
    serving.start(datetime.now(UTC))
    assert not serving.skipped()

"""Years of nightly files, and then nights on a fast clock on which things go wrong.

    sudo mount -t tmpfs -o size=400m,uid=$(id -u) tmpfs /mnt/soak
    python -m benchmarks.soak /mnt/soak [--files 1100] [--nights 100] [--seconds 20]

The folder must be a small disk of its own, since it is filled once. `serve` and its runs are killed at random, and
files come late, corrected, empty and half written. `clean` runs every night. At the end every slot must have a record,
every published run must equal one from nothing, no process may be left, and the workspace must have stopped growing.
"""

import argparse
import hashlib
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import psutil

import seqmine
from benchmarks.kills import wait_until
from seqmine.flows.session import prefect_session
from seqmine.store.history import read_history
from seqmine.store.layout import Store
from seqmine.store.published import open_run, published_runs

_OPEN_FILES, _LARGEST_DISK, _MIN_COUNT = 256, 2**31, 10
_HEADER = b"customer,date,item\n"
_FAULTS = ("late", "corrected", "empty", "cut short", "being written", "old one being written")
_FAULT_SHARE, _KILLED_RUN_SHARE, _KILLED_SERVE_SHARE = 0.4, 0.12, 0.05
_FULL_NIGHTS = 2
_MOST_GROWTH = 1.15
"""The store keeps every export's rows, and 100 more files are 9% more."""
_SEPARATE_EVERY = 25
_MARK = "SEQMINE_SOAK"
"""In the environment of `serve`, and so of every process that it starts."""


class Exports:
    """A file a day. Every version is remembered, so that any run's input can be put together again."""

    def __init__(self, folder: Path, chance: random.Random) -> None:
        self.folder, self.chance, self.versions = folder, chance, {}
        self.mending = defaultdict(list)
        """What is put right on each later day."""
        folder.mkdir()

    def rows(self, day: int) -> bytes:
        when, customers = date(2023, 1, 1) + timedelta(day), self.chance.sample(range(500), 4)
        lines = (f"client-{customer},{when},item-{self.chance.randrange(25)}\n" for customer in customers)
        return _HEADER + "".join(lines).encode()

    def path(self, day: int) -> Path:
        return self.folder / f"day-{day:04}.csv"

    def write(self, day: int, content: bytes | None = None) -> None:
        content = self.rows(day) if content is None else content
        self.versions[hashlib.sha256(content).hexdigest()] = content
        self.path(day).write_bytes(content)

    def deliver(self, day: int, fault: str | None) -> None:
        self.mend(day)
        old, later = self.chance.randrange(day // 2), self.mending[day + self.chance.randint(1, 3)]
        if fault in (None, "corrected", "old one being written"):
            self.write(day)
        else:
            later.append(lambda: self.write(day))
        if fault == "corrected":
            self.write(old)
        elif fault == "empty":
            self.write(day, b"")
        elif fault in ("cut short", "being written"):
            self.write(day, self.rows(day).rpartition(b",")[0][:-4])
        if fault in ("being written", "old one being written"):
            later.append(self.path(day if fault == "being written" else old).open("ab").close)

    def mend(self, day: int) -> None:
        for step in self.mending.pop(day, ()):
            step()


class Service:
    """`seqmine serve`, started again when it has ended, as systemd would."""

    def __init__(self, workspace: Path, exports: Path, log: Path) -> None:
        self.workspace, self.exports, self.log = workspace, exports, log
        self.process, self.starts = None, 0

    def start(self, cron: str) -> None:
        arguments = ["serve", self.exports, "--cron", cron, "--workspace", self.workspace]
        options = ["--min-count", str(_MIN_COUNT), "--threads", "1"]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "seqmine", *map(str, arguments), *options],
                env=os.environ | {_MARK: str(self.workspace)},
                stdout=log,
                stderr=log,
            )
        self.starts += 1

    def serve(self, cron: str) -> None:
        before = self.log.read_text().count("Serving seqmine/") if self.log.exists() else 0
        self.start(cron)
        wait_until(lambda: time.sleep(0.5) or self.log.read_text().count("Serving seqmine/") > before, 600)

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait(300)

    def kill_runs(self) -> bool:
        killed = False
        with suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children():
                if (
                    "resource_tracker" not in (command := " ".join(child.cmdline()))
                    and "server" not in command
                ):
                    child.kill()
                    killed = True
        return killed

    def processes(self) -> list[psutil.Process]:
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get(_MARK) == str(self.workspace)]


class Observed:
    """What is known of the runs, gathered before `clean` removes them."""

    def __init__(self, store: Store) -> None:
        self.store, self.records, self.manifests = store, {}, {}
        self.sizes = []
        """Of the workspace and of Prefect's database, each night from the first on which a run was removed."""

    def gather(self) -> None:
        self.records |= {record.run_id: record for record in read_history(self.store)}
        for run in published_runs(self.store):
            if run.run_id not in self.manifests:
                assert all(map(run.is_intact, run.manifest["outputs"])), run.run_id
                self.manifests[run.run_id] = run.manifest
        if (self.store.reports / "patterns" / "latest").is_symlink():
            assert not open_run(workspace=self.store.workspace).manifest["partial"]

    def clean(self, keep: int) -> None:
        if seqmine.clean(workspace=self.store.workspace, keep=keep).runs or self.sizes:
            self.sizes.append(
                (size_of(self.store.workspace), (self.store.prefect / "prefect.db").stat().st_size)
            )


def size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        with suppress(FileNotFoundError):
            size += sum(os.lstat(Path(parent, name)).st_size for name in names)
    return size


def fill(path: Path) -> None:
    with suppress(OSError), path.open("ab", buffering=0) as file:
        while file.write(bytes(1 << 20)):
            pass


def serve_nights(service: Service, exports: Exports, observed: Observed, arguments) -> Counter:
    """Each night's file comes just before its slot."""
    seconds, chance, events = arguments.seconds, exports.chance, Counter()
    cron, filler = f"* * * * * */{seconds}", arguments.disk / "filler"
    for night in range(arguments.nights):
        time.sleep((-2 - time.time()) % seconds)
        fault = chance.choice(_FAULTS) if chance.random() < _FAULT_SHARE else None
        exports.deliver(arguments.files + night, fault)
        happened = [fault] if fault else []
        if 0 <= night - arguments.nights // 3 < _FULL_NIGHTS:
            fill(filler)
            happened.append("disk full")
        else:
            filler.unlink(missing_ok=True)
        if service.process.poll() is not None:
            service.start(cron)
        time.sleep(chance.uniform(3, seconds - 4))
        if (draw := chance.random()) < _KILLED_SERVE_SHARE:
            service.process.kill()
            happened.append("serve killed")
        elif draw < _KILLED_SERVE_SHARE + _KILLED_RUN_SHARE and service.kill_runs():
            happened.append("run killed")
        if not filler.exists():
            observed.gather()
            observed.clean(arguments.keep)
        events.update(happened)
        sizes = ", ".join(f"{size / 1e6:.1f} MB" for size in (observed.sizes or [()])[-1])
        print(
            f"night {night + 1:3}: {len(observed.manifests):3} published. {sizes} {', '.join(happened)}",
            flush=True,
        )
    return events


def check_slots(observed: Observed, first: float, last: float, seconds: int) -> Counter:
    """How each slot ended. They are counted here without seqmine's reading of the schedule."""
    outcomes = {
        slot.timestamp(): record.status for record in observed.records.values() for slot in record.slots
    }
    slots = [second for second in range(int(first) + 1, int(last)) if second % seconds == 0]
    lost = [f"{datetime.fromtimestamp(slot, UTC):%T}" for slot in slots if slot not in outcomes]
    assert not lost, f"Slots without a record: {lost}"
    assert "running" not in outcomes.values()
    return Counter(outcomes[slot] for slot in slots)


def check_results(observed: Observed, exports: Exports, folder: Path) -> None:
    """Each run against one in an empty workspace: on the same rows in one file, and now and then on the same files."""
    with prefect_session(folder / "server"):
        for number, manifest in enumerate(reversed(observed.manifests.values())):
            files = {file["name"]: exports.versions[file["sha256"]] for file in manifest["inputs"]}
            if number % _SEPARATE_EVERY:
                lines = (line for content in files.values() for line in content.splitlines()[1:])
                files = {"all.csv": _HEADER + b"\n".join(lines) + b"\n"}
            with tempfile.TemporaryDirectory(dir=folder) as empty:
                (inputs := Path(empty, "exports")).mkdir()
                for name, content in files.items():
                    (inputs / name).write_bytes(content)
                afresh = seqmine.run(inputs, workspace=empty, min_count=_MIN_COUNT).manifest
            assert afresh["patterns"], "There is nothing to compare."
            assert manifest["results"] == afresh["results"], manifest["run_id"]


def check_growth(sizes: list[tuple[int, int]]) -> None:
    assert len(sizes) >= 2, "Too few runs were published for `clean` to remove any."
    half = len(sizes) // 2
    for name, each in zip(("Workspace", "Prefect's database"), zip(*sizes, strict=True), strict=True):
        early, late = max(each[:half]), max(each[half:])
        print(f"{name}: at most {early / 1e6:.1f} MB on {half} nights, and {late / 1e6:.1f} MB on the rest.")
        assert late <= _MOST_GROWTH * early


def soak(arguments, folder: Path) -> None:
    exports = Exports(folder / "exports", random.Random(arguments.seed))
    for day in range(arguments.files):
        exports.write(day)
    store = Store.create(tempfile.mkdtemp(dir=arguments.disk))
    service, observed = Service(store.workspace, exports.folder, folder / "serve.log"), Observed(store)
    print(f"The log of serve is {service.log}.", flush=True)
    # The years so far have been read already, which takes longer than a night of the fast clock.
    seqmine.run(exports.folder, workspace=store.workspace, min_count=_MIN_COUNT)
    try:
        service.serve(f"* * * * * */{arguments.seconds}")
        first = time.time()
        events = serve_nights(service, exports, observed, arguments)
        last = time.time()
        service.stop()
        # Serving once more, with no slot to come, accounts for those at which `serve` was last down.
        service.serve("0 0 29 2 *")
        service.stop()
        wait_until(lambda: time.sleep(0.5) or not service.processes(), 120)
    finally:
        for process in service.processes():
            process.kill()
    observed.gather()
    print(f"Faults: {dict(events)}. serve was started {service.starts} times, and no process is left.")
    print(f"Slots: {dict(check_slots(observed, first, last, arguments.seconds))}. Each has a record.")
    errors = Counter(record.error for record in observed.records.values() if record.status == "failed")
    print(f"Failures: {dict(errors)}.")
    assert all("space" in error or "full" in error for error in errors), "Only a full disk may fail a run."
    check_results(observed, exports, folder)
    partial = sum(manifest["partial"] for manifest in observed.manifests.values())
    print(f"Published: {len(observed.manifests)}, {partial} of them partial. Each equals a run from nothing.")
    check_growth(observed.sizes)
    shutil.rmtree(store.workspace)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("disk", type=Path)
    for name, default in {"files": 1100, "nights": 100, "keep": 30, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument(
        "--seconds", type=int, choices=(10, 12, 15, 20, 30), default=20, help="The length of a night."
    )
    arguments = parser.parse_args()
    if os.geteuid() == 0:
        parser.error("run it as an ordinary user")
    if not arguments.disk.is_mount() or shutil.disk_usage(arguments.disk).total > _LARGEST_DISK:
        parser.error(f"{arguments.disk} must be a disk of its own of at most 2 GB, since it will be filled")
    resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES, _OPEN_FILES))
    os.environ.pop("PREFECT_API_URL", None)
    folder = Path(tempfile.mkdtemp(prefix="seqmine-soak-"))
    soak(arguments, folder)
    shutil.rmtree(folder)  # It stays after a failure, with the log.


if __name__ == "__main__":
    main()

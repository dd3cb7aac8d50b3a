"""`seqmine.erase`."""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from seqmine.errors import InputError, SeqmineError
from seqmine.ingest.values.text import as_names, cell_text
from seqmine.kernels.arrays import to_texts
from seqmine.settings import Settings, load_settings
from seqmine.store.entries import read_entry
from seqmine.store.erasing.ids import Erased, likeness
from seqmine.store.erasing.ingested import rows_by_customer
from seqmine.store.erasing.pipeline import INGEST, finish_erasing
from seqmine.store.layout import Store
from seqmine.store.published import PublishedRun, published_runs

log = logging.getLogger("seqmine")

_WAIT_SECONDS = 60.0


@dataclass(frozen=True)
class Erasure:
    rows: dict[str, int]
    """For each id that had any, its stored rows."""
    erased_before: list[str]
    not_found: list[str]
    """Later runs leave these out too."""
    similar: dict[str, list[str]]
    """Ids that differ from one given only by letter case or leading zeros. They are other customers', and stay."""
    exports: list[str]
    """The input files that the rows came from, which seqmine never changes."""
    left: list[Path]
    """What may still name them: reports, and lists that are outside the workspace or have been edited."""
    dry_run: bool


def erase(*ids: Any, dry_run: bool = False, config: str | Path | None = None, **options: Any) -> Erasure:
    """Remove customers from everything that the workspace keeps, and from later runs. Give ids, or a list of them."""
    return erase_customers(ids, load_settings(options, config), dry_run=dry_run)


def erase_customers(ids: Iterable[Any], settings: Settings, *, dry_run: bool = False) -> Erasure:
    customers, store = _as_ids(ids), Store.existing(settings.workspace)
    with nullcontext() if dry_run else _alone(store):
        if store.erasing.exists() and not dry_run:
            finish_erasing(store)
        runs = published_runs(store)
        choices = {settings.leading_zeros, *(run.manifest["settings"].get("leading_zeros") for run in runs)}
        before, ignores_zeros = Erased.load(store), "ignore" in choices
        exports = {file["key"]: file["name"] for run in runs for file in run.manifest.get("inputs", ())}
        erasure = _search(store, customers, before, ignores_zeros, exports)
        if dry_run:
            return erasure
        store.erasing.mkdir()
        before.adding(customers, ignores_zeros=ignores_zeros).counting(len(erasure.rows)).save(store)
        left = [*finish_erasing(store), *_reports_naming(customers, runs)]
        return replace(erasure, left=left, dry_run=False)


def _reports_naming(customers: list[str], runs: list[PublishedRun]) -> Iterator[Path]:
    """A report shows file names and `--query` as they were given. A number there is no sign of a customer."""
    names = Erased().adding(
        (customer for customer in customers if not customer.isdigit()), ignores_zeros=False
    )
    for run in runs:
        files = (file["name"] for file in run.manifest.get("inputs", ()))
        texts = [*files, run.manifest["settings"].get("query") or "", *run.manifest.get("notes", ())]
        if any(map(names.are_named_in, texts)):
            yield run.folder


def _as_ids(given: Iterable[Any]) -> list[str]:
    """Cleaned as the cells of an input are."""
    cells = [
        cell
        for each in given
        for cell in (each if isinstance(each, Iterable) and not isinstance(each, str | bytes) else [each])
    ]
    ids = as_names(to_texts([cell_text(cell) for cell in cells])).to_pylist()
    if not ids or None in ids:
        raise InputError("Give the id of each customer to erase. None may be blank.")
    return list(dict.fromkeys(ids))


@contextmanager
def _alone(store: Store) -> Iterator[None]:
    """A run or command in progress has the rows in memory, and would store what it makes of them."""
    import fcntl

    began, has_said = time.monotonic(), False
    with store.rows_lock() as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() - began >= _WAIT_SECONDS:
                    raise SeqmineError(
                        "A run or command is using the store, so nothing was erased. Try again once it has ended."
                    ) from None
                if not has_said:
                    log.info("Waiting for a run or command in progress to end.")
                has_said = True
                time.sleep(0.05)
        yield


def _search(
    store: Store, customers: list[str], before: Erased, ignores_zeros: bool, exports: dict[str, str]
) -> Erasure:
    """What erasing would do. `exports` has the name of each stored file, by its key."""
    wanted: dict[str, dict[str, Erased]] = {}
    for customer in customers:
        alone = Erased().adding([customer], ignores_zeros=ignores_zeros)
        wanted.setdefault(likeness(customer), {})[customer] = alone
    rows, similar, files = Counter[str](), dict[str, set[str]](), set[str]()
    for folder in filter(read_entry, store.stages.glob(f"{INGEST}/*/")):
        for stored, count in rows_by_customer(folder).items():
            alike = wanted.get(likeness(stored), {})
            same = [customer for customer, alone in alike.items() if stored in alone]
            rows.update(dict.fromkeys(same, count))
            files.update([folder.name] if same else [])
            for customer in () if same else alike:
                similar.setdefault(customer, set()).add(stored)
    return Erasure(
        rows={customer: rows[customer] for customer in customers if rows[customer]},
        erased_before=[customer for customer in customers if not rows[customer] and customer in before],
        not_found=[customer for customer in customers if not rows[customer] and customer not in before],
        similar={customer: sorted(others) for customer, others in similar.items()},
        exports=sorted({exports[key] for key in files & exports.keys()}),
        left=[],
        dry_run=True,
    )

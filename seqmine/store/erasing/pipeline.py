"""Taking everyone on the store's list of erased customers out of the workspace.

The folder `erasing` exists until that is done. Every step can be repeated and needs only the hashes, so after a kill
whichever command next wants the rows finishes the job.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from seqmine.store.entries import CONTENTS, describe_entry, read_entry, remove_listed, write_contents
from seqmine.store.erasing.ids import Erased
from seqmine.store.files import flush_to_disk
from seqmine.store.history import RUN_ID, discard_abandoned, read_record
from seqmine.store.layout import Store
from seqmine.store.prefect_records import forget_history

INGEST, CATALOGUE = "ingest", "catalogue"
_READ_FROM_FILES = (INGEST, CATALOGUE)
"""Stages whose outputs are rewritten. Those of any other can be computed again, and are removed."""


@contextmanager
def using_rows(store: Store) -> Iterator[Erased]:
    """Keep `erase` away, once any that has begun is finished. Gives those whose rows must not be stored."""
    import fcntl

    with store.rows_lock() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        while store.erasing.exists():
            fcntl.flock(lock, fcntl.LOCK_EX)
            if store.erasing.exists():
                finish_erasing(store)
            fcntl.flock(lock, fcntl.LOCK_SH)
        yield Erased.load(store)


@contextmanager
def keeping_erase_away(workspace: str) -> Iterator[None]:
    """As `using_rows`, for a command that also works without a store, or on one that it can only read."""
    with ExitStack() as held:
        if Store.at(workspace).is_writable:
            held.enter_context(using_rows(Store.open(workspace)))
        yield


def finish_erasing(store: Store) -> list[Path]:
    """Gives the files that may name customers and had to be left. The caller alone holds `rows_lock`."""
    from seqmine.store.erasing.customer_lists import take_out_of_lists

    erased = Erased.load(store)
    with store.lock():
        discard_abandoned(store)
        # The lists first: a link leads to the predictions among the outputs that go next.
        left = take_out_of_lists(store, erased)
        left += _remove_derived(store)
        _rewrite_rows(store, erased)
        _redact_records(store, erased)
        forget_history(store)
        shutil.rmtree(store.erasing)
    return sorted(left)


def take_out_of_output(store: Store, stage: str, folder: Path, erased: Erased) -> None:
    """Before a stage's output is stored. Only those that are read from files can have erased customers."""
    if erased and stage == INGEST:
        from seqmine.store.erasing.ingested import take_out

        take_out(folder, erased)
    elif erased and stage == CATALOGUE:
        from seqmine.store.erasing.catalogues import take_out_of_catalogue

        take_out_of_catalogue(folder, store.stages / INGEST, erased)


def _remove_derived(store: Store) -> Iterator[Path]:
    for folder in sorted(store.stages.glob("*/*/")):
        if folder.parent.name not in _READ_FROM_FILES:
            yield from _remove(folder)


def _remove(folder: Path) -> list[Path]:
    """Gives the files in it that seqmine didn't write."""
    if entry := describe_entry(folder):
        return remove_listed(folder, [*entry.files, CONTENTS]).left
    shutil.rmtree(folder)
    return []


def _rewrite_rows(store: Store, erased: Erased) -> None:
    """These rows may be the only copy, so none is touched until its replacement is whole and on disk."""
    from seqmine.store.erasing.ingested import holds_any

    draft, ready = store.erasing / "draft", store.erasing / "ready"
    shutil.rmtree(draft, ignore_errors=True)
    for stage in _READ_FROM_FILES:
        (ready / stage).mkdir(parents=True, exist_ok=True)
        for replacement in list((ready / stage).iterdir()):
            _move_in(replacement, store.stages / stage / replacement.name)
        for folder in sorted(store.stages.glob(f"{stage}/*/")):
            if (entry := read_entry(folder)) is None:
                _remove(folder)  # It is damaged, so no run would use it.
            elif stage == CATALOGUE or holds_any(folder, erased):
                draft.mkdir()
                for name in entry.files:
                    shutil.copyfile(folder / name, draft / name)
                take_out_of_output(store, stage, draft, erased)
                write_contents(draft, entry.summary)
                for path in (*draft.iterdir(), draft):
                    flush_to_disk(path)
                _move_in(draft.rename(ready / stage / entry.key), folder)


def _move_in(replacement: Path, folder: Path) -> None:
    flush_to_disk(replacement.parent)
    # `clean` may have removed the output since a kill.
    for path in list(replacement.iterdir()) if folder.exists() else ():
        path.replace(folder / path.name)
    shutil.rmtree(replacement)


def _redact_records(store: Store, erased: Erased) -> None:
    for path in list(store.runs.iterdir()):
        record = read_record(store, path.stem) if RUN_ID.fullmatch(path.stem) else None
        if record is None:  # A damaged one, or the draft of a killed run's.
            if path.is_file() and erased.are_named_in(path.read_text(errors="replace")):
                path.unlink()
        elif (redacted := record.without(erased)) != record:
            redacted.save(store)
    for path in store.locks.glob("serving-*"):
        # In place, since `serve` holds a lock on this very file.
        with path.open("r+", encoding="utf-8") as file:
            text = json.dumps(erased.redact_options(json.loads(file.read() or "{}")))
            file.seek(0)
            file.write(text.ljust(path.stat().st_size))

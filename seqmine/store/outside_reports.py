"""Where a command may write: never over what a run has read, and with customers' ids never among the reports."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from seqmine.errors import InputError
from seqmine.export import TABLE_FORMATS, check_output, is_among
from seqmine.store.erasing.customer_lists import registered_lists
from seqmine.store.history import read_history
from seqmine.store.layout import Store


def check_destination(
    path: str | Path,
    workspace: str,
    inputs: Iterable[str | None] = (),
    formats: tuple[str, ...] = TABLE_FORMATS,
) -> Path:
    """As `check_output`, also for the inputs of the runs in the workspace, and in any that `path` lies in."""
    path = check_output(path, formats, inputs)
    target = path.resolve()
    for store in dict.fromkeys([Store.at(workspace), *map(Store.at, target.parents)]):
        with suppress(PermissionError):  # Another user's store can't be read.
            for run_id in _runs_reading(store, target):
                raise InputError(
                    f"{path} is among the inputs of run {run_id}, or would be next time. "
                    "Write the output elsewhere."
                )
    return path


def check_customer_list(path: str | Path, workspace: str, inputs: Iterable[str] = ()) -> Path:
    """As `check_destination`, for a table that names customers."""
    path = check_destination(path, workspace, inputs)
    if path.resolve().is_relative_to(Store.open(workspace).reports.resolve()):
        raise InputError(f"{path} would name customers among the shareable reports. Write it elsewhere.")
    return path


def _runs_reading(store: Store, target: Path) -> Iterator[str]:
    """Each report's last run if its inputs take in the path, and any run that read the file which is there.

    Scores and audiences are seqmine's own, and are written anew even if another run has joined them.
    """
    if store.place_of(target) in registered_lists(store):
        return
    records = read_history(store)
    last = {record.name: record for record in records if record.sources and record.status == "completed"}
    for record in last.values():
        if is_among(target, (store.workspace / source for source in record.sources)):
            yield record.run_id
    if target.exists():
        readers = {place: record.run_id for record in records for place in record.locations.values()}
        yield from (run_id for place, run_id in readers.items() if Path(place).resolve() == target)

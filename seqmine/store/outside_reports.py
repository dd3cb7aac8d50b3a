"""Files that name customers are kept out of the reports, which are for sharing."""

from collections.abc import Iterable
from pathlib import Path

from seqmine.errors import InputError
from seqmine.export import TABLE_FORMATS, check_output
from seqmine.store.layout import Store


def check_customer_list(path: str | Path, workspace: str, inputs: Iterable[str] = ()) -> Path:
    """As `check_output`, for a table that names customers."""
    path = check_output(path, TABLE_FORMATS, inputs)
    if path.resolve().is_relative_to(Store.open(workspace).reports.resolve()):
        raise InputError(f"{path} would name customers among the shareable reports. Write it elsewhere.")
    return path

"""`seqmine.runs` and `seqmine.clean`. Both mean all the workspace's reports, unless they are given a `name`."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from seqmine.errors import InputError
from seqmine.settings import load_settings
from seqmine.settings.values import parse_duration
from seqmine.store.cleaning import Cleaned, clean_store
from seqmine.store.history import RunRecord, read_history
from seqmine.store.layout import Store


def runs(*, config: str | Path | None = None, **options: Any) -> list[RunRecord]:
    """The record of every run, oldest first, with those that failed or were skipped."""
    records = read_history(Store.open(load_settings(options, config).workspace))
    return [record for record in records if options.get("name") in (None, record.name)]


def clean(
    *,
    keep: int | None = None,
    older_than: str | timedelta | None = None,
    dry_run: bool = False,
    config: str | Path | None = None,
    **options: Any,
) -> Cleaned:
    """Remove the runs before the last `keep` and `older_than`, and all that no remaining run needs."""
    if keep is not None and (not isinstance(keep, int) or keep < 1):
        raise InputError(f"--keep: {keep!r} is not a number of runs. Give 1 or more.")
    age = older_than if isinstance(older_than, timedelta | None) else _age(str(older_than))
    store = Store.existing(load_settings(options, config).workspace)
    return clean_store(store, keep=keep, older_than=age, name=options.get("name"), dry_run=dry_run)


def _age(text: str) -> timedelta:
    try:
        seconds, has_unit = parse_duration(text)
    except ValueError as error:
        raise InputError(f"--older-than: {error}.") from None
    if not has_unit:
        raise InputError(f"--older-than {text} needs a unit: {text}d, say.")
    return timedelta(seconds=min(float(seconds), timedelta.max.days * 86400))

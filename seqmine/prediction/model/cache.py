"""A fitted model in the workspace's store, so that a run is fitted once."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from seqmine.errors import InputError
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Array
from seqmine.prediction.model.fitting import fit_model
from seqmine.prediction.model.ranker import NextItemModel
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings.prediction import ModelSettings
from seqmine.store.entries import commit_entry, read_entry
from seqmine.store.history import read_record
from seqmine.store.keys import code_key, content_key
from seqmine.store.published import PublishedRun

STAGE = "model"
_FILE, _REFUSAL = "model.npz", "refusal.txt"
_CODE = code_key(__name__)
"""Hashed on import: an edit made later is not the code that runs."""

log = logging.getLogger("seqmine")


def model_key(source: object, patterns: CodedPatterns, settings: ModelSettings) -> str:
    """`source` identifies the sequences. The key covers the code, so only the version that wrote a model reads it."""
    digests = [hashlib.sha256(part.tobytes()).hexdigest() for part in patterns]
    return content_key(STAGE, _CODE, source, digests, settings.model_dump(mode="json"))


def fit_for_published(
    run: PublishedRun,
    sequences: Sequences,
    patterns: CodedPatterns,
    settings: ModelSettings,
    workers: Workers,
) -> NextItemModel:
    """The stored model, or else a new one, which is stored for as long as the run is."""
    folder = run.store.stages / STAGE / model_key(run.key_of("sequences"), patterns, settings)
    stored = read_entry(folder)
    model = load_model(folder) if stored else fit_model(sequences, patterns, settings, workers)
    try:
        _store(model, folder, run, bool(stored))
    except OSError as error:
        if not stored:
            log.info(f"The model will be fitted again next time, since it cannot be stored: {error}")
    return model


def write_model(
    sequences: Sequences, patterns: CodedPatterns, settings: ModelSettings, workers: Workers, folder: Path
) -> dict[str, Any]:
    """Fit a model into the folder, and give the entry's summary. If none can be fitted, `load_model` says why."""
    try:
        return _save(fit_model(sequences, patterns, settings, workers), folder)
    except InputError as error:
        (folder / _REFUSAL).write_text(str(error), encoding="utf-8")
        return {}


def load_model(folder: Path) -> NextItemModel:
    if (folder / _REFUSAL).exists():
        raise InputError((folder / _REFUSAL).read_text(encoding="utf-8"))
    with np.load(folder / _FILE, allow_pickle=False) as arrays:
        model: NextItemModel = _rebuild(NextItemModel, STAGE, arrays)
    return model


def _save(model: NextItemModel, folder: Path) -> dict[str, Any]:
    np.savez(folder / _FILE, allow_pickle=False, **dict(_flatten(model, STAGE)))
    return {"rules": len(model.waits)}


def _store(model: NextItemModel, folder: Path, run: PublishedRun, is_stored: bool) -> None:
    """Name the model in the run's record, so that `clean` spares it, and write it."""
    store, claim = run.store, f"{STAGE}/{folder.name}"
    with store.lock():
        record = read_record(store, run.run_id)
        if record and claim not in record.entries:
            record.entries.append(claim)
            record.save(store)
        if not is_stored and not read_entry(folder):
            # Under the run's name, so that `clean` removes it if this process is killed.
            draft = store.scratch / run.run_id / STAGE
            draft.mkdir(parents=True, exist_ok=True)
            commit_entry(draft, folder, _save(model, draft))
            with suppress(OSError):
                draft.parent.rmdir()


def _flatten(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """The arrays and numbers within named tuples, by their dotted names."""
    if hasattr(value, "_asdict"):
        for field, part in value._asdict().items():
            yield from _flatten(part, f"{name}.{field}")
    else:
        yield name, value


def _rebuild(kind: Any, name: str, arrays: Mapping[str, Array]) -> Any:
    if name not in arrays:
        return kind(
            *(_rebuild(part, f"{name}.{field}", arrays) for field, part in get_type_hints(kind).items())
        )
    array = arrays[name]
    return array if array.ndim else array.item()

"""A fitted model in the workspace's store, so that a run is fitted once."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np

from seqmine.kernels.arrays import Array
from seqmine.prediction.model.fitting import fit_model
from seqmine.prediction.model.ranker import MODEL_OPTIONS, Model
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings import Settings
from seqmine.store.entries import commit_entry, read_entry
from seqmine.store.history import read_record
from seqmine.store.keys import code_key, content_key
from seqmine.store.published import PublishedRun
from seqmine.store.run import Run

_STAGE = "model"
_FILE = "model.npz"
_CODE = code_key(__name__)
"""Hashed on import: an edit made later is not the code that runs."""

log = logging.getLogger("seqmine")


def fit_in_run(
    run: Run[Settings], sequences_key: str, sequences: Sequences, patterns: CodedPatterns, settings: Settings
) -> Model:
    """The stored model, or else a new one. A rerun fits afresh."""
    key = _key([sequences_key, run.record.run_id] if run.is_repeating else sequences_key, patterns, settings)
    entry, _ = run.fetch(_STAGE, key, lambda folder: _save(fit_model(sequences, patterns, settings), folder))
    return _load(entry.folder)


def fit_for_published(
    run: PublishedRun, sequences: Sequences, patterns: CodedPatterns, settings: Settings
) -> Model:
    """The stored model, or else a new one, which is stored for as long as the run is."""
    folder = run.store.stages / _STAGE / _key(run.key_of("sequences"), patterns, settings)
    stored = read_entry(folder)
    model = _load(folder) if stored else fit_model(sequences, patterns, settings)
    try:
        _keep(model, folder, run, bool(stored))
    except OSError as error:
        if not stored:
            log.info(f"The model will be fitted again next time, since it cannot be stored: {error}")
    return model


def _key(source: object, patterns: CodedPatterns, settings: Settings) -> str:
    """It covers the code, so a model is only ever read by the version that wrote it."""
    digests = [hashlib.sha256(part.tobytes()).hexdigest() for part in patterns]
    return content_key(
        _STAGE, _CODE, source, digests, settings.model_dump(mode="json", include=MODEL_OPTIONS)
    )


def _save(model: Model, folder: Path) -> dict[str, Any]:
    """Gives the summary of the store's entry."""
    np.savez(folder / _FILE, allow_pickle=False, **dict(_flatten(model, _STAGE)))
    return {"clues": len(model.waits)}


def _load(folder: Path) -> Model:
    with np.load(folder / _FILE, allow_pickle=False) as arrays:
        model: Model = _rebuild(Model, _STAGE, arrays)
    return model


def _keep(model: Model, folder: Path, run: PublishedRun, is_stored: bool) -> None:
    """Name the model in the run's record, so that `clean` spares it, and write it."""
    store, claim = run.store, f"{_STAGE}/{folder.name}"
    with store.lock():
        record = read_record(store, run.run_id)
        if record and claim not in record.entries:
            record.entries.append(claim)
            record.save(store)
        if not is_stored and not read_entry(folder):
            # Under the run's name, so that `clean` removes it if this process is killed.
            draft = store.scratch / run.run_id / _STAGE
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

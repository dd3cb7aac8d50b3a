"""The stages `ingest` and `sequences`. Each file is stored by itself, so only new or changed ones are parsed."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest import stages
from seqmine.ingest.baskets.scanning.updating import Earlier, Sources
from seqmine.ingest.file_jobs import ingest_files
from seqmine.ingest.inputs import JoinSource, gather_inputs, outcome_column, with_attributes
from seqmine.ingest.joins.advice import advising_joins
from seqmine.ingest.sources.files import InputFile, find_file, find_inputs
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.storage import open_sequences
from seqmine.settings import Parsing, Settings
from seqmine.settings.baskets import CatalogueSettings, SequenceSettings
from seqmine.store.entries import read_entry
from seqmine.store.history import read_record
from seqmine.store.keys import content_key
from seqmine.store.published import PublishedRun
from seqmine.store.run import Run
from seqmine.tasks.stage import Output, Work, stage_key, stage_task, stored

_MOST_EARLIER = 100
"""So many stored sequences are looked at, for one to go on from."""


class _RawFile:
    """A file whose key is its bytes."""

    def __init__(self, file: InputFile) -> None:
        if not file.stamp:
            raise InputError(f"{file.name} is a pipe, which cannot be read again. Save it to a file first.")
        self.file = file
        self.sha256 = file.content_hash()
        self.key = content_key(self.sha256, file.is_spmf)


class _Extras:
    """What a file's rows depend on besides its bytes and `Parsing`: the joined tables, and the outcome's column."""

    def __init__(self, run: Run[Settings], joins: list[JoinSource]) -> None:
        self.raw = [[*map(_RawFile, source.files)] for source in joins]
        self.facts = [
            {
                "name": source.name,
                "files": [_describe(raw.file.name, raw.sha256, raw.file.size) for raw in files],
            }
            for source, files in zip(joins, self.raw, strict=True)
        ]
        self.attributes = outcome_column(run.settings)
        self.joins = joins
        self.key = content_key(self.facts, self.attributes)


def _describe(name: str, sha256: str, size: int) -> dict[str, Any]:
    return {"name": name, "sha256": sha256, "bytes": size}


class StoredInput(NamedTuple):
    name: str
    sha256: str
    size: int
    rows: Output[Any]

    def describe(self) -> dict[str, Any]:
        return _describe(self.name, self.sha256, self.size) | {"key": self.rows.key}


class Ingested:
    def __init__(
        self,
        files: list[StoredInput],
        catalogue: StoredInput | None,
        notes: list[str],
        joined: list[Any],
        left_out: Sequence[str] = (),
    ) -> None:
        self.files = files
        self.catalogue = catalogue
        self.notes = notes
        self.left_out = list(left_out)
        """The names of the files that were empty or still being written."""
        self.facts = {
            "inputs": [file.describe() for file in files],
            "catalogue": catalogue.describe() if catalogue else None,
            "joined": joined,
            "input_notes": notes,
        }
        """For the manifest: all that a rerun needs."""
        self.key = content_key(self.facts)
        parsed = sum(not file.rows.cached for file in files)
        self.cached = not parsed and (catalogue is None or catalogue.rows.cached)
        self.summary: Mapping[str, Any] = {"files": len(files), "parsed": parsed}


def _parse_files(run: Run[Settings], raw_files: list[_RawFile], extras: _Extras) -> list[Output[Any]]:
    """Each file's stored rows. Those that the store lacks are parsed together, and stored one by one."""
    shared = stage_key(run, "ingest", __name__, Parsing, extras)
    keys = [content_key(shared, raw.key) for raw in raw_files]
    entries = dict(zip(keys, run.adopt("ingest", keys), strict=True))
    missing = {
        key: raw.file for key, raw in zip(keys[::-1], raw_files[::-1], strict=True) if not entries[key]
    }
    settings = with_attributes(Parsing.select(run.settings), extras.attributes)
    outputs: list[Output[Any]] = []
    with Scratch(run.scratch) as scratch:
        wanted = [missing[key] for key in entries if key in missing]
        parsed = ingest_files(wanted, settings, extras.joins, run.workers, scratch.path)
        for key in keys:
            if entry := entries[key]:
                outputs.append(Output(entry, True, stages.open_spmf))
                continue
            rows = next(parsed)
            entry, cached = run.fetch("ingest", key, partial(_move_into, rows.folder))
            entries[key] = entry
            outputs.append(Output(entry, cached, stages.open_spmf))
            if rows.spmf:
                outputs[-1].value = rows.spmf
    if missing:
        run.workers.release()
    return outputs


def _move_into(written: Path, folder: Path) -> dict[str, Any]:
    written.replace(folder)
    return {}


@stored("catalogue", reads=CatalogueSettings, load=Path)
def _parse_catalogue(work: Work[CatalogueSettings], raw: _RawFile) -> None:
    stages.ingest_catalogue(raw.file, work.settings, work.folder)


@stage_task("ingest")
def ingest(run: Run[Settings]) -> Ingested:
    """Raw files to Parquet."""

    def listed(raw: _RawFile, rows: Output[Any]) -> StoredInput:
        run.record.locations[raw.sha256] = raw.file.location
        return StoredInput(raw.file.name, raw.sha256, raw.file.size, rows)

    settings, catalogue = run.settings, None
    run.record.sources = [run.store.place_of(name) for name in settings.sources if "://" not in name]
    with Scratch(run.scratch) as scratch:
        found = gather_inputs(settings.inputs, settings, scratch.path)
        extras, raw_files = _Extras(run, found.joins), Resources.of(settings).map(_RawFile, found.files)
        run.record.locations |= {raw.sha256: raw.file.location for files in extras.raw for raw in files}
        with advising_joins([] if found.joins else found.files, settings):
            files = [*map(listed, raw_files, _parse_files(run, raw_files, extras))]
    if settings.items:
        raw = _RawFile(find_file(settings.items))
        catalogue = listed(raw, _parse_catalogue(run, raw))
    return Ingested(files, catalogue, list(found.notes), extras.facts, found.left_out)


@stage_task("ingest")
def reuse_ingest(run: Run[Settings], original: PublishedRun) -> Ingested:
    """What an earlier run ingested: from the store, or else from raw files that still have the same bytes."""
    record = read_record(run.store, original.run_id)
    run.record.locations = record.locations if record else {}

    manifest, joined = original.manifest, original.manifest.get("joined", [])

    inputs, catalogue = manifest["inputs"], manifest["catalogue"]

    def still_stored(kind: str, listed: list[Any]) -> list[Output[Any] | None]:
        keys = [each["key"] for each in listed]
        entries = [None] * len(keys) if run.is_repeating else run.adopt(kind, keys)
        return [Output(entry, True, stages.open_spmf) if entry else None for entry in entries]

    def taken(listed: Mapping[str, Any], rows: Output[Any]) -> StoredInput:
        return StoredInput(listed["name"], listed["sha256"], listed["bytes"], rows)

    kept, parsed = still_stored("ingest", inputs), list[Output[Any]]()
    if lost := [_find_again(run, listed) for listed, rows in zip(inputs, kept, strict=True) if not rows]:
        joins = [
            JoinSource(each["name"], [_find_again(run, file).file for file in each["files"]])
            for each in joined
        ]
        parsed = _parse_files(run, lost, _Extras(run, joins))
    files = [taken(listed, rows or parsed.pop(0)) for listed, rows in zip(inputs, kept, strict=True)]
    if catalogue:
        (rows,) = still_stored("catalogue", [catalogue])
        catalogue = taken(catalogue, rows or _parse_catalogue(run, _find_again(run, catalogue)))
    return Ingested(files, catalogue, manifest["input_notes"], joined)


def _find_again(run: Run[Settings], listed: Mapping[str, Any]) -> _RawFile:
    """Where it was, or among the inputs that the manifest names from the workspace."""
    places = [
        run.store.workspace / name
        for name in (*run.settings.inputs, *run.settings.join, run.settings.items)
        if name
    ]
    for place in filter(None, [run.record.locations.get(listed["sha256"]), *places]):
        try:
            files = find_inputs([str(place)]).files
        except InputError:
            continue
        for raw in (_RawFile(file) for file in files if file.size == listed["bytes"]):
            if raw.sha256 == listed["sha256"]:
                return raw
    advice = (
        "Leave out --from ingest to use its stored rows."
        if run.is_repeating
        else f"Its stored rows are missing or damaged too. Restore it, or {run.store.root}, from a backup."
    )
    raise InputError(f"{listed['name']} has changed or gone since run {run.record.rerun_of}. {advice}")


@stage_task("sequences")
def group_sequences(run: Run[Settings], ingested: Ingested) -> Output[Sequences]:
    """Rows to baskets, by customer and time."""
    # Erasing a customer rewrites stored rows under their key, so these go by their bytes.
    files = {file.name: content_key(file.rows.files) for file in ingested.files}
    catalogue = ingested.catalogue.rows if ingested.catalogue else None
    sources = Sources(stage_key(run, "sequences", __name__, SequenceSettings, catalogue), files)
    return _group(run, ingested, _Update(sources, partial(_find_earlier, run, sources)))


class _Update:
    """What lets `sequences` go on from an earlier run's. It changes no result, so it adds nothing to the key."""

    key = None

    def __init__(self, sources: Sources, find_earlier: Callable[[], Earlier | None]) -> None:
        self.sources, self.find_earlier = sources, find_earlier


def _find_earlier(run: Run[Settings], sources: Sources) -> Earlier | None:
    """Of the latest stored sequences, the first that is whole and has only some of these files."""
    stored_at = {}
    for folder in run.store.stages.glob("sequences/*"):
        with suppress(FileNotFoundError):  # `clean` may be at work.
            stored_at[folder] = folder.stat().st_mtime_ns
    for folder in sorted(stored_at, key=stored_at.__getitem__, reverse=True)[:_MOST_EARLIER]:
        if (earlier := Earlier.open(folder)) and sources.extend(earlier.sources):
            run.borrow("sequences", folder.name)
            if read_entry(folder):
                return earlier
    return None


@stored("sequences", reads=SequenceSettings, load=open_sequences)
def _group(work: Work[SequenceSettings], ingested: Ingested, update: _Update) -> Sequences | None:
    sequences = stages.build_sequences(
        {file.name: stages.IngestedFile(file.rows.folder, file.rows.value) for file in ingested.files},
        ingested.catalogue.rows.folder if ingested.catalogue else None,
        work.settings,
        work.workers,
        work.folder,
        tuple(ingested.notes),
        update.sources,
        update.find_earlier(),
    )
    work.summary.update(stages.stage_summary(sequences))
    return sequences if all(isinstance(part, Shard) for part in sequences.parts) else None

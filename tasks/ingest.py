"""The stages `ingest` and `sequences`. Each file is stored by itself, so only new or changed ones are parsed."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.ingest import stages
from seqmine.ingest.inputs import JoinSource, gather_inputs, outcome_column, with_attributes
from seqmine.ingest.joins.advice import advising_joins
from seqmine.ingest.joins.loading import Lookups
from seqmine.ingest.sources.files import InputFile, find_file, find_inputs
from seqmine.progress import activity
from seqmine.sequences.model import Sequences, Shard
from seqmine.sequences.storage import open_sequences
from seqmine.settings import Parsing, Settings
from seqmine.settings.baskets import CatalogueSettings, SequenceSettings
from seqmine.store.history import read_record
from seqmine.store.keys import content_key
from seqmine.store.published import PublishedRun
from seqmine.store.run import Run
from seqmine.tasks.stage import Output, Work, stage, stage_task, stored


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
        self.lookups = Lookups(joins, run.settings.encoding, Resources.of(run.settings))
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
        self, files: list[StoredInput], catalogue: StoredInput | None, notes: list[str], joined: list[Any]
    ) -> None:
        self.files = files
        self.catalogue = catalogue
        self.notes = notes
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


@stored("ingest", reads=Parsing, load=stages.open_spmf)
def _parse_file(work: Work[Parsing], raw: _RawFile, extras: _Extras) -> Sequences | None:
    activity.debug(f"ingest {raw.file.name}")
    settings = with_attributes(work.settings, extras.attributes)
    return stages.ingest_file(raw.file, settings, work.workers.resources, work.folder, extras.lookups)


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
    with Scratch(run.scratch) as scratch:
        found = gather_inputs(settings.inputs, settings, scratch.path)
        extras, raw_files = _Extras(run, found.joins), Resources.of(settings).map(_RawFile, found.files)
        run.record.locations |= {raw.sha256: raw.file.location for files in extras.raw for raw in files}
        with advising_joins([] if found.joins else found.files, settings):
            files = [listed(raw, _parse_file(run, raw, extras)) for raw in raw_files]
    if settings.items:
        raw = _RawFile(find_file(settings.items))
        catalogue = listed(raw, _parse_catalogue(run, raw))
    return Ingested(files, catalogue, list(found.notes), extras.facts)


@stage_task("ingest")
def reuse_ingest(run: Run[Settings], original: PublishedRun) -> Ingested:
    """What an earlier run ingested: from the store, or else from raw files that still have the same bytes."""
    record = read_record(run.store, original.run_id)
    run.record.locations = record.locations if record else {}

    manifest, joined = original.manifest, original.manifest.get("joined", [])

    @cache
    def extras() -> _Extras:
        joins = [
            JoinSource(each["name"], [_find_again(run, file).file for file in each["files"]])
            for each in joined
        ]
        return _Extras(run, joins)

    def take(listed: Mapping[str, Any], kind: str) -> StoredInput:
        rows: Output[Any]
        if entry := None if run.is_repeating else run.adopt(kind, listed["key"]):
            rows = Output(entry, True, stages.open_spmf)
        elif kind == "catalogue":
            rows = _parse_catalogue(run, _find_again(run, listed))
        else:
            rows = _parse_file(run, _find_again(run, listed), extras())
        return StoredInput(listed["name"], listed["sha256"], listed["bytes"], rows)

    if "overlap" not in manifest["settings"]:
        # A run from before these options made these choices, and a rerun has no way to ask.
        run.settings = run.settings.model_copy(update={"overlap": "add", "leading_zeros": "keep"})
    return Ingested(
        [take(listed, "ingest") for listed in manifest["inputs"]],
        take(manifest["catalogue"], "catalogue") if manifest["catalogue"] else None,
        manifest["input_notes"],
        joined,
    )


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


@stage("sequences", reads=SequenceSettings, load=open_sequences)
def group_sequences(work: Work[SequenceSettings], ingested: Ingested) -> Sequences | None:
    """Rows to baskets, by customer and time."""
    sequences = stages.build_sequences(
        {file.name: stages.IngestedFile(file.rows.folder, file.rows.value) for file in ingested.files},
        ingested.catalogue.rows.folder if ingested.catalogue else None,
        work.settings,
        work.workers.resources,
        work.folder,
        tuple(ingested.notes),
    )
    work.summary.update(rows=sequences.ledger.read, customers=sequences.customers, baskets=sequences.baskets)
    return sequences if all(isinstance(part, Shard) for part in sequences.parts) else None

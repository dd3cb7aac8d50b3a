"""Reading in stages, each of which a flow can keep, or all at once."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.execution.scratch import Scratch
from seqmine.execution.workers import Workers
from seqmine.ingest.baskets.scanning.updating import Earlier, Sources, StaleError
from seqmine.ingest.catalogue import catalogue_of, read_catalogue
from seqmine.ingest.clean_rows import CleanTable, Collector, open_ingested, save_tables, write_unreadable
from seqmine.ingest.combining import Combination
from seqmine.ingest.formats.detection import refuse_query
from seqmine.ingest.formats.positional import Positional, rows_of
from seqmine.ingest.formats.table import WHOLE, Share, Table, about, sample
from seqmine.ingest.inputs import Inputs, JoinSource, find_joins, outcome_column, parsing_for, with_attributes
from seqmine.ingest.joins.advice import advising_joins
from seqmine.ingest.joins.loading import Lookups
from seqmine.ingest.reading import frame_table, read_file
from seqmine.ingest.sequence_inputs import are_spmf, check_options, spmf_sequences, unchanged
from seqmine.ingest.sources.files import InputFile, find_file
from seqmine.sequences.model import Sequences
from seqmine.sequences.storage import DESCRIPTION, StoredShard, copy_sequences, open_sequences, save_sequences
from seqmine.settings import Parsing, Settings
from seqmine.settings.baskets import CatalogueSettings, SequenceSettings

_CATALOGUE = "catalogue.parquet"
_HELD_SHARE = 8
"""Clean rows stay in memory up to one part in this many of it."""


class IngestedFile(NamedTuple):
    """What `ingest_file` wrote."""

    folder: Path
    spmf: Sequences | None = None
    """The sequences, if it was an SPMF file."""


def ingest_file(
    file: InputFile, settings: Parsing, resources: Resources, folder: Path, lookups: Lookups | None = None
) -> Sequences | None:
    """Write one file's clean rows, or else an SPMF file's sequences, which are also returned."""
    if file.is_spmf:
        sequences = spmf_sequences(file, resources)
        save_sequences(sequences, folder, resources)
        return sequences
    save_tables(clean_file(file, settings, resources, folder, lookups), folder)
    return None


def clean_file(
    file: InputFile,
    settings: Parsing,
    resources: Resources,
    folder: Path,
    lookups: Lookups | None,
    share: Share = WHOLE,
) -> list[CleanTable]:
    """The file's tables, with their rows in the folder."""
    collector = Collector(parsing_for(file, settings), folder)
    add = partial(collector.add, "", lookups=lookups.for_input(file) if lookups else ())
    read_file(file, collector.settings, add, folder, resources, share)
    return collector.tables


def open_spmf(folder: Path) -> Sequences | None:
    """What `ingest_file` gave when it wrote the folder."""
    return open_sequences(folder) if (folder / DESCRIPTION).exists() else None


def ingest_catalogue(file: InputFile, settings: CatalogueSettings, folder: Path) -> None:
    pq.write_table(read_catalogue(file, settings), folder / _CATALOGUE)


def build_sequences(
    files: Mapping[str, IngestedFile],
    catalogue: Path | None,
    settings: SequenceSettings,
    workers: Workers,
    folder: Path,
    notes: tuple[str, ...] = (),
    sources: Sources | None = None,
    earlier: Earlier | None = None,
) -> Sequences:
    """Write the sequences of the named files, from what `ingest_file` and `ingest_catalogue` wrote.

    With `sources`, they can be a later call's `earlier`, whose sources that call's must extend. It saves time and
    changes no result.
    """
    resources = workers.resources
    spmf = {name: ingested.spmf for name, ingested in files.items() if ingested.spmf}
    if are_spmf({name: name in spmf for name in files}):
        check_options(settings, bool(catalogue), "an SPMF file")
        if not catalogue and (sequences := unchanged(spmf, settings, resources, notes)):
            (ingested,) = files.values()
            write_unreadable([], folder)
            if len(sequences.parts) == 1:
                copy_sequences(sequences, ingested.folder, folder)
            else:
                save_sequences(sequences, folder, resources)
            return sequences
    rows = pq.ParquetFile(catalogue / _CATALOGUE).read() if catalogue else None
    with Scratch(folder) as scratch:
        if spmf:
            tables = collect(Positional(spmf), settings, resources, scratch.path)
            workers, sources, earlier = Workers(resources), None, None
        else:
            tables = [
                table for name, ingested in files.items() for table in open_ingested(name, ingested.folder)
            ]
        write_unreadable(tables, folder)
        whole = Combination(
            tables, catalogue_of(rows, tables, settings), settings, notes, scratch.path, folder, sources
        )
        return _saved_sequences(whole, folder, workers, earlier)


def _saved_sequences(
    whole: Combination, folder: Path, workers: Workers, earlier: Earlier | None
) -> Sequences:
    save = partial(_save, whole, folder, workers.is_remote)
    if whole.has_events or not any(table.groups for table in whole.tables):
        return workers.run(partial(save, None))
    # A lone table has no `spans` to go by.
    if (
        earlier
        and len(earlier.tables) > 1
        and (sequences := workers.run(partial(_unless_stale, partial(save, earlier))))
    ):
        return sequences
    return save(None, workers)


def _save(
    whole: Combination, folder: Path, as_files: bool, earlier: Earlier | None, workers: Workers
) -> Sequences:
    sequences = whole.sequences(workers, earlier)
    save_sequences(sequences, folder, workers.resources)
    files = tuple(StoredShard(folder, number) for number in range(len(sequences.parts)))
    return replace(sequences, parts=files) if as_files else sequences


def _unless_stale(update: Callable[[Workers], Sequences], here: Workers) -> Sequences | None:
    """An update sees only some of the rows, so whether and why to refuse them is for a whole pass to say."""
    with suppress(StaleError, InputError):
        return update(here)
    return None


def sequences_at_once(
    source: object, settings: Settings, notes: tuple[str, ...]
) -> tuple[Sequences, list[CleanTable]]:
    """The tables that come with the sequences have their facts, and no longer their rows."""
    own, resources = SequenceSettings.select(settings), Resources.of(settings)
    if not isinstance(source, Inputs | Positional):
        with about("The table"):
            refuse_query(own)
            source = frame_table(source)
    rows = (
        read_catalogue(find_file(settings.items), CatalogueSettings.select(own)) if settings.items else None
    )
    with Scratch() as scratch:
        parsing = with_attributes(own, outcome_column(settings))
        joins = source.joins if isinstance(source, Inputs) else find_joins(settings.join)
        tables = collect(source, parsing, resources, scratch.path, joins)
        sequences = Combination(tables, catalogue_of(rows, tables, own), own, notes, scratch.path).sequences(
            Workers(resources)
        )
    if isinstance(source, Table):
        sequences = replace(sequences, id_type=_id_type(source, sequences.ledger.columns["customer"]))
    return sequences, [replace(table, groups=[]) for table in tables]


def _id_type(table: Table, name: str) -> pa.DataType | None:
    if name not in table.columns:
        return None
    (ids,) = sample(table, [table.columns.index(name)])
    kind = ids.type.value_type if pa.types.is_dictionary(ids.type) else ids.type
    return kind if pa.types.is_integer(kind) or pa.types.is_floating(kind) else None


def collect(
    source: Inputs | Table | Positional,
    settings: Parsing,
    resources: Resources,
    scratch: Path,
    joins: Sequence[JoinSource] = (),
) -> list[CleanTable]:
    """The clean rows of `Inputs`, a frame as a `Table`, or `Positional` sequences."""
    collector = Collector(settings, scratch, resources.free_memory() // _HELD_SHARE)
    if isinstance(source, Positional):
        for name, sequences in source.sources.items():
            collector.add(name, rows_of(sequences, f"{name}:" if len(source.sources) > 1 else ""))
            collector.tables[-1].facts.columns = dict(sequences.ledger.columns)
        return collector.tables
    lookups = Lookups(joins, settings.encoding, resources)
    if isinstance(source, Inputs):
        with advising_joins([] if joins else source.files, settings):
            for file in source.files:
                collector.settings = parsing_for(file, settings)
                read_file(
                    file,
                    collector.settings,
                    partial(collector.add, file.name, lookups=lookups.for_input(file)),
                    resources=resources,
                )
    else:
        with about("The table"):
            collector.add("the table", source, lookups.for_input(None))
    return collector.tables


def stage_summary(sequences: Sequences) -> dict[str, int]:
    return {"rows": sequences.ledger.read, "customers": sequences.customers, "baskets": sequences.baskets}

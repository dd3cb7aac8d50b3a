"""The inputs and the tables of `--join`, as files. A PostgreSQL input is copied to one."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from seqmine.errors import InputError
from seqmine.ingest.sources.files import InputFile, find_file, find_inputs
from seqmine.settings import Parsing, Settings
from seqmine.settings.values import is_database_url, is_join_path


@dataclass(frozen=True)
class SavedQuery(InputFile):
    """A file that holds the result of `--table` or `--query`."""


class JoinSource(NamedTuple):
    name: str
    files: list[InputFile]
    """Empty for a table of the input's own DuckDB or SQLite file."""


class Inputs(NamedTuple):
    files: list[InputFile]
    joins: list[JoinSource]
    notes: tuple[str, ...]
    left_out: tuple[str, ...] = ()


def gather_inputs(names: Iterable[str | os.PathLike[str]], settings: Settings, scratch: Path) -> Inputs:
    """`scratch` is a private folder that lasts until the files have been read."""
    places, joins = [os.fspath(name) for name in names], find_joins(settings.join)
    if any(map(is_database_url, places)):
        if len(places) > 1:
            raise InputError("A PostgreSQL database must be the only input. Combine its tables with --query.")
        return _from_postgres(places[0], joins, settings, scratch)
    files, notes, left_out = find_inputs(places, settings.items)
    joined = {os.path.realpath(file.location) for source in joins for file in source.files}
    files = [file for file in files if not joined or os.path.realpath(file.location) not in joined]
    if joins and any(file.is_spmf for file in files):
        raise InputError("--join does not apply to an SPMF file, which has no columns.")
    if not files:
        raise InputError(
            "Every input is also given to --join. The table of lines is the input, and is not joined."
        )
    return Inputs(files, joins, notes, left_out)


def find_joins(names: Iterable[str]) -> list[JoinSource]:
    sources = []
    for name in dict.fromkeys(names):
        if is_database_url(name):
            raise InputError("--join takes files, and the names of tables in the input's own database.")
        files = find_inputs([name]).files if is_join_path(name) else []
        sources.append(JoinSource(files[0].name if len(files) == 1 else Path(name).name, files))
    return sources


def _from_postgres(url: str, joins: list[JoinSource], settings: Parsing, folder: Path) -> Inputs:
    from seqmine.ingest.joins.advice import MOST_TABLES, describe_plan
    from seqmine.ingest.sources.postgres import listed_tables, open_snapshot

    if settings.query and settings.table:
        raise InputError("Give only one of --table and --query.")
    with open_snapshot(url) as snapshot:

        def saved(name: str, query: str, number: int) -> InputFile:
            snapshot.save(query, path := folder / f"table-{number}.parquet")
            file = find_file(path)
            return SavedQuery(name, file.location, file.size, file.stamp)

        table = None if settings.query else settings.table or snapshot.only_fitting_table(settings)
        if not table and not settings.query:
            samples = {name: snapshot.sample(name) for name in snapshot.tables[:MOST_TABLES]}
            advice = describe_plan(samples, settings, [url])
            raise InputError(
                f"Choose a table with --table, or give --query. {listed_tables(snapshot.tables)}{advice}"
            )
        queries = [None if source.files else snapshot.query_for(source.name) for source in joins]
        file = saved(table or "the query", snapshot.query_for(table) if table else settings.query or "", 0)
        joins = [
            JoinSource(source.name, [saved(source.name, query, number)]) if query else source
            for number, (source, query) in enumerate(zip(joins, queries, strict=True), 1)
        ]
    return Inputs([file], joins, ())


def outcome_column(settings: Settings) -> list[str]:
    """The column of `--outcome COLUMN=VALUE`, which is read as an attribute if the input has it."""
    column, equals, _ = (settings.outcome or "").partition("=")
    return [column.strip()] if equals and column.strip() else []


def with_attributes(settings: Parsing, names: list[str]) -> Parsing:
    return settings.model_copy(update={"attributes": [*settings.attributes, *names]})


def parsing_for(file: InputFile, settings: Parsing) -> Parsing:
    return (
        settings.model_copy(update={"table": None, "query": None})
        if isinstance(file, SavedQuery)
        else settings
    )

"""The command that joins some tables, where they plainly link up."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import pyarrow as pa

from seqmine.errors import InputError, MissingColumnError
from seqmine.ingest.columns import NEEDED, roles_named
from seqmine.ingest.formats.databases import table_names
from seqmine.ingest.formats.table import SAMPLED_ROWS
from seqmine.ingest.joins.lookup import Lookup, plain_batches
from seqmine.ingest.reading import read_file
from seqmine.ingest.sources.files import InputFile
from seqmine.ingest.sources.remote import is_url
from seqmine.settings import Parsing

MOST_TABLES = 40


@contextmanager
def advising_joins(files: Sequence[InputFile], settings: Parsing) -> Iterator[None]:
    """Add the command to a refusal for want of a column."""
    try:
        yield
    except MissingColumnError as error:
        if not 0 < len(files) <= MOST_TABLES:
            raise
        samples, places = dict[str, pa.Table](), [_shortest(file.location) for file in files]
        plain = Parsing(encoding=settings.encoding)
        tables = table_names(files[0].location)[:MOST_TABLES] if len(files) == 1 else []
        for name in tables:
            samples |= _sample(name, files[0], plain.model_copy(update={"table": name}))
        for place, file in zip(places, files, strict=True) if len(files) > 1 else ():
            samples |= _sample(place, file, plain)
        advice = describe_plan(samples, settings, places if tables else [])
        raise MissingColumnError(f"{error}{advice}") from None


def describe_plan(samples: Mapping[str, pa.Table], settings: Parsing, database: list[str]) -> str:
    """A line to append to a message, or nothing. `samples` has each table's first rows, by its path or name."""
    plans = []
    samples = {name: sample for name, sample in samples.items() if len(sample)}
    for name, sample in samples.items():
        inputs = [other for other in samples if set(samples[other].column_names) == set(sample.column_names)]
        waiting = [Lookup(other, [samples[other]]) for other in samples if other not in inputs]
        columns, joined = sample.column_names, list[str]()
        while linked := [
            each for each in waiting if (keys := each.unique_keys(columns)) and each.has_ids(keys)
        ]:
            waiting.remove(linked[0])
            columns, joined = [*columns, *linked[0].header], [*joined, linked[0].name]
        if joined and roles_named(columns, settings) == len(NEEDED):
            plans.append(
                (len(joined), len(sample), [*database, "--table", name] if database else inputs, joined)
            )
    if not plans:
        return ""
    *_, inputs, joined = max(plans, key=lambda plan: plan[:2])
    return f"\nThe tables link up. Read them as one: {shlex.join(['seqmine', 'mine', *inputs, '--join', *joined])}"


def _sample(name: str, file: InputFile, settings: Parsing) -> dict[str, pa.Table]:
    found: list[pa.Table | None] = []
    with suppress(InputError):
        read_file(
            file, settings, lambda table: found.append(next(plain_batches(table, is_sample=True), None))
        )
    return {name: found[0][:SAMPLED_ROWS]} if len(found) == 1 and found[0] is not None else {}


def _shortest(location: str) -> str:
    return location if is_url(location) else min(os.path.relpath(location), location, key=len)

"""Reading the tables of `--join`."""

from collections.abc import Sequence

import pyarrow as pa

from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.ingest.formats.databases import table_names
from seqmine.ingest.formats.table import Table
from seqmine.ingest.inputs import JoinSource
from seqmine.ingest.joins.lookup import Lookup, plain_batches
from seqmine.ingest.reading import read_file
from seqmine.ingest.sources.files import InputFile
from seqmine.settings import Parsing

_BYTES_A_KEY = 150


class Lookups:
    """Each file is read when it is first needed, and once."""

    def __init__(self, sources: Sequence[JoinSource], encoding: str | None, resources: Resources) -> None:
        self._sources, self._encoding, self._resources = sources, encoding, resources
        self._loaded: dict[int, Lookup] = {}

    def for_input(self, file: InputFile | None) -> list[Lookup]:
        """Those to join to this file, or to a frame."""
        lookups = []
        for number, (name, files) in enumerate(self._sources):
            if files and number not in self._loaded:
                self._loaded[number] = self._read(name, files, Parsing(encoding=self._encoding))
            if files:
                lookups.append(self._loaded[number])
            elif file and table_names(file.location):
                lookups.append(self._read(name, [file], Parsing(table=name)))
            else:
                raise InputError(f"There is no file {name!r} for --join.")
        return lookups

    def _read(self, name: str, files: Sequence[InputFile], settings: Parsing) -> Lookup:
        batches: list[pa.Table] = []

        def keep(table: Table) -> None:
            for batch in plain_batches(table):
                batches.append(batch)
                needed = sum(each.nbytes + _BYTES_A_KEY * len(each) for each in batches)
                self._resources.require(needed, f"Joining {name}", "Join it in a database, with --query.")

        for file in files:
            read_file(file, settings, keep, resources=self._resources)
        return Lookup(name, batches)

"""Findings as tables, and on disk."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.errors import InputError

_FORMAT = 1


class KindResult(NamedTuple):
    """What the search for one kind of finding gives."""

    table: pa.Table
    tested: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Findings:
    """A table for each kind. docs/findings.md describes the columns."""

    journeys: pa.Table
    """The proven ones, best first, and then the strongest candidates."""
    repeats: pa.Table
    """Items that customers have again, the commonest first."""
    floor: int
    """The fewest customers in a journey or a repeat."""
    windows: tuple[str, ...]
    tested: int
    """Two-step patterns times windows: what the journeys' q-values correct for."""
    notes: tuple[str, ...]

    @property
    def proven(self) -> int:
        return int(pc.sum(self.journeys["proven"], min_count=0).as_py())

    def __repr__(self) -> str:
        from seqmine.text.tables import flat_table

        shown = flat_table(self.journeys.slice(0, 20).select(range(9))).to_pandas()
        return "\n".join(
            [*self.notes, *([shown.to_string(float_format="{:.3g}".format)] if len(shown) else [])]
        )


FILES = {
    field.name: "findings.parquet" if field.name == "journeys" else f"{field.name}.parquet"
    for field in fields(Findings)
    if field.type is pa.Table
}
"""The file of each kind's table."""


def save_findings(findings: Findings, folder: Path) -> None:
    """All but the tables goes into the metadata of the journeys' file."""
    about = {name: value for name, value in vars(findings).items() if name not in FILES}
    metadata = {"journeys": {"seqmine": json.dumps(about | {"format": _FORMAT})}}
    for kind, file in FILES.items():
        pq.write_table(getattr(findings, kind).replace_schema_metadata(metadata.get(kind)), folder / file)


def load_findings(folder: Path) -> Findings:
    tables = {kind: pq.ParquetFile(folder / file).read() for kind, file in FILES.items()}
    about = json.loads(tables["journeys"].schema.metadata[b"seqmine"])
    if about.pop("format") != _FORMAT:
        raise InputError(f"The findings in {folder} are from another version of seqmine. Run again.")
    for kind, table in tables.items():
        tables[kind] = table.cast(pa.schema((field.name, _as_saved(field.type)) for field in table.schema))
    return Findings(**tables, **about | {name: tuple(about[name]) for name in ("windows", "notes")})


def _as_saved(kind: pa.DataType) -> pa.DataType:
    """Parquet renames the field inside a list, which would change the bytes of a table that is saved again."""
    return pa.list_(_as_saved(kind.value_type)) if pa.types.is_list(kind) else kind

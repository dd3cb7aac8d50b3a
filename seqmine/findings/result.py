"""Findings as tables, and on disk."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.errors import InputError
from seqmine.text.words import plural

_FORMAT = 2
_SHOWN_ROWS = 10
_SHOWN_COLUMNS = (
    "text",
    "window",
    "since",
    "until",
    "segment",
    "rate",
    "usual_rate",
    "customers",
    "count",
    "expected",
    "ratio",
    "order_lift",
    "q_value",
    "proven",
)


class KindResult(NamedTuple):
    """What the search for one kind of finding gives."""

    table: pa.Table
    tested: int = 0
    notes: tuple[str, ...] = ()
    hidden: int = 0
    obstacle: str = "too few customers have several baskets and the same two items"
    """These are as in `SearchSummary`."""


class SearchSummary(NamedTuple):
    """How the search for one kind of finding went."""

    tested: int
    """The tests that the q-values correct for; 0 if the data allowed none."""
    proven: int
    hidden: int
    """Proven ones that the pattern filters left out."""
    obstacle: str
    """Why nothing could be tested, if so."""

    def in_words(self, kind: str) -> str:
        noun = "follow-up" if kind == "followups" else kind.removesuffix("s")
        if self.proven:
            more = f" The pattern filters hide {self.hidden:,} more." if self.hidden else ""
            proven = plural(self.proven, f"{noun} is", f"{noun}s are")
            return f"{proven} proven, in {plural(self.tested, 'test')}.{more}"
        if self.hidden:
            return (
                f"No {noun} passes the pattern filters, which hide {plural(self.hidden, f'proven {noun}')}."
            )
        if not self.tested:
            return f"No {noun} could be tested: {self.obstacle}."
        return f"No {noun} is proven: none stands out from chance in {plural(self.tested, 'test')}."


@dataclass(frozen=True)
class Findings:
    """A table for each kind. docs/findings.md describes the columns."""

    journeys: pa.Table
    """The proven ones, best first, and then the strongest candidates."""
    repeats: pa.Table
    """Items that customers have again, the commonest first."""
    followups: pa.Table
    """Items that customers take up after first having another: the proven ones first, by what is at stake."""
    progressions: pa.Table
    """Slow moves from one item to another, the proven ones first."""
    shifts: pa.Table
    """Periods in which a direct step was taken more or less often, the surest first."""
    floor: int
    """The fewest customers in a journey or a repeat."""
    windows: tuple[str, ...]
    searches: dict[str, SearchSummary]
    """For each kind that is tested against chance."""
    notes: tuple[str, ...]

    @property
    def proven(self) -> int:
        """Journeys."""
        return self.searches["journeys"].proven

    def why_none(self, kind: str) -> str | None:
        """A sentence on why no finding of this kind is proven, or None if some are."""
        return None if self.searches[kind].proven else self.searches[kind].in_words(kind)

    def __repr__(self) -> str:
        lines = list(self.notes)
        for kind in self.searches:
            table = getattr(self, kind)
            if len(table):
                shown = [name for name in _SHOWN_COLUMNS if name in table.column_names]
                frame = table.slice(0, _SHOWN_ROWS).select(shown).to_pandas()
                lines += ["", f".{kind}", frame.to_string(float_format="{:.3g}".format)]
        return "\n".join(lines)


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
    about["searches"] = {kind: SearchSummary(*figures) for kind, figures in about["searches"].items()}
    return Findings(**tables, **about | {name: tuple(about[name]) for name in ("windows", "notes")})


def _as_saved(kind: pa.DataType) -> pa.DataType:
    """Parquet renames the field inside a list, which would change the bytes of a table that is saved again."""
    return pa.list_(_as_saved(kind.value_type)) if pa.types.is_list(kind) else kind

"""The item catalogue of `--items`."""

import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.baskets.item_codes import Catalogue
from seqmine.ingest.baskets.padded_ids import PADDED
from seqmine.ingest.clean_rows import CleanTable
from seqmine.ingest.columns import likeliest, listed, matching, named_column
from seqmine.ingest.formats.table import about
from seqmine.ingest.reading import read_table
from seqmine.ingest.sources.files import InputFile
from seqmine.ingest.values.text import as_text, plain_name
from seqmine.settings import Parsing
from seqmine.settings.baskets import CatalogueSettings, SequenceSettings


def read_catalogue(file: InputFile, settings: CatalogueSettings) -> pa.Table:
    """The header, and the sheet or table, is the one with the key and the first column that is wanted."""
    wanted = next(iter(settings.level), settings.label)
    return read_table(
        file, Parsing(item=settings.item, customer=wanted, time=wanted, encoding=settings.encoding)
    )


def catalogue_of(
    rows: pa.Table | None, tables: list[CleanTable], settings: SequenceSettings
) -> Catalogue | None:
    """Pick the key, the label and the levels out of the catalogue's columns."""
    in_rows = any("label" in table.facts.columns for table in tables)
    if rows is None:
        if settings.label and not in_rows:
            with about(tables[0].name):
                named_column(tables[0].facts.header, settings.label, "--label")
        if settings.level:
            raise InputError(
                "--level needs a catalogue: give --items FILE, which may be the export itself. "
                f"To mine by one of the export's own columns, give --item {settings.level[0]}."
            )
        return None
    if not settings.level and not settings.label:
        raise InputError(
            f"--items needs --level or --label to say which column to use. {listed(rows.column_names)}"
        )
    name, columns = "The catalogue", rows.column_names
    with about(name):
        key = _key(columns, tables[0].facts.columns.get("item", "item"))
        levels = list(dict.fromkeys(named_column(columns, level, "--level") for level in settings.level))
        label = pa.nulls(len(rows), pa.string())
        if settings.label and (matching(columns, settings.label) or not in_rows):
            label = as_text(rows.column(named_column(columns, settings.label, "--label")).combine_chunks())
    chosen = {"product": key} | {f"level_{level}": place for level, place in enumerate(levels)}
    picked = {role: as_text(rows.column(place).combine_chunks()) for role, place in chosen.items()}
    if settings.leading_zeros == "ignore":
        picked["product"] = pc.replace_substring_regex(picked["product"], PADDED, r"\1")
    names = tuple(columns[place] for place in levels)
    return Catalogue(
        name, pa.table(picked | {"label": label}), names, levels.index(key) if key in levels else None
    )


def _key(columns: list[str], item: str) -> int:
    """The column named as the export's item column is, or else the only one that is plainly an item."""
    if matching(columns, item):
        return named_column(columns, item, "the items")
    ids = [place for place, name in enumerate(columns) if plain_name(name) == "id"]
    places = ids or likeliest(columns, "item")
    if len(places) != 1:
        raise InputError(f"it needs a column named {item!r}, as the items' column is. {listed(columns)}")
    return places[0]

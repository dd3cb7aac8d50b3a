"""Tables that hold several items in a row, as tables with one. Each step wraps a table's `read`."""

from dataclasses import replace

from seqmine.ingest.formats.header import given_names
from seqmine.ingest.formats.table import Table
from seqmine.ingest.layouts.sequence_rows import sequence_rows
from seqmine.ingest.layouts.wide import item_columns, period_columns
from seqmine.settings import Parsing


def as_rows(table: Table, settings: Parsing) -> Table:
    """The table itself, unless it has one of the layouts."""
    if settings.columns and table.columns == [str(place) for place in range(len(table.columns))]:
        table = replace(table, columns=given_names(settings.columns, len(table.columns)))
    settings = table.completed(settings)
    return (
        sequence_rows(table, settings)
        or item_columns(table, settings)
        or period_columns(table, settings)
        or table
    )

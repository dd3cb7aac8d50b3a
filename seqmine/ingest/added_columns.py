"""Columns that come from outside a file: from its folders' names, or from a joined table."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table


def with_added(
    table: Table, examples: Mapping[str, object], read: Callable[[Request, ReadLog], Iterator[Batch]]
) -> Table:
    """The table with these columns after its own. `read` gives both kinds."""
    width = len(table.columns)
    own = [*table.example, *[None] * width][:width]
    return replace(
        table,
        columns=[*table.columns, *examples],
        example=[*own, *examples.values()] if table.example else (),
        read=read,
        minor=table.minor.union(examples),
    )


def own_request(request: Request, width: int, stand_in: int) -> Request:
    """What to ask of the file, which has `width` columns. One stands in for each added one, so that places hold."""
    own = {place for place, column in enumerate(request.columns) if column < width}
    return request._replace(
        columns=[column if column < width else stand_in for column in request.columns],
        least_fields=min(request.least_fields, width),
        item=request.item if request.item in own else None,
        amounts=tuple(place for place in request.amounts if place in own),
        value=request.value if request.value in own else None,
        ids=tuple(place for place in request.ids if place in own),
    )

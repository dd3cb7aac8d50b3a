"""What the layouts share: a table whose rows each become several, with new columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.ingest.columns import likeliest, matching
from seqmine.ingest.formats.table import Batch, ReadLog, Request, Table
from seqmine.ingest.values.text import as_names, is_present
from seqmine.kernels.arrays import Int64s, to_arrow
from seqmine.settings import Parsing

ROW, POSITION = "row", "position"


@dataclass(frozen=True)
class Unfolding:
    """How each row of a table becomes several."""

    sources: list[int]
    """The columns that are used up."""
    names: list[str]
    """The columns that take their place. The first holds the items."""
    unfold: Callable[[list[pa.Array], Int64s], tuple[Int64s, list[pa.Array]]]
    """From the sources and their lines: the row that each new row comes from, and the new columns."""
    is_history: bool
    """Whether a row is all of a customer's history, and not one basket."""


def unfolded(table: Table, unfolding: Unfolding, settings: Parsing, defaults: Mapping[str, str]) -> Table:
    """Histories get a column that counts them, which is the customer if no other is."""
    kept = [place for place in range(len(table.columns)) if place not in unfolding.sources]
    own = [table.columns[place] for place in kept]
    added = [*unfolding.names, *([ROW] if unfolding.is_history and not matching(own, ROW) else [])]
    customer = settings.customer
    if (
        unfolding.is_history
        and not customer
        and len(found := likeliest(own, "customer") or matching(own, "id")) < 2
    ):
        customer = own[found[0]] if found else ROW
    ids = [kept[place] for place in matching(own, customer)] if customer and unfolding.is_history else []

    def read(request: Request, log: ReadLog) -> Iterator[Batch]:
        wanted = {place: kept[column] for place, column in enumerate(request.columns) if column < len(kept)}
        places = {place: inner for inner, place in enumerate(wanted)}
        inner = Request(
            columns=[*wanted.values(), *ids, *unfolding.sources],
            least_fields=min(unfolding.sources) + 1,
            amounts=tuple(places[place] for place in request.amounts if place in places),
            ids=tuple(places[place] for place in request.ids if place in places),
            is_sample=request.is_sample,
        )
        counted, seen = 0, []
        for batch in table.read(inner, log):
            rows, columns = unfolding.unfold(batch.columns[-len(unfolding.sources) :], batch.lines)
            has_items = np.bincount(rows, is_present(columns[0]), len(batch.lines)) > 0
            columns.append(to_arrow((counted + np.cumsum(has_items))[rows]))
            counted += int(has_items.sum())
            seen += [
                as_names(batch.columns[len(wanted)]).filter(to_arrow(has_items)).cast(pa.string())
                for _ in ids
            ]
            repeated = Batch(batch.columns[: len(wanted)], batch.lines).take(rows)
            yield Batch(
                [
                    repeated.columns[places[place]] if place in places else columns[column - len(kept)]
                    for place, column in enumerate(request.columns)
                ],
                repeated.lines,
                np.bincount(rows)[rows] if request.value in places else None,
            )
        if (
            seen
            and pc.count_distinct(every := pa.chunked_array(seen)).as_py() < len(every) - every.null_count
        ):
            raise InputError(
                f"each row is a whole sequence, but {customer!r} has the same id in several rows. "
                f"To count each row as a customer, give --customer {ROW}."
            )

    example: Sequence[object] = [
        *(table.example[place] if place < len(table.example) else None for place in kept),
        *[None] * len(added),
    ]
    return replace(
        table,
        columns=own + added,
        example=example if table.example else (),
        read=read,
        defaults={**table.defaults, **({"customer": customer} if customer else {}), **defaults},
        numbered_by=ROW if ROW in added else "",
    )

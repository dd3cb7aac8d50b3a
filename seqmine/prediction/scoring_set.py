"""The customers to predict for: a run's own, or those of another file."""

import logging
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.errors import InputError
from seqmine.kernels.arrays import Int32s, from_arrow, to_texts
from seqmine.sequences.customers import known_at, take_customers
from seqmine.sequences.model import Histories, Items, Sequences
from seqmine.sequences.notation import parse_pattern
from seqmine.settings.prediction import Predicting
from seqmine.text.words import plural

_NAMED_IN_A_NOTE = 5

log = logging.getLogger("seqmine")


@dataclass(frozen=True)
class ScoringSet:
    sequences: Sequences
    items: Items
    """The run's items under their own codes, and then those that only these customers have."""
    codes: Int32s
    """The code in `items` of each item of `sequences`."""
    chosen: tuple[str, ...]
    """Customer ids. Empty for everyone."""
    target: int | None
    """The code of the outcome asked about."""
    is_own: bool
    """Whether they are the run's customers."""
    scores_absent: bool
    """Whether a chosen customer whom the data lacks is scored as a new one. Nothing says when such a one will come."""

    @classmethod
    def of(cls, run: Sequences, customers: Sequences, settings: Predicting) -> Self:
        if customers.clock.kind != run.clock.kind:
            kinds = {"timestamp": "dates", "number": "numbers"}
            raise InputError(
                f"The run's times are {kinds[run.clock.kind]}, but these are {kinds[customers.clock.kind]}. "
                "Name a column of the same kind with --time."
            )
        unknown = pc.invert(pc.is_in(customers.items.ids, value_set=run.items.ids))
        unseen = customers.items.ids.filter(unknown)
        if len(unseen):
            log.info(
                f"The run never saw {len(unseen):,} of this file's {plural(len(unknown), 'item')}, such as "
                f"{unseen[0].as_py()!r}. They match no pattern, and are predicted only as repeats."
            )
        items = run.items.extended(unseen, customers.items.names.filter(unknown))
        codes = from_arrow(pc.index_in(customers.items.ids, value_set=items.ids), np.int32)
        cleaned = (unicodedata.normalize("NFC", name.strip()) for name in settings.for_customers)
        target = None if settings.target is None else parse_pattern([settings.target], items)[0][0]
        return cls(
            customers,
            items,
            codes,
            tuple(dict.fromkeys(cleaned)),
            target,
            customers is run,
            not settings.within,
        )

    @property
    def now(self) -> int:
        return self.sequences.period[1]

    def groups(self) -> Iterator[tuple[pa.Array, Histories]]:
        """Ids and histories, a shard at a time. Chosen customers who are not in the data come last."""
        absent = dict.fromkeys(self.chosen)
        for shard in self.sequences.shards():
            ids, histories = shard.customer_ids.cast(pa.string()), shard.histories
            if self.chosen:
                wanted = pc.indices_nonzero(pc.is_in(ids, value_set=to_texts(self.chosen)))
                ids, histories = ids.take(wanted), take_customers(histories, from_arrow(wanted, np.int64))
                for name in ids.to_pylist():
                    del absent[name]
            yield ids, histories._replace(items=self.codes[histories.items])
        if absent:
            named = ", ".join(map(repr, list(absent)[:_NAMED_IN_A_NOTE]))
            more = ", ..." if len(absent) > _NAMED_IN_A_NOTE else ""
            fate = "Taken as new" if self.scores_absent else "Left out"
            log.info(
                f"{fate}, since the data doesn't have them: {plural(len(absent), 'customer')} ({named}{more})."
            )
            if self.scores_absent:
                nothing = np.zeros(len(absent), np.int64)
                yield to_texts(list(absent)), known_at(shard.histories, nothing, nothing)

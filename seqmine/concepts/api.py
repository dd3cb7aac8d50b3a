"""`seqmine.learn_concept`: a table's version space, and what it says of new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.concepts.examples import Boundaries, Examples, Hypothesis, folded
from seqmine.errors import InputError, did_you_mean, first_few
from seqmine.ingest import read_table
from seqmine.ingest.text_columns import NO, YES, bools_of, is_filled, origin_of
from seqmine.kernels.arrays import Bools, to_arrow, to_texts
from seqmine.settings.learning import ConceptLearning

_VERDICTS = np.array(["no", "undecided", "yes"], object)


class Collapse(NamedTuple):
    row: int
    """The example at which no hypothesis is left."""
    negative_row: int
    """A negative example that every hypothesis covering the positive ones so far would cover."""


@dataclass(frozen=True)
class Concept:
    target: str
    attributes: tuple[str, ...]
    positives: int
    negatives: int
    specific: list[Hypothesis]
    general: list[Hypothesis]
    """Fewest conditions first. Both boundaries are empty after a `collapse`."""
    collapse: Collapse | None
    trace: list[Boundaries] = field(repr=False)
    unlabelled: pa.Table = field(repr=False)
    """The rows whose target is blank."""
    unlabelled_rows: list[int] = field(repr=False)
    domains: Mapping[str, Sequence[str]] = field(repr=False)
    """The values that each attribute takes in the examples."""

    def classify(self, rows: Any) -> list[str]:
        """For a file, a frame or a list of dictionaries: `yes` where every hypothesis left covers the row,
        `no` where none does, and otherwise `undecided`, as is every row once no hypothesis is left.
        """
        table = read_table(pa.Table.from_pylist(rows) if isinstance(rows, list) else rows)
        return self.verdicts(table, origin_of(rows))

    def verdicts(self, table: pa.Table, origin: str) -> list[str]:
        """As `classify`, for a table of text that has been read from `origin`."""
        headers = {name: _find_column(name, table, origin) for name in self.attributes}
        if self.collapse:
            return ["undecided"] * len(table)
        met: dict[tuple[str, str], Bools] = {}

        def covered(hypothesis: Hypothesis) -> Bools:
            rows = np.full(len(table), hypothesis is not None)
            for name, value in (hypothesis or {}).items():
                if (name, value) not in met:
                    met[name, value] = bools_of(
                        pc.equal(folded(table[headers[name]]), folded(to_texts([value]))[0])
                    )
                rows &= met[name, value]
            return rows

        possible = np.zeros(len(table), bool)
        for hypothesis in self.general:
            possible |= covered(hypothesis)
        if not self.positives:  # Then a value that no example had could be the very one that makes a yes.
            for name, seen in self.domains.items():
                possible |= ~bools_of(pc.is_in(folded(table[headers[name]]), folded(to_texts(seen))))
        return list(_VERDICTS[np.where(covered(self.specific[0]), 2, possible)])

    def summary(self) -> dict[str, Any]:
        names = ("target", "attributes", "positives", "negatives", "specific", "general")
        return {name: getattr(self, name) for name in names} | {
            "converged": not self.collapse and self.specific == self.general,
            "collapse": self.collapse and self.collapse._asdict(),
            **({"trace": [step._asdict() for step in self.trace]} if self.trace else {}),
        }


def learn_concept(table: Any, **options: Any) -> Concept:
    """The conjunctions of attribute values that agree with every labelled row of a file or frame.

    `options` are those of `seqmine concept`: `target`, `positive`, `ignore`, `max_general` and `trace`.

    >>> rows = pa.table({"sky": ["sun", "sun", "rain"], "wind": ["low", "high", "low"], "go": ["yes", "yes", "no"]})
    >>> learn_concept(rows, target="go").general
    [{'sky': 'sun'}]
    """
    settings, origin, table = ConceptLearning.parse(options), origin_of(table), read_table(table)
    if settings.target is None:
        raise InputError(f"Say with --target which column is the concept. {origin} has {_columns_of(table)}.")
    target = _find_column(settings.target, table, origin)
    ignored = {target, *(_find_column(name, table, origin) for name in settings.ignore)}
    if _is_customer_matrix(table, ignored):
        ignored |= {"customer", "weight"}
    attributes = tuple(name for name in table.column_names if name not in ignored)
    is_labelled = is_filled(table[target])
    if not attributes or not is_labelled.any():
        raise InputError(f"{origin} needs a row with a {target}, and another column to describe it.")
    labels = _labels(table[target], target, settings.positive)[is_labelled]
    examples, rows = Examples(table.select(attributes), is_labelled), np.flatnonzero(is_labelled) + 1
    collapse = examples.first_collapse(labels)
    trace = examples.trace(labels, rows, settings.max_general) if settings.trace else []
    specific, general = ([], []) if collapse else examples.boundaries(labels, settings.max_general)
    return Concept(
        target,
        attributes,
        int(labels.sum()),
        int((~labels).sum()),
        specific,
        general,
        collapse and Collapse(*rows[list(collapse)].tolist()),
        trace,
        table.filter(to_arrow(~is_labelled)),
        (np.flatnonzero(~is_labelled) + 1).tolist(),
        examples.domains,
    )


def _is_customer_matrix(table: pa.Table, ignored: set[str]) -> bool:
    """Whether it has a `customer`, perhaps a `segment` and a `weight`, and then only true or false."""
    patterns = set(table.column_names) - {"customer", "segment", "weight"} - ignored
    answers = (folded(table[name].unique()).to_pylist() for name in patterns)
    return (
        table.column_names[0] == "customer"
        and bool(patterns)
        and all(set(some) <= {"true", "false"} for some in answers)
    )


def _labels(column: pa.ChunkedArray, target: str, positive: str | None) -> Bools:
    values = folded(column)
    distinct = sorted(set(pc.unique(values).to_pylist()) - {""})
    listed = first_few([*map(repr, distinct)], 10)
    if positive is None:
        if not set(distinct) <= {*YES, *NO}:
            raise InputError(f"{target} holds {listed}. Say with --positive which value is a yes.")
        return bools_of(pc.is_in(values, to_texts(YES)))
    labels = bools_of(pc.equal(values, folded(to_texts([positive.strip()]))[0]))
    if not labels.any() or not positive.strip():
        raise InputError(f"--positive {positive!r} is not among the values of {target}: {listed}.")
    return labels


def _find_column(name: str, table: pa.Table, origin: str) -> str:
    """As it is written, or else in any case."""
    headers: list[str] = table.column_names
    alike = [name] if name in headers else [h for h in headers if h.casefold() == name.strip().casefold()]
    if not alike:
        hint = did_you_mean(name, headers) or f" It has {_columns_of(table)}."
        raise InputError(f"{origin} has no column {name!r}.{hint}")
    return alike[0]


def _columns_of(table: pa.Table) -> str:
    return first_few(table.column_names, 30)

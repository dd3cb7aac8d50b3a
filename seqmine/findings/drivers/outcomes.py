"""What `--outcome` names, and when or whether each customer had it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from seqmine.errors import InputError, did_you_mean
from seqmine.findings.drivers.attributes import attribute_names, coded_values
from seqmine.kernels.arrays import Floats, Int64s, groups_of
from seqmine.matching.written_patterns import baskets_with
from seqmine.sequences.model import FEWEST_SHOWN, UNBOUNDED, Sequences, Shard
from seqmine.sequences.notation import PatternStep, parse_steps

Kind = Literal["step", "repeat", "lapse", "return", "spend", "label"]

_KEYWORDS: dict[str, Kind] = {"repeat": "repeat", "lapse": "lapse", "return": "return", "spend": "spend"}
CHOICES = "An outcome is an item, one step such as 'a | b', repeat, lapse, return, spend, or COLUMN=VALUE."
_NO_STEP = PatternStep(())
_VALUES_SUGGESTED = 8


@dataclass(frozen=True)
class OutcomeDefinition:
    kind: Kind
    text: str
    """As it was typed."""
    step: PatternStep = _NO_STEP
    column: str = ""
    value: str = ""

    @property
    def is_amount(self) -> bool:
        return self.kind == "spend"

    @property
    def happens_once(self) -> bool:
        """Whether a customer's first outcome ends the part of their history that is evidence."""
        return self.kind in ("step", "return")


REPEAT = OutcomeDefinition("repeat", "repeat")


def parse_outcome(text: str, sequences: Sequences) -> OutcomeDefinition:
    """A text that is an item's name means the item."""
    items = sequences.items
    if codes := items.find(text):
        return OutcomeDefinition("step", text, step=PatternStep((tuple(codes),)))
    if kind := _KEYWORDS.get(text.strip().lower()):
        return OutcomeDefinition(kind, kind)
    column, equals, value = (part.strip() for part in text.partition("="))
    if equals and column in attribute_names(sequences):
        return OutcomeDefinition("label", text, column=column, value=value)
    try:
        steps = parse_steps(text, items)
    except InputError as error:
        if equals:
            raise InputError(
                f"--outcome {text}: the data has no column {column!r} about customers."
                f"{did_you_mean(column, attribute_names(sequences))} Write the name as the file's header has it. "
                "A stored run has only the columns that it was given with --attributes or --outcome."
            ) from None
        raise InputError(f"--outcome: {error}{did_you_mean(text, _KEYWORDS)} {CHOICES}") from None
    if len(steps) > 1:
        raise InputError(f"--outcome {text} has several steps. {CHOICES}")
    return OutcomeDefinition("step", text, step=steps[0])


def first_outcome_times(shard: Shard, outcome: OutcomeDefinition) -> Int64s:
    """(customers) When each first had an outcome that happens once, or else `UNBOUNDED`."""
    histories = shard.histories
    first = np.full(len(histories.weights), UNBOUNDED)
    if outcome.kind == "step":
        baskets = np.flatnonzero(baskets_with(histories, outcome.step))
        np.minimum.at(first, groups_of(histories.basket_starts)[baskets], histories.times[baskets])
    elif outcome.kind == "return" and shard.returns is not None:
        customers, times = groups_of(shard.returns.starts), shard.returns.times
        # An earlier return undoes a purchase from before the data.
        later = times > histories.times[histories.basket_starts[customers]]
        np.minimum.at(first, customers[later], times[later])
    return first


def customer_labels(column: pa.ChunkedArray, outcome: OutcomeDefinition) -> Floats:
    """(customers) 1 or 0, and NaN for a blank. Where the column has no other value, a blank is 0."""
    codes, values = coded_values(column)
    wanted = [code for code, value in enumerate(values) if _plain(value) == _plain(outcome.value)]
    if not wanted:
        counts = np.bincount(codes[codes >= 0], minlength=len(values))
        common = [values[code] for code in np.argsort(-counts, kind="stable") if counts[code] >= FEWEST_SHOWN]
        known = (
            f" Its commonest values are {', '.join(map(repr, common[:_VALUES_SUGGESTED]))}." if common else ""
        )
        raise InputError(f"--outcome: no customer has {outcome.value!r} in column {outcome.column!r}.{known}")
    labels = np.isin(codes, wanted).astype(np.float64)
    if len(wanted) < len(values):
        labels[codes < 0] = np.nan
    return labels


def _plain(value: str) -> str | float:
    """
    >>> _plain("1.0") == _plain("1") == _plain("TRUE"), _plain("Yes") == _plain("yes")
    (True, True)
    """
    text = value.strip().casefold()
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(text, text))
    return text

"""Drivers as plain sentences, in the data's own nouns."""

from collections.abc import Iterator, Sequence

import numpy as np

from seqmine.findings.drivers.rows import DriverRow
from seqmine.findings.drivers.study_design import StudyDesign
from seqmine.kernels.arrays import Floats
from seqmine.sequences.model import FEWEST_SHOWN, UNBOUNDED, Sequences
from seqmine.sequences.patterns import Steps
from seqmine.text.nouns import Noun, nouns_of
from seqmine.text.words import listed, number, path_in_words, percent, time_in_words

_OUTCOME_WORDS = {
    "repeat": ("coming back", "came back"),
    "lapse": ("not coming back", "did not come back"),
    "return": ("a first return", "made their first return"),
    "spend": ("spending", "spent"),
}
_FEW = 50
_PROCESS_WORDS = {
    "repeat": ("another step", "had another step"),
    "lapse": ("no further step", "had no further step"),
}


class Wording:
    def __init__(self, sequences: Sequences, design: StudyDesign) -> None:
        self.design, self.nouns, self._names = design, nouns_of(sequences), sequences.items.names
        self._customers = sequences.customers
        self.basket = Noun("step", "steps") if self.nouns.is_process else Noun("basket", "baskets")
        is_order = design.same_visit and not self.nouns.is_process
        self.visit = Noun("order", "orders") if is_order else self.basket
        self.first = "" if design.first is None else self._length(design.first + design.is_positional)
        self.start = f"their first {self.first or self.basket.one}"
        """The first moment from which a customer is followed."""
        self.early = f" in {self.start}" if self.first else ""
        """With `--first`, words that say when the evidence came."""
        self._outcome, self._did = self._outcome_words()

    @property
    def title(self) -> str:
        within = "" if self.design.horizon == UNBOUNDED else f" within {self._length(self.design.horizon)}"
        return f"What {'comes before' if self.design.outcome.happens_once else 'goes with'} {self._outcome}{within}"

    def overview(self, outcomes: Floats) -> str:
        """Of each customer's first moment."""
        customers, did = self.nouns.customer.counted(len(outcomes)), self._did
        if self.design.outcome.is_amount:
            return f"On average, {customers} spent {number(outcomes.mean())} each{self._when(self.start)}."
        count = f"{outcomes.sum():,.0f} ({percent(outcomes.mean())})"
        return f"Of {customers}, {count} {did}{self._when(self.start)}."

    def path(self, steps: Steps) -> str:
        return "".join(path_in_words(self._named(steps)))

    def sentence(self, row: DriverRow) -> str:
        kind = f"new {self.nouns.customer.many}" if row.is_of_new else self.nouns.customer.many
        customers, when = f"{row.customers:,} {kind} {row.who}", self._when(row.after)
        mean, usual = row.observed / row.customers, row.expected / row.customers
        others = "equally active ones" if row.kind == "pattern" else "the others"
        ratio, low, high = _ratios([row.ratio, row.ratio_low, row.ratio_high])
        end = "."
        if row.nearest_item:
            item, alone = row.nearest_item
            figure = number(alone) if self.design.outcome.is_amount else percent(alone)
            end = f"; for all {self.nouns.who} had {self._names[item].as_py()} it is {figure}."
        if self.design.outcome.is_amount:
            return (
                f"On average, {customers} spent {number(mean)} each{when}, against {number(usual)} for {others}: "
                f"{ratio} times as much ({low} to {high}){end}"
            )
        return (
            f"Of {customers}, {row.observed:,.0f} ({percent(mean)}) {self._did}{when}, "
            f"against {percent(usual)} of {others}: {ratio} times as many ({low} to {high}){end}"
        )

    @property
    def too_few(self) -> str:
        advice = (
            "a shorter --first or --within"
            if self.design.first
            else "a shorter --within, or another --outcome"
        )
        return f"Fewer than {FEWEST_SHOWN} {self.nouns.customer.many} can be followed up. Give {advice}."

    def accuracy(self, auc: float | None, auc_without_patterns: float | None) -> str:
        if auc is None or auc_without_patterns is None:
            return ""
        what = "who spends more than average" if self.design.outcome.is_amount else "the outcome"
        without = "" if auc == auc_without_patterns else f", or {auc_without_patterns:.2f} without patterns"
        return (
            f"On {self.nouns.customer.many} that the fit never saw, scores predict {what} with an AUC of {auc:.2f}"
            f"{without} (0.5 is chance)."
        )

    def notes(
        self, rows: list[DriverRow], false_discovery_rate: float, outcomes: Floats, sampled: int
    ) -> Iterator[str]:
        """`outcomes` are those of each customer's first moment."""
        design, many = self.design, self.nouns.customer.many
        proven = [row for row in rows if row.q_value <= false_discovery_rate]
        if sampled != self._customers:
            yield f"All figures are from a random {sampled:,} of the {self._customers:,} {many}."
        if any(row.kind == "pattern" for row in proven):
            yield f"Patterns were sought among some of the {many}. Their figures are from the rest."
            if design.outcome.is_amount:
                yield "In those figures the largest amounts are capped, so that a few large buyers decide nothing."
        elif np.count_nonzero(outcomes) < _FEW or len(outcomes) < 4 * _FEW:
            yield f"No pattern was proven, but with so few {many} or outcomes only a very strong one would be."
        else:
            yield f"Among equally active {many}, no pattern was proven to matter."
        for kind, what in (("attribute", "attribute"), ("activity", "plain fact about activity")):
            if kind in {row.kind for row in rows} - {row.kind for row in proven}:
                yield f"No {what} made a proven difference."
        if any(row.is_of_new for row in proven):
            yield f"New {many} are those first seen after {time_in_words(design.new_after, design.clock)}."
        if design.outcome.kind == "label" and design.first is None:
            yield (
                f"Column {design.outcome.column!r} has no date, so whole histories are evidence. "
                "If they go on after it was decided, give --first."
            )
        if proven:
            yield "These are associations, and need not be causes. Ranges are 95% intervals."

    def _named(self, steps: Sequence[Sequence[int]]) -> list[list[str]]:
        return [[self._names[item].as_py() for item in step] for step in steps]

    def _length(self, ticks: int) -> str:
        design = self.design
        if design.is_positional and design.pause == design.clock.ticks_per_unit:
            return self.basket.counted(ticks // design.pause)
        return design.in_words(ticks)

    def _when(self, after: str) -> str:
        design = self.design
        if design.outcome.kind == "label":
            return ""
        if design.horizon == UNBOUNDED:
            return " later" if design.first is None else " after that"
        horizon = self._length(design.horizon)
        return f" in the {horizon} after {after}" if after else f" in the next {horizon}"

    def _outcome_words(self) -> tuple[str, str]:
        """As a noun, and as a verb in the past."""
        outcome = self.design.outcome
        if outcome.kind == "label":
            label = f"{outcome.column} = {outcome.value}"
            return label, f"had {label}"
        if outcome.kind == "step":
            step = "".join(
                listed([" or ".join(dict.fromkeys(group)) for group in self._named(outcome.step.choices)])
            )
            return step, f"{'reached' if self.nouns.is_process else 'first had'} {step}"
        return (_OUTCOME_WORDS | (_PROCESS_WORDS if self.nouns.is_process else {}))[outcome.kind]


def _ratios(values: list[float]) -> list[str]:
    """With equal decimals, and enough to tell them apart and from 1.

    >>> _ratios([2.04, 1.61, 2.6]), _ratios([1.12, 1.08, 1.16]), _ratios([0.5, 0.31, 0.8])
    (['2.0', '1.6', '2.6'], ['1.12', '1.08', '1.16'], ['0.50', '0.31', '0.80'])
    """
    return [
        f"{value:,.{2 if min(values) < 1.1 or max(values) - min(values) < 0.4 else 1 if values[0] < 20 else 0}f}"
        for value in values
    ]

"""What changed between two runs, by more than chance and the growth of histories explain."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.changes.alerts import data_alerts, growth_note
from seqmine.analysis.changes.folding import fold_into_items, items_of_both, items_of_one
from seqmine.analysis.changes.shared_customers import Side, count_switchers, shared_customers
from seqmine.analysis.significance import FALSE_DISCOVERY_RATE, q_values
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels import elementary
from seqmine.kernels.arrays import Bools, Floats, Int64s, from_arrow, to_arrow, to_texts
from seqmine.matching import count_patterns
from seqmine.sequences.model import FEWEST_SHOWN, UNBOUNDED, GapTicks, Items, Sequences
from seqmine.sequences.patterns import code_patterns, take_patterns
from seqmine.settings.base import flag
from seqmine.text.tables import pattern_text
from seqmine.text.words import percent, plural

KINDS = ("new", "gone", "rising", "falling")

_LEAST_CHANGE = 0.1
"""Of the earlier support, or of its complement where that is smaller."""
_CLEARLY_BELOW = 0.8
"""The share of the threshold under which a pattern is absent, and not just short of it."""
_DRIFT_SAMPLE = 20
_SUMMARY_ROWS = 20
_FALLS_NAMED = 3


class RunData(NamedTuple):
    sequences: Sequences
    patterns: pa.Table
    """As published. Only `pattern` is read."""
    min_count: int
    gaps: GapTicks
    name: str = "the earlier run"
    findings: pa.ChunkedArray | None = None
    """The patterns of its proven findings, which may be too rare to be among the others."""
    reading: Mapping[str, Any] = MappingProxyType({})
    """The options by which its input was read."""


@dataclass(frozen=True)
class Changes:
    alerts: tuple[str, ...]
    """Sharp changes in the data itself. They come first, since they usually mean a broken export."""
    table: pa.Table
    """Changes beyond noise, the surest first: `pattern`, `change`, counts, supports, `q_value` and more."""
    unproven: pa.Table
    """Patterns that are frequent in one run and unseen in the other, in too few customers to be sure."""
    notes: tuple[str, ...]
    items: Items
    """Those of both runs, so that one that has left keeps its name."""
    is_sound: bool
    """False if the export looks broken. Later runs are then compared with an earlier one."""

    @property
    def totals(self) -> dict[str, int]:
        kinds = self.table["change"].to_pylist()
        return {kind: kinds.count(kind) for kind in KINDS}

    @property
    def headline(self) -> str:
        patterns = plural(len(self.table), "pattern")
        totals = {kind: count for kind, count in self.totals.items() if count}
        if len(totals) == 1:
            return f"{patterns} {'is' if len(self.table) == 1 else 'are'} {next(iter(totals))}."
        if totals:
            return f"{patterns} changed: {', '.join(f'{count:,} {kind}' for kind, count in totals.items())}."
        if self.is_sound:
            return "No pattern changed beyond noise."
        return "The data changed sharply, though no pattern's share of the customers is proven to have."

    def summary(self) -> dict[str, Any]:
        """For JSON, with the first rows of each table."""
        return {
            "alerts": list(self.alerts),
            "sound": self.is_sound,
            "headline": self.headline,
            **self.totals,
            "changes": self.table.slice(0, _SUMMARY_ROWS).to_pylist(),
            "unproven": self.unproven.slice(0, _SUMMARY_ROWS).to_pylist(),
            "notes": list(self.notes),
        }


def compare_runs(before: RunData, after: RunData, workers: Workers) -> Changes:
    """Count what either run published in the data of both, each under its own time constraints."""
    alerts, other_options = _judge_data(before, after, workers)
    is_sound, items = not alerts, items_of_both(before.sequences.items, after.sequences.items)
    patterns = _union(after.patterns["pattern"], before.patterns["pattern"], workers.resources)
    if before.findings is not None:
        patterns = _union(patterns, before.findings, workers.resources)
    lone = items_of_one(before.sequences.items, after.sequences.items, patterns)
    patterns = _union(patterns, pa.chunked_array([lone]), workers.resources)
    sides = [
        Side(run.sequences, code_patterns(patterns, run.sequences.items), run.gaps) for run in (before, after)
    ]
    counts = [count_patterns(*side, workers) for side in sides]
    sizes = before.sequences.customers, after.sequences.customers
    old, new = counts[0] / sizes[0], counts[1] / sizes[1]
    frequent = counts[0] >= before.min_count, counts[1] >= after.min_count

    drift = _drift(old, new, np.diff(sides[0].patterns.basket_starts), frequent[0] & frequent[1])
    # Where the export is broken, a fall of every pattern is the news and not a drift.
    drift = drift if is_sound else np.maximum(drift, 1)
    # Patterns differ in how fast they drift, so twice the usual drift is still no news.
    drifted = 1 - (1 - old) ** drift**2
    excess = abs(new - np.clip(new, np.minimum(old, drifted), np.maximum(old, drifted)))
    excess[excess < _LEAST_CHANGE * np.minimum(old, 1 - old)] = 0
    log_p = _log_p(sides, counts, excess, workers)
    q_value = q_values(elementary.exp(log_p))

    appeared = frequent[1] & (counts[0] < _CLEARLY_BELOW * before.min_count)
    vanished = frequent[0] & (counts[1] < _CLEARLY_BELOW * after.min_count)
    kinds = np.select([appeared & (new > old), vanished & (new < old), new > old], [0, 1, 2], 3)
    table = pa.table(
        {
            "pattern": patterns,
            "change": to_texts(KINDS).take(to_arrow(kinds)),
            "count_before": to_arrow(counts[0]),
            "count_after": to_arrow(counts[1]),
            "support_before": to_arrow(old),
            "support_after": to_arrow(new),
            "q_value": to_arrow(q_value),
        }
    )
    order = np.lexsort((-abs(new - old), log_p))
    sure = q_value <= FALSE_DISCOVERY_RATE
    unproven = ~sure & (np.minimum(*counts) == 0) & (frequent[0] | frequent[1])
    notes = []
    if crossed := int(np.count_nonzero((frequent[0] != frequent[1]) & ~sure)):
        notes.append(f"{plural(crossed, 'pattern')} crossed the threshold by no more than noise.")
    if len(drift) and abs(usual := float(np.median(drift)) - 1) >= _LEAST_CHANGE / 2:
        more, longer = ("more", "longer") if usual > 0 else ("less", "shorter")
        notes.append(
            f"The usual pattern became about {percent(abs(usual))} {more} common, as when histories get "
            f"{longer}. Only changes well beyond that are listed."
        )
    folded, held = fold_into_items(code_patterns(patterns, items), counts, sure | unproven)

    def listed(chosen: Bools) -> pa.Table:
        rows = order[(chosen & ~folded)[order]]
        part = table.take(to_arrow(rows))
        return part.append_column("text", pattern_text(part["pattern"], items)).append_column(
            "folded", to_arrow(held[rows])
        )

    if held.any():
        notes.append(
            f"{plural(int(folded.sum()), 'more pattern')} changed only because a listed item left or came."
        )
    if not is_sound:
        alerts += _largest_falls(patterns, counts, ~folded, before.findings, items)
    if _in_units(before) != _in_units(after):
        alerts.append("The two runs have different time constraints, which alone can change any count.")
    return Changes(
        alerts=tuple(alerts),
        table=listed(sure),
        unproven=listed(unproven),
        notes=(*other_options, *(growth_note(before.sequences, after.sequences) if is_sound else ()), *notes),
        items=items,
        is_sound=is_sound,
    )


def _judge_data(before: RunData, after: RunData, workers: Workers) -> tuple[list[str], list[str]]:
    """Alerts; or notes, where other reading options may be the cause."""
    alerts = data_alerts(before.sequences, after.sequences, before.name, workers)
    changed = [
        flag(name) for name, value in before.reading.items() if after.reading.get(name, value) != value
    ]
    if changed:
        return [], [f"The two runs read their input with different {', '.join(changed)}.", *alerts]
    return alerts, []


def _largest_falls(
    patterns: pa.ChunkedArray,
    counts: list[Int64s],
    shown: Bools,
    findings: pa.ChunkedArray | None,
    items: Items,
) -> list[str]:
    """What a broken export cost, in customers: findings first, and then by the share lost."""
    old, new = counts
    rows = np.flatnonzero(shown & (old - new >= np.maximum(FEWEST_SHOWN, _LEAST_CHANGE * old)))
    texts, is_other = pattern_text(patterns.take(to_arrow(rows)), items), np.ones(len(rows), np.bool_)
    if findings is not None:
        is_other = ~from_arrow(pc.is_in(texts, value_set=pattern_text(findings, items)), np.bool_)
    share_kept = (new[rows] + FEWEST_SHOWN) / (old[rows] + FEWEST_SHOWN)
    best = np.lexsort((share_kept, is_other))[:_FALLS_NAMED].tolist()
    falls = [f"'{texts[place].as_py()}' from {old[rows[place]]:,} to {new[rows[place]]:,}" for place in best]
    return [f"The largest falls, in customers: {'; '.join(falls)}."] if falls else []


def _union(first: pa.ChunkedArray, second: pa.ChunkedArray, resources: Resources) -> pa.ChunkedArray:
    known, texts = resources.map(pattern_text, (first, second))
    others = second.filter(pc.invert(pc.is_in(texts, value_set=known)))
    return pa.chunked_array([*first.chunks, *others.cast(first.type).chunks], first.type)


def _in_units(run: RunData) -> list[float | None]:
    return [ticks / run.sequences.clock.ticks_per_unit if ticks < UNBOUNDED else None for ticks in run.gaps]


def _drift(old: Floats, new: Floats, lengths: Int64s, steady: Bools) -> Floats:
    """The factor by which the usual pattern of each one's length gained customers, as a rate.

    A longer history can only hold more, so in a growing folder every support creeps up. A length with too few
    `steady` patterns to judge by takes the factor of the length before it.
    """
    usable = steady & (np.maximum(old, new) < 1)
    drift = np.ones(len(old))
    for length in np.unique(lengths):
        sample = usable & (lengths == length)
        if np.count_nonzero(sample) >= _DRIFT_SAMPLE:
            drift[lengths >= length] = np.median(
                elementary.log1p(-new[sample]) / elementary.log1p(-old[sample])
            )
    return drift


def _log_p(sides: list[Side], counts: list[Int64s], excess: Floats, workers: Workers) -> Floats:
    """Bennett's bound on the chance of each change of support, which holds for small counts too.

    A customer in both runs adds noise only by switching: having the pattern in just one of them. A customer
    in one run adds a draw at the pooled support.
    """
    sizes = [float(side.sequences.customers) for side in sides]
    shared = shared_customers(sides[0].sequences, sides[1].sequences, workers)
    pooled = (counts[0] + counts[1]) / sum(sizes)
    spread = pooled * (1 - pooled) * (sum(sizes) - 2 * shared.weights.sum())

    def bound(rows: Int64s, switchers: Floats) -> Floats:
        variance = np.maximum((spread[rows] + switchers) * min(sizes) / max(sizes), 1e-9)
        change = excess[rows] * min(sizes)
        result: Floats = np.minimum(
            np.log(2) + change - (variance + change) * elementary.log1p(change / variance), 0
        )
        return result

    # Pairing customers is the slow part, so it is spared where even no switching would leave only noise.
    rows = np.flatnonzero(excess)
    rows = rows[bound(rows, np.zeros(len(rows))) <= np.log(FALSE_DISCOVERY_RATE)]
    chosen = [side._replace(patterns=take_patterns(side.patterns, rows)) for side in sides]
    log_p = np.zeros(len(excess))
    log_p[rows] = bound(rows, count_switchers(chosen, shared, np.maximum(*counts)[rows], workers))
    return log_p

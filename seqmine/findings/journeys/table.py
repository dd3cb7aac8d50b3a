"""The table of journeys, with the counts and timing that `seqmine explain` gives."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from seqmine.analysis.measures.quartiles import GAP_COLUMNS, gap_columns
from seqmine.analysis.measures.totals import total_matches
from seqmine.findings.journeys.p_values import Journey
from seqmine.findings.scope import Scope
from seqmine.kernels.arrays import PATTERN, to_column
from seqmine.sequences.model import GapTicks
from seqmine.sequences.patterns import Steps, patterns_of

_COLUMNS = {
    "pattern": PATTERN,
    "count": pa.int64(),
    "support": pa.float64(),
    "length": pa.int32(),
    "window": pa.string(),
    "expected": pa.float64(),
    "order_lift": pa.float64(),
    "q_value": pa.float64(),
    "proven": pa.bool_(),
    "reverse_count": pa.int64(),
    "funnel": pa.list_(pa.int64()),
    **dict.fromkeys(GAP_COLUMNS, pa.float64()),
    "similar": pa.list_(PATTERN),
    "usual": pa.bool_(),
}


def journey_table(journeys: Sequence[Journey], scope: Scope) -> pa.Table:
    ids, rows = scope.sequences.items.ids.to_pylist(), {}

    def spell(steps: Steps) -> list[list[str]]:
        return [[ids[item] for item in step] for step in steps]

    for number, window in enumerate(scope.windows):
        ranks = [rank for rank, journey in enumerate(journeys) if journey.window == number]
        patterns = [journeys[rank].steps[::way] for rank in ranks for way in (1, -1)]
        measured = _measure(patterns, scope.gaps._replace(max_gap=window.ticks), scope) if ranks else []
        for rank, forward, backward in zip(ranks, measured[::2], measured[1::2], strict=True):
            journey, count = journeys[rank], forward["count"]
            # Matches that were no evidence, within one visit or an untested history, add equally to both.
            expected = journey.expected + (count - journey.observed)
            rows[rank] = forward | {
                "pattern": spell(journey.steps),
                "support": count / scope.sequences.customers,
                "length": len(journey.steps),
                "window": window.name,
                "expected": expected,
                "order_lift": count / expected,
                "q_value": journey.q_value,
                "proven": journey.q_value <= scope.false_discovery_rate,
                "reverse_count": backward["count"],
                "usual": journey.usual,
                "similar": list(map(spell, journey.similar)),
            }
    return pa.table(
        {
            name: to_column([rows[rank][name] for rank in sorted(rows)], kind)
            for name, kind in _COLUMNS.items()
        }
    )


def _measure(patterns: Sequence[Steps], gaps: GapTicks, scope: Scope) -> list[dict[str, Any]]:
    coded = patterns_of(patterns)
    totals = total_matches(scope.sequences, coded, gaps, scope.workers)
    funnel, last_gaps = totals.funnel.tolist(), coded.basket_starts[1:] - np.arange(len(patterns)) - 2
    return [
        {
            "funnel": funnel[start:stop],
            "count": funnel[stop - 1],
            **gap_columns(timing),
        }
        for (start, stop), timing in zip(
            pairwise(coded.basket_starts.tolist()), totals.gap_quartiles[:, last_gaps].T, strict=True
        )
    ]

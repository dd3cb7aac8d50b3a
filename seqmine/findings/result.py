"""Findings as tables, and on disk."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seqmine.analysis.measures.totals import tally_patterns
from seqmine.errors import InputError
from seqmine.execution.resources import Resources
from seqmine.findings.journeys.extension import Journey
from seqmine.findings.journeys.permutation_test import Steps
from seqmine.findings.windows import Window
from seqmine.kernels.arrays import PATTERN, Int32s, to_arrow, to_column
from seqmine.sequences.model import GapTicks, Sequences
from seqmine.sequences.patterns import CodedPatterns, patterns_of
from seqmine.settings import Settings

_FORMAT = 1
_QUARTILES = ("gap_q1", "gap_median", "gap_q3")
_SHARED = [("pattern", PATTERN), ("count", pa.int64()), ("support", pa.float64())]
_TIMING = [(name, pa.float64()) for name in _QUARTILES]
_JOURNEYS = pa.schema(
    [
        *_SHARED,
        ("length", pa.int32()),
        ("window", pa.string()),
        ("expected", pa.float64()),
        ("order_lift", pa.float64()),
        ("q_value", pa.float64()),
        ("proven", pa.bool_()),
        ("reverse_count", pa.int64()),
        ("funnel", pa.list_(pa.int64())),
        *_TIMING,
        ("similar", pa.list_(PATTERN)),
    ]
)
_REPEATS = pa.schema([*_SHARED, ("buyers", pa.int64()), ("repeat_rate", pa.float64()), *_TIMING])


@dataclass(frozen=True)
class Findings:
    """docs/findings.md describes the columns."""

    journeys: pa.Table
    """The proven ones, best first, and then the strongest candidates."""
    repeats: pa.Table
    """Items that customers have again, the commonest first."""
    floor: int
    """The fewest customers in a journey or a repeat."""
    windows: tuple[str, ...]
    tested: int
    """Two-step patterns times windows: what the q-values correct for."""
    notes: tuple[str, ...]

    @property
    def proven(self) -> int:
        return int(pc.sum(self.journeys["proven"], min_count=0).as_py())

    def __repr__(self) -> str:
        from seqmine.text.tables import flat_table

        shown = flat_table(self.journeys.slice(0, 20).select(_JOURNEYS.names[:9])).to_pandas()
        return "\n".join(
            [*self.notes, *([shown.to_string(float_format="{:.3g}".format)] if len(shown) else [])]
        )


def journey_table(
    journeys: Sequence[Journey], proven: int, windows: list[Window], sequences: Sequences, settings: Settings
) -> pa.Table:
    """The first `proven` journeys are. Counts and timing are those of `seqmine explain` with that `--max-gap`."""
    ids, rows, resources = sequences.items.ids.to_pylist(), {}, Resources.of(settings)
    for number, window in enumerate(windows):
        members = [rank for rank, journey in enumerate(journeys) if journey.window == number]
        patterns = [journeys[rank].steps[::way] for rank in members for way in (1, -1)]
        gaps = sequences.clock.gaps(settings)._replace(max_gap=window.ticks)
        measured = _measure(patterns, sequences, gaps, resources)
        for rank, forward, backward in zip(members, measured[::2], measured[1::2], strict=True):
            journey, count = journeys[rank], forward["count"]
            # Matches that were no evidence, within one errand or an untested history, add equally to both.
            expected = journey.expected + (count - journey.customers)
            rows[rank] = forward | {
                "pattern": _spell(journey.steps, ids),
                "length": len(journey.steps),
                "window": window.name,
                "expected": expected,
                "order_lift": count / expected,
                "q_value": journey.q_value,
                "proven": rank < proven,
                "reverse_count": backward["count"],
                "similar": [_spell(steps, ids) for steps in journey.similar],
            }
    columns = [
        to_column([rows[rank][field.name] for rank in sorted(rows)], field.type) for field in _JOURNEYS
    ]
    return pa.Table.from_arrays(columns, schema=_JOURNEYS)


def repeat_table(items: Int32s, floor: int, sequences: Sequences, settings: Settings) -> pa.Table:
    twice = np.arange(2 * len(items) + 1)
    patterns = CodedPatterns(twice[::2].copy(), twice, np.repeat(items, 2))
    totals = tally_patterns(sequences, patterns, sequences.clock.gaps(settings), Resources.of(settings))
    buyers, counts = totals.funnel.reshape(-1, 2).T
    rows = np.lexsort((items, -counts))[: np.count_nonzero(counts >= floor)]
    names = sequences.items.ids.take(to_arrow(items[rows])).to_pylist()
    numbers = counts, counts / sequences.customers, buyers, counts / buyers, *totals.gap_quartiles
    columns = [
        to_column([[[name], [name]] for name in names], PATTERN),
        *(to_arrow(column[rows]) for column in numbers),
    ]
    return pa.Table.from_arrays(columns, schema=_REPEATS)


def _spell(steps: Steps, ids: list[str]) -> list[list[str]]:
    return [[ids[item] for item in step] for step in steps]


def _measure(
    patterns: Sequence[Steps], sequences: Sequences, gaps: GapTicks, resources: Resources
) -> list[dict[str, Any]]:
    if not patterns:
        return []
    coded = patterns_of(patterns)
    totals = tally_patterns(sequences, coded, gaps, resources)
    funnel, last_gaps = totals.funnel.tolist(), coded.basket_starts[1:] - np.arange(len(patterns)) - 2
    return [
        {
            "funnel": funnel[start:stop],
            "count": funnel[stop - 1],
            "support": funnel[stop - 1] / sequences.customers,
        }
        | dict(zip(_QUARTILES, timing, strict=True))
        for (start, stop), timing in zip(
            pairwise(coded.basket_starts.tolist()), totals.gap_quartiles[:, last_gaps].T.tolist(), strict=True
        )
    ]


def save_findings(findings: Findings, folder: Path) -> None:
    about = {field.name: getattr(findings, field.name) for field in fields(findings)[2:]}
    metadata = {"seqmine": json.dumps(about | {"format": _FORMAT})}
    pq.write_table(findings.journeys.replace_schema_metadata(metadata), folder / "findings.parquet")
    pq.write_table(findings.repeats, folder / "repeats.parquet")


def load_findings(folder: Path) -> Findings:
    journeys, repeats = (
        pq.ParquetFile(folder / f"{name}.parquet").read() for name in ("findings", "repeats")
    )
    about = json.loads(journeys.schema.metadata[b"seqmine"])
    if about["format"] != _FORMAT:
        raise InputError(f"The findings in {folder} are from another version of seqmine. Run again.")
    return Findings(
        journeys.cast(_JOURNEYS),
        repeats.cast(_REPEATS),
        about["floor"],
        tuple(about["windows"]),
        about["tested"],
        tuple(about["notes"]),
    )

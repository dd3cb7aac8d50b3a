"""The tables that only people read: what the page, the workbook and the summary are drawn from."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from seqmine.analysis.paths.steps import direct_steps
from seqmine.analysis.paths.variants import variants
from seqmine.execution.workers import Workers
from seqmine.mining import Mined
from seqmine.report.item_pairs import count_item_pairs
from seqmine.report.listing import measure_rows, report_patterns
from seqmine.report.valuable import valuable_patterns
from seqmine.sequences.filters import Filters
from seqmine.sequences.model import FEWEST_SHOWN, Sequences
from seqmine.settings import Gaps
from seqmine.settings.mining import Filtering
from seqmine.text.nouns import nouns_of

_MOST_STEPS, _MOST_VARIANTS = 5000, 500
_NO_ROWS = pa.Table.from_arrays([], [])


class ViewSettings(Filtering, Gaps):
    """What the views depend on, beside the patterns."""


@dataclass(frozen=True)
class Views:
    patterns: pa.Table
    """Those of `report_patterns`, with their measures."""
    segments: pa.Table
    items: pa.Table
    item_pairs: pa.Table
    """These two are from `count_item_pairs`."""
    steps: pa.Table
    """For a process or site: an item, and then one of the very next basket."""
    ends: pa.Table
    """For a process or site: how many histories start and end at each item."""
    variants: pa.Table
    """For a process or site: the commonest whole histories."""
    valuable: pa.Table
    """With values: the patterns of highest utility."""
    closed: int
    """How many patterns `patterns` was taken from."""
    notes: tuple[str, ...]


_TABLES = [field.name for field in fields(Views) if field.type is pa.Table]


def least_shown(min_count: int) -> int:
    """The fewest customers whose doings a report shows. A run's threshold is lower only if the user set it so."""
    return min(FEWEST_SHOWN, min_count)


def make_views(sequences: Sequences, mined: Mined, settings: ViewSettings, workers: Workers) -> Views:
    least, wanted = least_shown(mined.min_count), Filters.of(sequences.items, settings).mined
    patterns = report_patterns(mined.closed)
    measures = measure_rows(patterns, sequences, settings, workers)
    items, pairs = count_item_pairs(sequences, wanted, sequences.clock.gaps(settings), least, workers)
    steps = ends = whole = _NO_ROWS
    if nouns_of(sequences).is_process:
        steps, ends = direct_steps(sequences, workers, min_count=least, limit=_MOST_STEPS, kept=wanted)
        whole = variants(sequences, workers, min_count=least, limit=_MOST_VARIANTS, kept=wanted)
    return Views(
        patterns=measures.beside(patterns),
        segments=measures.segments,
        items=items,
        item_pairs=pairs,
        steps=steps,
        ends=ends,
        variants=whole,
        valuable=valuable_patterns(sequences, mined, settings, workers) or _NO_ROWS,
        closed=len(mined.closed),
        notes=measures.notes,
    )


def save_views(views: Views, folder: Path) -> None:
    for name in _TABLES:
        pq.write_table(getattr(views, name), folder / f"{name}.parquet")
    (folder / "about.json").write_text(json.dumps([views.closed, views.notes]), encoding="utf-8")


def load_views(folder: Path) -> Views:
    tables = {name: pq.ParquetFile(folder / f"{name}.parquet").read() for name in _TABLES}
    closed, notes = json.loads((folder / "about.json").read_bytes())
    return Views(**tables, closed=closed, notes=tuple(notes))

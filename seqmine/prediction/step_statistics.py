"""How many customers take each step of a pattern, and how long it takes them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.measures.totals import tally_patterns
from seqmine.execution.resources import Resources
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats, Int64s, from_arrow, starts_of
from seqmine.matching import count_steps
from seqmine.prediction.sampling import sample_customers, sequences_of
from seqmine.sequences.model import Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns
from seqmine.settings import Settings


class Steps(NamedTuple):
    """Each has an entry for every basket of some patterns."""

    funnel: Int64s
    """The customers who got as far."""
    waits: Floats
    """Their median wait since the basket before. NaN for a first basket."""


def last_waits(patterns: CodedPatterns, sequences: Sequences, settings: Settings) -> Floats:
    """The time within which three in four took each pattern's last step. None may be a single basket."""
    third_quartiles: Floats = _gap_quartiles(patterns, sequences, settings)[2]
    return third_quartiles.take(starts_of(np.diff(patterns.basket_starts) - 1)[1:] - 1)


def measure_steps(
    patterns: CodedPatterns, measured: pa.Table | None, sequences: Sequences, settings: Settings
) -> Steps:
    """`measured` may have the `funnel` and `gap_median` of the first patterns. The rest are timed on a sample."""
    funnels, gaps, done = [np.empty(0, np.int64)], [np.empty(0)], 0
    if measured is not None:
        funnels.append(from_arrow(pc.list_flatten(measured["funnel"]), np.int64))
        gaps.append(from_arrow(pc.list_flatten(measured["gap_median"]), np.float64))
        done = len(measured) - measured["funnel"].null_count
    if len(rows := np.arange(done, len(patterns.basket_starts) - 1)):
        rest, sample = take_patterns(patterns, rows), sequences_of(sample_customers(sequences), sequences)
        funnels.append(
            count_steps(sequences, rest, sequences.clock.gaps(settings), Workers.on_threads(settings))
        )
        gaps.append(_gap_quartiles(rest, sample, settings)[1])
    later = np.ones(patterns.basket_starts[-1], np.bool_)
    later[patterns.basket_starts[:-1]] = False
    waits = np.full(len(later), np.nan)
    waits[later] = np.concatenate(gaps)
    return Steps(np.concatenate(funnels), waits)


def _gap_quartiles(patterns: CodedPatterns, sequences: Sequences, settings: Settings) -> Floats:
    """(3, gaps of all patterns) In seconds or the data's own unit. NaN for a pattern that none has."""
    gaps = sequences.clock.gaps(settings)
    return tally_patterns(sequences, patterns, gaps, Resources.of(settings)).gap_quartiles

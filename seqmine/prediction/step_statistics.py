"""How many customers take each step of a pattern, and how long it takes them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.measures.totals import total_matches
from seqmine.execution.workers import Workers
from seqmine.kernels.arrays import Floats, Int64s, from_arrow, starts_of
from seqmine.matching import count_steps
from seqmine.prediction.sampling import sample_customers, sequences_of
from seqmine.sequences.model import GapTicks, Sequences
from seqmine.sequences.patterns import CodedPatterns, take_patterns


class StepStatistics(NamedTuple):
    """Each has an entry for every basket of some patterns."""

    funnel: Int64s
    """The customers who got as far."""
    waits: Floats
    """Their median wait since the basket before. NaN for a first basket."""


def last_waits(patterns: CodedPatterns, sequences: Sequences, gaps: GapTicks, workers: Workers) -> Floats:
    """The time within which three in four took each pattern's last step. None may be a single basket."""
    third_quartiles: Floats = total_matches(sequences, patterns, gaps, workers).gap_quartiles[2]
    return third_quartiles.take(starts_of(np.diff(patterns.basket_starts) - 1)[1:] - 1)


def measure_steps(
    patterns: CodedPatterns, measured: pa.Table | None, sequences: Sequences, gaps: GapTicks, workers: Workers
) -> StepStatistics:
    """`measured` may have the `funnel` and `gap_median` of the first patterns. The rest are timed on a sample."""
    funnels, medians, done = [np.empty(0, np.int64)], [np.empty(0)], 0
    if measured is not None:
        funnels.append(from_arrow(pc.list_flatten(measured["funnel"]), np.int64))
        medians.append(from_arrow(pc.list_flatten(measured["gap_median"]), np.float64))
        done = len(measured) - measured["funnel"].null_count
    if len(rows := np.arange(done, len(patterns.basket_starts) - 1)):
        rest, sample = (
            take_patterns(patterns, rows),
            sequences_of(sample_customers(sequences, workers).histories, sequences),
        )
        funnels.append(count_steps(sequences, rest, gaps, workers))
        medians.append(total_matches(sample, rest, gaps, Workers(workers.resources)).gap_quartiles[1])
    later = np.ones(patterns.basket_starts[-1], np.bool_)
    later[patterns.basket_starts[:-1]] = False
    waits = np.full(len(later), np.nan)
    waits[later] = np.concatenate(medians)
    return StepStatistics(funnel=np.concatenate(funnels), waits=waits)

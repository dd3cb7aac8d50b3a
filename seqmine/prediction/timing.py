"""How many customers take each step of a pattern, and how long it takes them."""

from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.measures import measure_patterns
from seqmine.arrays import Floats, Int64s, from_arrow, starts_of
from seqmine.matching import count_steps
from seqmine.prediction.sampling import sample_customers, sequences_of
from seqmine.resources import Resources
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
    gaps = _gaps(patterns, "gap_q3", sequences, settings)
    return gaps.take(starts_of(np.diff(patterns.basket_starts) - 1)[1:] - 1)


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
        funnels.append(count_steps(sequences, rest, sequences.clock.gaps(settings), Resources.of(settings)))
        gaps.append(_gaps(rest, "gap_median", sample, settings))
    later = np.ones(patterns.basket_starts[-1], np.bool_)
    later[patterns.basket_starts[:-1]] = False
    waits = np.full(len(later), np.nan)
    waits[later] = np.concatenate(gaps)
    return Steps(np.concatenate(funnels), waits)


def _gaps(
    patterns: CodedPatterns,
    quartile: Literal["gap_median", "gap_q3"],
    sequences: Sequences,
    settings: Settings,
) -> Floats:
    """Between each pattern's baskets, in seconds or the data's own unit. NaN for a pattern that none has."""
    unlimited = settings.model_copy(update={"measure_limit": len(patterns.basket_starts)})
    return from_arrow(
        pc.list_flatten(measure_patterns(sequences, patterns, unlimited).table[quartile]), np.float64
    )

"""How long the steps of patterns take."""

from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seqmine.analysis.measures import measure_patterns
from seqmine.arrays import Floats, from_arrow
from seqmine.sequences.model import Histories, Sequences, Shard
from seqmine.sequences.patterns import CodedPatterns
from seqmine.settings import Settings


def waits_before(
    patterns: CodedPatterns,
    quartile: Literal["gap_median", "gap_q3"],
    sequences: Sequences,
    sample: Histories,
    settings: Settings,
) -> Floats:
    """For each basket of the patterns, the wait since the one before, in seconds or the data's own unit.

    It is measured on a sample of the sequences, and is NaN for a first basket or a pattern that none has.
    """
    shard = Shard(sample, pa.nulls(len(sample.weights), pa.string()))
    sampled = replace(sequences, parts=(shard,), baskets=len(sample.times), segments=())
    unlimited = settings.model_copy(update={"measure_limit": len(patterns.basket_starts)})
    gaps = pc.list_flatten(measure_patterns(sampled, patterns, unlimited).table[quartile])
    later = np.ones(patterns.basket_starts[-1], np.bool_)
    later[patterns.basket_starts[:-1]] = False
    waits = np.full(len(later), np.nan)
    waits[later] = from_arrow(gaps, np.float64)
    return waits

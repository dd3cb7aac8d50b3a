"""Which baskets may follow a basket in an occurrence of a pattern. Mining and every matcher ask here.

`times` ascend within a customer, and the other arguments index them. Since skipped baskets are counted, none may
have been dropped. For a fixed earlier basket, the later ones are first too soon, then allowed, then too late, so a
caller may slide a window over them.
"""

from typing import Any

import numpy as np

from seqmine.kernels.arrays import Int64s
from seqmine.kernels.compiling import lean_step
from seqmine.sequences.model import GapTicks


@lean_step
def is_too_soon(times: Int64s, earlier: Any, later: Any, gaps: GapTicks) -> bool:
    """Whether `later` is within the minimum gap of `earlier`, or not after it at all."""
    return bool(times[later] - times[earlier] < max(gaps.min_gap, 1))


@lean_step
def is_too_late(times: Int64s, earlier: Any, later: Any, gaps: GapTicks) -> bool:
    """Whether `later` is too far after `earlier` to be the next step."""
    skipped = np.int64(later) - np.int64(earlier) - 1
    return bool((times[later] - times[earlier] > gaps.max_gap) | (skipped > gaps.max_skip))


@lean_step
def is_past_span(times: Int64s, first: Any, last: Any, gaps: GapTicks) -> bool:
    """Whether an occurrence that begins at `first` can no longer reach `last`."""
    return bool(times[last] - times[first] > gaps.max_span)

"""The two passes of `arrays.transpose`. They stand apart so that importing `arrays` doesn't import numba."""

import numpy as np
from numpy.typing import NDArray

from seqmine.kernels.compiling import lean_kernel


@lean_kernel
def count_keys(keys: NDArray[np.uint32], counts: NDArray[np.int64]) -> None:
    for key in keys:
        counts[key] += 1


@lean_kernel
def place_values(
    keys: NDArray[np.uint32],
    values: NDArray[np.uint32],
    cursors: NDArray[np.int64],
    placed: NDArray[np.uint32],
) -> None:
    for at in range(len(keys)):
        placed[np.uint64(cursors[keys[at]])] = values[at]
        cursors[keys[at]] += 1

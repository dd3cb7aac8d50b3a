"""SplitMix64, the random generator of all kernels. Its n-th number is `mix(seed + n * INCREMENT)`."""

from typing import Any

import numpy as np

from seqmine.kernels.compiling import lean_step

INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@lean_step
def mix(word: Any) -> Any:
    """The output function, from one unsigned 64-bit word to another."""
    word = (word ^ word >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ word >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return word ^ word >> np.uint64(31)

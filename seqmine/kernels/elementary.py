"""Exponentials and logarithms of arrays, for figures that are published.

NumPy's own differ in the last bit on a processor with AVX-512, so a rerun on another machine would not be identical.
These are the C library's.
"""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from seqmine.kernels.arrays import Floats
from seqmine.kernels.compiling import lean_kernel

_EXP, _EXPM1, _LOG, _LOG1P = range(4)


def _of_each(function: int, values: ArrayLike) -> Floats:
    results = np.array(values, np.float64, order="C")
    _apply(function, results.reshape(-1))
    return results


exp, expm1, log, log1p = (partial(_of_each, function) for function in (_EXP, _EXPM1, _LOG, _LOG1P))


@lean_kernel
def _apply(function: int, values: Floats) -> None:
    for at in range(len(values)):
        if function == _EXP:
            values[at] = math.exp(values[at])
        elif function == _EXPM1:
            values[at] = math.expm1(values[at])
        elif function == _LOG:
            values[at] = math.log(values[at])
        else:
            values[at] = math.log1p(values[at])

"""A run can be repeated on another kind of processor."""

import os
import subprocess
import sys

import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

import seqmine
from tests.conftest import ROOT

AVX512 = [
    name for name in __cpu_dispatch__ if name.startswith(("AVX512", "X86_V4")) and __cpu_features__[name]
]


@pytest.mark.skipif(not AVX512, reason="needs a processor with AVX-512")
@pytest.mark.usefixtures("prefect_server")
def test_a_rerun_without_avx512_is_identical(cli):
    options = {"price": "price", "segment": "segment", "outcome": "spend", "within": "14d"}
    seqmine.run(ROOT / "data" / "synthetic_shop.csv", predict=True, backtest=True, **options)
    without = {"NPY_DISABLE_CPU_FEATURES": " ".join(AVX512), "OPENBLAS_CORETYPE": "Haswell"}
    command = [sys.executable, "-m", "seqmine", "rerun", "latest"]
    done = subprocess.run(command, env=os.environ | without, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout

import os
import subprocess
import sys

_PROGRAM = """
import numpy as np
from seqmine.kernels.arrays import transpose
print(*transpose(np.array([7, 9]), np.array([1, 0]), 2)[1])
"""


def test_damaged_compiled_code_is_compiled_again(tmp_path):
    def run():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
        return subprocess.check_output([sys.executable, "-c", _PROGRAM], env=environment, text=True)

    run()
    damaged = [next(tmp_path.rglob(name)) for name in ("*count_keys*.nbi", "*place_values*.nbc")]
    for path in damaged:
        path.write_bytes(b"")
    assert run() == "9 7\n"
    assert all(path.stat().st_size for path in damaged)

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


_SLOW_TO_SAVE = """
import logging, time
from numba.core.caching import IndexDataCacheFile
import kernels

def slow_save(self, overloads, save=IndexDataCacheFile._save_index):
    time.sleep(1)
    save(self, overloads)

IndexDataCacheFile._save_index = slow_save
logging.basicConfig(level="INFO")
print(kernels.double(21))
"""


def test_first_compiles_at_once_keep_each_processors_code_apart(tmp_path):
    (tmp_path / "kernels.py").write_text(
        "from seqmine.kernels.compiling import kernel\n@kernel\ndef double(x):\n    return 2 * x\n"
    )

    def start(processor):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"} | processor
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([sys.executable, "-c", _SLOW_TO_SAVE], env=environment, cwd=tmp_path, **pipes)

    outputs = [run.communicate() for run in [start({}), start({}), start({"NUMBA_CPU_NAME": "generic"})]]
    assert [answer for answer, _ in outputs] == ["42\n"] * 3
    assert sum("Compiling" in log for _, log in outputs) == 2
    assert len(list(tmp_path.rglob("*.nbc"))) == 2

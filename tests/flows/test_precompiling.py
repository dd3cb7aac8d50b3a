import os
import subprocess
import sys

import psutil
import pytest

from seqmine import InputError
from seqmine.flows.precompiling import precompiling
from seqmine.kernels import compiling
from seqmine.settings import Settings


@pytest.fixture
def new_install(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "cache_folder", lambda: tmp_path)
    return tmp_path


def started(**options):
    before = set(psutil.Process().children())
    with precompiling(Settings.parse({"threads": 2, "memory_limit": "64GB"} | options)):
        return set(psutil.Process().children()) - before


def test_the_processes_end_with_the_run(new_install):
    processes = started()
    assert len(processes) == 2
    assert not any(process.is_running() for process in processes)


@pytest.mark.parametrize("options", [{"threads": 1}, {"memory_limit": "1GB"}])
def test_none_is_started_without_room(new_install, options):
    assert not started(**options)


def test_only_a_run_that_succeeds_ends_the_need(new_install):
    with pytest.raises(InputError), precompiling(Settings.parse({"threads": 1})):
        raise InputError("No such column.")
    assert started()
    assert not started()


@pytest.mark.parametrize(
    ("part", "kernel"), [("patterns", "totals._add"), ("findings", "permutation_test._add_customers")]
)
def test_each_part_reaches_its_largest_kernel(part, kernel):
    command = [sys.executable, "-m", "seqmine.flows.precompiling", part]
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1", "NUMBA_DISABLE_JIT": "0"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        assert kernel in process.stdout.read().decode()
        assert process.wait() == 0

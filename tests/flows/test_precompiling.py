import time

import psutil
import pytest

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


def test_each_part_is_done_once_for_an_install(new_install):
    with precompiling(Settings.parse({"threads": 2, "memory_limit": "64GB"})):
        deadline = time.monotonic() + 300
        while len(list(new_install.glob("*.done"))) < 2 and time.monotonic() < deadline:
            time.sleep(0.1)
    assert not started()

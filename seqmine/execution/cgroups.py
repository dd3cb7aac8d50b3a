"""The limits that a container or a systemd unit sets on this process, through Linux's control groups."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIP, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@cache
def memory_limits() -> list[int]:
    """In bytes."""
    found = (
        numbers
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes")
        for numbers in _read("memory", name)
    )
    return [limit for (limit,) in found]


@cache
def core_limits() -> list[int]:
    """A quota of time in each period, as whole cores."""
    quotas = [*_read("cpu", "cpu.max"), *_read("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return [math.ceil(quota / period) for quota, period in quotas if quota > 0]


def _read(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, from each group that has them: the process's own, and all those above it."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (_ROOT / controllers / part for part in (own, *own.parents)):
                with suppress(OSError, ValueError):  # No such file, or "max".
                    yield [int(word) for name in names for word in (folder / name).read_text().split()]

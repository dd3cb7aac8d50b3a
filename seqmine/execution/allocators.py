"""Returning freed memory to the system. Allocators keep it for later, and it then counts against the limit."""

import ctypes
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_KEPT_BY_A_THREAD, _LARGE_BLOCK = 16 << 20, 2 << 20


def return_freed_memory() -> None:
    """From now on, glibc also returns each large block as it is freed. That is slower, so wait until it is needed."""
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_TRIM_THRESHOLD, _KEPT_BY_A_THREAD)
        library.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
        library.malloc_trim(0)

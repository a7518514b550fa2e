"""glibc hands each large tensor back to the system, and the next step pays a page fault for every 4 KB of it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from malloc.h
_KEEP_EVERYTHING = {_TRIM_THRESHOLD: -1, _MMAP_MAX: 0}
# Any `mallopt` ends glibc's own tuning, so these are the values at which that would settle.
_USUAL = {_TRIM_THRESHOLD: 64 << 20, _MMAP_THRESHOLD: 32 << 20, _MMAP_MAX: 65536}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Freed memory stays with this process until the block ends."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    for option in _KEEP_EVERYTHING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in _USUAL.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)

"""Has `malloc` reuse the memory that a training frees, which is faster than getting it from the system at each step."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from gistline_core.inference.freed_memory import release_memory

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4  # from malloc.h
_KEEP_EVERYTHING = {_TRIM_THRESHOLD: -1, _MMAP_MAX: 0}
# Any call of `mallopt` turns off glibc's own tuning, so these are the values at which that tuning would settle.
_GLIBC_DEFAULTS = {_TRIM_THRESHOLD: 64 << 20, _MMAP_THRESHOLD: 32 << 20, _MMAP_MAX: 65536}


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Has `malloc` keep freed memory for reuse until the block ends, and then release it. Only glibc is affected."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return

    libc = ctypes.CDLL(None)
    for option in _KEEP_EVERYTHING.items():
        libc.mallopt(*option)
    try:
        yield
    finally:
        for option in _GLIBC_DEFAULTS.items():
            libc.mallopt(*option)
        release_memory()

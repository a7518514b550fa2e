"""Gives back the memory that allocators keep after it is freed."""

import ctypes
import gc
import platform
import sys


def release_memory() -> None:
    """Gives the system the freed memory that `malloc` keeps. Only glibc is affected.

    Each thread allocates from a heap of its own, so what one has freed is of no use to another.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def release_models() -> None:
    """Frees the models that are no longer in use, and gives their memory back to the system and to the GPU."""
    gc.collect()  # a trainer holds its tensors in reference cycles
    if torch := sys.modules.get("torch"):  # a process that only starts others need not import it
        torch.cuda.empty_cache()
    release_memory()

"""A training process's memory: noticing that the kernel killed it for lack of some, and reusing what it frees."""

import ctypes
import platform
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from pydantic import BaseModel

from gistline_core.files import atomic_file
from gistline_core.training.job import Job

ATTEMPT_FILE = "attempt.json"
_COUNTERS = Path("/proc/vmstat")


class Attempt(BaseModel):
    micro_batch: int
    host: str
    booted: float
    oom_kills: int

    @property
    def was_oom_killed_here(self) -> bool:
        same_boot = self.host == socket.gethostname() and abs(self.booted - psutil.boot_time()) < 10
        return same_boot and oom_kills() > self.oom_kills


def oom_kills() -> int:
    """Since this host started. Only Linux tells."""
    lines = _COUNTERS.read_text().splitlines() if _COUNTERS.exists() else []
    return int(dict(map(str.split, lines)).get("oom_kill", 0))


@contextmanager
def noting_attempt(job: Job) -> Iterator[None]:
    """Leaves a note that only a killed process fails to take away."""
    size, note = job.settings.per_device_train_batch_size, job.workdir / ATTEMPT_FILE
    attempt = Attempt(micro_batch=size, host=socket.gethostname(), booted=psutil.boot_time(), oom_kills=oom_kills())
    with atomic_file(note) as partial:
        partial.write_text(attempt.model_dump_json())
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def killed_attempt(job: Job) -> Attempt | None:
    note = job.workdir / ATTEMPT_FILE
    return Attempt.model_validate_json(note.read_bytes()) if note.is_file() else None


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

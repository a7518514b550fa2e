"""Detects that the kernel killed a training for lack of memory, and has `malloc` reuse what a training frees."""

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
_BOOT_TIME_TOLERANCE_SECONDS = 10


class Attempt(BaseModel):
    """A note of a running training: its micro-batch size, and its host's name, boot time and OOM kills so far."""

    micro_batch: int
    host: str
    booted: float
    oom_kills: int

    @property
    def was_oom_killed_here(self) -> bool:
        """Whether the attempt ran on this host since its last boot, and the kernel has made an OOM kill since then."""
        same_host = self.host == socket.gethostname()
        same_boot = same_host and abs(self.booted - psutil.boot_time()) < _BOOT_TIME_TOLERANCE_SECONDS
        return same_boot and oom_kills() > self.oom_kills


def oom_kills() -> int:
    """The number of processes that the kernel has killed for lack of memory since boot. Always 0 outside Linux."""
    lines = _COUNTERS.read_text().splitlines() if _COUNTERS.exists() else []
    return int(dict(map(str.split, lines)).get("oom_kill", 0))


@contextmanager
def noting_attempt(job: Job) -> Iterator[None]:
    """Keeps an `Attempt` file in the job's folder while the block runs. Only a killed process leaves it behind."""
    attempt = Attempt(
        micro_batch=job.settings.per_device_train_batch_size,
        host=socket.gethostname(),
        booted=psutil.boot_time(),
        oom_kills=oom_kills(),
    )
    note = job.workdir / ATTEMPT_FILE
    with atomic_file(note) as partial:
        partial.write_text(attempt.model_dump_json())
    try:
        yield
    finally:
        note.unlink(missing_ok=True)


def killed_attempt(job: Job) -> Attempt | None:
    """The attempt that a killed process left in the job's folder, or None if there is none."""
    note = job.workdir / ATTEMPT_FILE
    return Attempt.model_validate_json(note.read_bytes()) if note.is_file() else None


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
        libc.malloc_trim(0)

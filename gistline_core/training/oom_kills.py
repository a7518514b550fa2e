"""The kernel kills a process for memory without a word. The next try can find that out."""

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

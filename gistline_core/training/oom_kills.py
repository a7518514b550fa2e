"""Detects that the kernel killed a training because it ran out of memory (an OOM kill)."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from pydantic import BaseModel

from gistline_core.files import atomic_file
from gistline_core.training.job import Job

ATTEMPT_FILE = "attempt.json"
_OWN_CGROUPS, _CGROUPS, _VMSTAT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"), Path("/proc/vmstat")
_BOOT_TIME_TOLERANCE_SECONDS = 10


class OomCounter(BaseModel):
    """A reading of how many processes of a cgroup, or of the whole machine, were killed for lack of memory."""

    file: Path
    inode: int
    """It tells a cgroup from a later one of the same name."""
    kills: int


class Attempt(BaseModel):
    """A note of a running training: its micro-batch size, and its host's name, boot time and OOM kills so far."""

    micro_batch: int
    host: str
    booted: float
    oom_counters: list[OomCounter] = []

    @property
    def was_oom_killed_here(self) -> bool:
        """Whether the attempt ran on this host since its last boot, and its cgroup has had an OOM kill since then."""
        same_host = self.host == socket.gethostname()
        same_boot = same_host and abs(self.booted - psutil.boot_time()) < _BOOT_TIME_TOLERANCE_SECONDS
        return same_boot and oom_kill_since(self.oom_counters)


def oom_counters() -> list[OomCounter]:
    """The counters that an OOM kill of this process would raise, from its own cgroup's to the machine's.

    The list is empty outside Linux.
    """
    lines = _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else []
    cgroups = {controller: Path(path.lstrip("/")) for _, controller, path in (line.split(":", 2) for line in lines)}
    if own := cgroups.get("memory"):  # In cgroup v1, a parent does not count its children's kills.
        files = [_CGROUPS / "memory" / group / "memory.oom_control" for group in (own, *own.parents)]
        files = [file for file in files if file.exists()][:1]
    else:
        own = cgroups.get("", Path())
        files = [_CGROUPS / group / "memory.events" for group in (own, *own.parents)]
    return [counter for file in (*files, _VMSTAT) if (counter := _read_counter(file))]


def oom_kill_since(counters: list[OomCounter]) -> bool:
    """Whether the first of these counters that still exists has risen.

    A cgroup may be deleted with its last process, as a Slurm job's is. The next wider counter is then all that is left.
    """
    for before in counters:
        if (now := _read_counter(before.file)) and now.inode == before.inode:
            return now.kills > before.kills
    return False


def _read_counter(file: Path) -> OomCounter | None:
    """The counter in one of the kernel's files, or None if there is no such file or counter."""
    with suppress(OSError, KeyError):
        values = dict(map(str.split, file.read_text().splitlines()))
        return OomCounter(file=file, inode=file.stat().st_ino, kills=int(values["oom_kill"]))
    return None


@contextmanager
def noting_attempt(job: Job) -> Iterator[None]:
    """Keeps an `Attempt` file in the job's folder while the block runs. Only a killed process leaves it behind."""
    attempt = Attempt(
        micro_batch=job.settings.per_device_train_batch_size,
        host=socket.gethostname(),
        booted=psutil.boot_time(),
        oom_counters=oom_counters(),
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

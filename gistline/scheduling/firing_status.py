"""The status of a schedule's last firing on this machine.

It is kept in a file, because a firing can fail before ZenML has a run to show for it.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from uuid import UUID

from filelock import FileLock
from pydantic import BaseModel

from gistline.scheduling import cron_script
from gistline_core.files import atomic_file, hash_values
from gistline_core.home import host_lock

KILLED = "It was killed. The next run goes on from what was saved."
_FILE = "last.json"


class Firing(BaseModel):
    """The status of one firing of a schedule, with its start time, log file, ZenML run and error."""

    status: str
    started: datetime
    log: str | None = None
    run_id: str | None = None
    error: str | None = None

    @classmethod
    def read(cls, schedule_id: UUID) -> Self | None:
        """The saved status of the schedule's last firing, or None if none is saved."""
        file = cron_script.folder(schedule_id) / _FILE
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else None

    def save(self, schedule_id: UUID) -> None:
        """Saves this as the schedule's last firing. Does nothing if the schedule's folder has been deleted."""
        with suppress(FileNotFoundError), atomic_file(cron_script.folder(schedule_id) / _FILE) as file:
            file.write_text(self.model_dump_json(), encoding="utf-8")


def firing_lock(schedule_name: str) -> FileLock:
    """The lock that a firing holds while it runs.

    It goes by the schedule's name, so that a schedule does not overlap the one that it replaced either.
    """
    return host_lock(f"firing-{hash_values(schedule_name)[:16]}")


def last_firing(schedule_id: UUID, schedule_name: str) -> Firing | None:
    """The schedule's latest firing, or None if it has never fired.

    A firing that was killed, or that could not even start, is reported as failed.
    """
    with suppress(BlockingIOError), _no_firing(schedule_name):
        if failed := _failed_start(cron_script.folder(schedule_id) / cron_script.START_LOG):
            return failed
        last = Firing.read(schedule_id)
        if last and last.status == "running":  # yet the lock was free, so its process is gone
            return last.model_copy(update={"status": "failed", "error": KILLED})
    return Firing.read(schedule_id)


@contextmanager
def _no_firing(schedule_name: str) -> Iterator[None]:
    """Keeps a firing from starting during the block, and writes nothing. Raises BlockingIOError if one is at work."""
    import fcntl

    lock_file = Path(firing_lock(schedule_name).lock_file)
    with ExitStack() as held:
        with suppress(FileNotFoundError):  # it has never fired
            fcntl.flock(held.enter_context(lock_file.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
        yield


def _failed_start(log: Path) -> Firing | None:
    """A failed firing whose error is the start log's last line, or None if that log is empty or missing."""
    lines = log.read_text(errors="replace").splitlines() if log.is_file() else []
    if not lines:
        return None
    started = datetime.fromtimestamp(log.stat().st_mtime, UTC)
    return Firing(status="failed", started=started, log=str(log), error=lines[-1])

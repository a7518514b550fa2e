"""What came of a schedule's last firing on this machine. One can fail before ZenML has a run to show for it."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from uuid import UUID

from filelock import FileLock, Timeout
from pydantic import BaseModel

from gistline.scheduling import launcher
from gistline_core.files import hash_values, partial_name
from gistline_core.home import host_lock

KILLED = "It was killed. The next firing goes on from what was saved."
_FILE = "last.json"


class Firing(BaseModel):
    status: str
    started: datetime
    log: str | None = None
    run_id: str | None = None
    error: str | None = None

    @classmethod
    def read(cls, schedule_id: UUID) -> Self | None:
        file = launcher.folder(schedule_id) / _FILE
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else None

    def save(self, schedule_id: UUID) -> None:
        file = launcher.folder(schedule_id) / _FILE
        with suppress(FileNotFoundError):  # the schedule was deleted meanwhile
            partial_name(file).write_text(self.model_dump_json(), encoding="utf-8")
            partial_name(file).replace(file)


def firing_lock(schedule_name: str) -> FileLock:
    """By name, so that a schedule does not overlap the one that it replaced either."""
    return host_lock(f"firing-{hash_values(schedule_name)[:16]}")


def last_firing(schedule_id: UUID, schedule_name: str) -> Firing | None:
    with suppress(Timeout), firing_lock(schedule_name).acquire(blocking=False):
        if failed := _failed_start(launcher.folder(schedule_id) / launcher.START_LOG):
            return failed
        if (last := Firing.read(schedule_id)) and last.status == "running":
            return last.model_copy(update={"status": "failed", "error": KILLED})
    return Firing.read(schedule_id)


def _failed_start(log: Path) -> Firing | None:
    if not (log.is_file() and (lines := log.read_text(errors="replace").splitlines())):
        return None
    started = datetime.fromtimestamp(log.stat().st_mtime, UTC)
    return Firing(status="failed", started=started, log=str(log), error=lines[-1])

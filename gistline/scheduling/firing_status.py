"""What came of a schedule's last firing on this machine. One can fail before ZenML has a run to show for it."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self
from uuid import UUID

from filelock import FileLock, Timeout
from pydantic import BaseModel

from gistline.scheduling import cron_script
from gistline_core.files import atomic_file, hash_values
from gistline_core.home import host_lock

KILLED = "It was killed. The next run goes on from what was saved."
_FILE = "last.json"


class Firing(BaseModel):
    status: str
    started: datetime
    log: str | None = None
    run_id: str | None = None
    error: str | None = None

    @classmethod
    def read(cls, schedule_id: UUID) -> Self | None:
        file = cron_script.folder(schedule_id) / _FILE
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else None

    def save(self, schedule_id: UUID) -> None:
        with suppress(FileNotFoundError), atomic_file(cron_script.folder(schedule_id) / _FILE) as file:  # if deleted
            file.write_text(self.model_dump_json(), encoding="utf-8")


def firing_lock(schedule_name: str) -> FileLock:
    """By name, so that a schedule does not overlap the one that it replaced either."""
    return host_lock(f"firing-{hash_values(schedule_name)[:16]}")


def last_firing(schedule_id: UUID, schedule_name: str) -> Firing | None:
    with suppress(Timeout), firing_lock(schedule_name).acquire(blocking=False):
        if failed := _failed_start(cron_script.folder(schedule_id) / cron_script.START_LOG):
            return failed
        if (last := Firing.read(schedule_id)) and last.status == "running":
            return last.model_copy(update={"status": "failed", "error": KILLED})
    return Firing.read(schedule_id)


def _failed_start(log: Path) -> Firing | None:
    if not (log.is_file() and (lines := log.read_text(errors="replace").splitlines())):
        return None
    started = datetime.fromtimestamp(log.stat().st_mtime, UTC)
    return Firing(status="failed", started=started, log=str(log), error=lines[-1])

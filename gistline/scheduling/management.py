"""Lists, pauses, resumes and deletes gistline's ZenML schedules, on whichever orchestrator keeps them."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from gistline.launch.stack import connected
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.cron_expression import next_times, portable, system_zone
from gistline.scheduling.firing_status import Firing, last_firing
from gistline_core.errors import InputError

if TYPE_CHECKING:
    from zenml.client import Client

PREFIX = "gistline-"


class Listing(BaseModel):
    id: str
    name: str
    cron: str
    active: bool
    next_times: list[datetime]
    """By this machine's clock if its cron fires them; else in UTC, which is what clusters keep."""
    last_status: str | None = None
    last_started: datetime | None = None
    last_log: str | None = None
    last_run_id: str | None = None
    last_error: str | None = None


def listed() -> list[Listing]:
    with connected() as client:
        return [describe(client, schedule) for schedule in _ours(client)]


def set_active(reference: str, active: bool) -> Listing:
    with connected() as client:
        schedule = client.update_schedule(_find(client, reference).id, active=active)
        if schedule.active != active:  # ZenML only logs it
            raise InputError(f"ZenML cannot change {schedule.name} on its orchestrator. Use that one's own tools.")
        if active and (script := cron_script.script(schedule.id)).is_file():  # in a moved store, it was active already
            cron_script.point_here(schedule.id)
            crontab.add(schedule.id, portable(schedule.cron_expression or ""), script)
        return describe(client, schedule)


def delete(reference: str) -> str:
    """Returns its name. Its runs stay."""
    with connected() as client:
        schedule = _find(client, reference)
        client.delete_schedule(schedule.id)
        return str(schedule.name)


def describe(client: "Client", schedule: Any) -> Listing:
    is_here = cron_script.folder(schedule.id).is_dir()
    last = last_firing(schedule.id, schedule.name) if is_here else _last_run(client, schedule)
    return Listing(
        id=str(schedule.id),
        name=schedule.name,
        cron=schedule.cron_expression,
        active=schedule.active,
        next_times=next_times(schedule.cron_expression, system_zone() if is_here else UTC) if schedule.active else [],
        **{f"last_{key}": value for key, value in last or ()},
    )


def _last_run(client: "Client", schedule: Any) -> Firing | None:
    for run in client.list_pipeline_runs(schedule_id=schedule.id, sort_by="desc:created", size=1).items:
        return Firing(status=run.status.value, started=run.created.replace(tzinfo=UTC), run_id=str(run.id))
    return None


def _ours(client: "Client") -> list[Any]:
    from zenml.utils.pagination_utils import depaginate

    return depaginate(client.list_schedules, name=f"startswith:{PREFIX}", is_archived=False)


def _find(client: "Client", reference: str) -> Any:
    """By name, by id, or by the beginning of one id."""
    ours = _ours(client)
    found = [one for one in ours if one.name == reference or (reference and str(one.id).startswith(reference))]
    if len(found) != 1:
        known = ", ".join(f"{one.name} ({one.id})" for one in ours) or "none"
        raise InputError(f"{reference!r} names {'several schedules' if found else 'no schedule'}. There are: {known}.")
    return found[0]

"""Lists, pauses, resumes and deletes gistline's ZenML schedules, on whichever orchestrator keeps them."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from gistline.launch.stack import connected, reading
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.cron_expression import next_times, portable, system_zone
from gistline.scheduling.firing_status import Firing, last_firing
from gistline_core.errors import InputError

if TYPE_CHECKING:
    from zenml.client import Client

PREFIX = "gistline-"
"""The beginning of the name of every schedule that gistline creates."""


class Listing(BaseModel):
    """A schedule as `schedules list` shows it. The `last_` fields are those of its latest `Firing`, if any."""

    id: str
    name: str
    cron: str
    active: bool
    next_times: list[datetime]
    """In this machine's time zone if its cron fires the schedule, else in UTC, which clusters use. Empty if paused."""
    last_status: str | None = None
    last_started: datetime | None = None
    last_log: str | None = None
    last_run_id: str | None = None
    last_error: str | None = None


def list_schedules() -> list[Listing]:
    """The listing of each of gistline's schedules."""
    with reading() as client:
        return [describe(client, schedule) for schedule in _gistline_schedules(client)]


def set_active(reference: str, active: bool) -> Listing:
    """Resumes or pauses the schedule with this name or id, and returns its listing."""
    with connected() as client:
        schedule = client.update_schedule(_find(client, reference).id, active=active)
        if schedule.active != active:  # ZenML only logs that it could not make the change
            raise InputError(
                f"ZenML cannot change {schedule.name} on its orchestrator. Use the orchestrator's own tools."
            )

        # In a moved store the schedule is active already, but its script and cron line name the old place.
        script = cron_script.script(schedule.id)
        if active and script.is_file():
            cron_script.update_store_paths(schedule.id)
            crontab.add(schedule.id, portable(schedule.cron_expression or ""), script)
        return describe(client, schedule)


def delete(reference: str) -> str:
    """Deletes the schedule with this name or id, and returns its name. The schedule's runs are kept."""
    with connected() as client:
        schedule = _find(client, reference)
        client.delete_schedule(schedule.id)
        return str(schedule.name)


def describe(client: "Client", schedule: Any) -> Listing:
    """The listing of a ZenML schedule, with its next times and the outcome of its last firing."""
    fires_here = cron_script.folder(schedule.id).is_dir()
    last = last_firing(schedule.id, schedule.name) if fires_here else _last_run(client, schedule)
    last_fields = {f"last_{key}": value for key, value in last} if last else {}

    times = []
    if schedule.active:
        times = next_times(schedule.cron_expression, system_zone() if fires_here else UTC)
    return Listing(
        id=str(schedule.id),
        name=schedule.name,
        cron=schedule.cron_expression,
        active=schedule.active,
        next_times=times,
        **last_fields,
    )


def _last_run(client: "Client", schedule: Any) -> Firing | None:
    """The schedule's newest ZenML run as a `Firing`, or None if it has no run."""
    runs = client.list_pipeline_runs(schedule_id=schedule.id, sort_by="desc:created", size=1).items
    if not runs:
        return None
    run = runs[0]
    return Firing(status=run.status.value, started=run.created.replace(tzinfo=UTC), run_id=str(run.id))


def _gistline_schedules(client: "Client") -> list[Any]:
    """The ZenML schedules that gistline created and that are not archived."""
    from zenml.utils.pagination_utils import depaginate

    return depaginate(client.list_schedules, name=f"startswith:{PREFIX}", is_archived=False)


def _find(client: "Client", reference: str) -> Any:
    """The ZenML schedule with this name, id or beginning of an id. Raises InputError unless exactly one matches."""
    schedules = _gistline_schedules(client)
    matches = [
        schedule
        for schedule in schedules
        if schedule.name == reference or (reference and str(schedule.id).startswith(reference))
    ]
    if len(matches) == 1:
        return matches[0]

    known = ", ".join(f"{schedule.name} ({schedule.id})" for schedule in schedules) or "none"
    raise InputError(f"{reference!r} names {'several schedules' if matches else 'no schedule'}. There are: {known}.")

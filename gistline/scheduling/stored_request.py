"""The user's request, as a schedule stores it in its ZenML snapshots. Each firing compiles a fresh graph from it."""

import os
from typing import TYPE_CHECKING, Any
from uuid import UUID

from gistline.launch.request import Request
from gistline.launch.run import configured_pipeline
from gistline.scheduling import cron_script
from gistline.scheduling.management import PREFIX
from gistline_core import migrations
from gistline_core.addresses import variables_in
from gistline_core.config import RunConfig

if TYPE_CHECKING:
    from zenml.client import Client

_KEY = "gistline_request"
"""The request's key in the `extra` of a snapshot's pipeline configuration."""


def scheduled_pipeline(request: Request, config: RunConfig, **options: Any) -> tuple[Any, dict[str, Any]]:
    """The ZenML pipeline for a scheduled request, and the keyword arguments to call it with.

    The pipeline carries the request into its snapshot.
    """
    return configured_pipeline(
        request.pipeline,
        config,
        run_name=f"{config.parameters.name or request.pipeline}-{{date}}-{{time}}",
        extra={_KEY: migrations.REQUEST.stamp(request.model_dump(mode="json"))},
        **options,
    )


def request_in(snapshot: Any) -> Request:
    """The request that a snapshot of one of gistline's schedules was compiled from."""
    stored = snapshot.pipeline_configuration.extra.get(_KEY)
    if stored is None:  # in format 1 the compiled graph is all there is
        stored = snapshot.get_metadata().model_dump(
            mode="json",
            include={"pipeline_configuration", "step_configurations"},
            exclude_none=True,
            serialize_as_any=True,
        )
        stored["pipeline_configuration"]["parameters"] = snapshot.pipeline_configuration.parameters
    return Request(**migrations.REQUEST.upgrade(stored, "This schedule"))


def snapshot_to_run(client: "Client", schedule: Any) -> Any:
    """The ZenML snapshot for one firing of a schedule.

    For gistline's schedules this is a new snapshot, compiled from the stored request. For a user's own pipeline it is
    the stored snapshot.

    A new snapshot holds the request in the current format, and the next firing reads the newest snapshot. So a
    schedule is upgraded only once.
    """
    from steps.runtime.zenml_internals import compile_for_schedule

    newest = client.list_snapshots(schedule_id=schedule.id, named_only=False, sort_by="desc:created", size=1).items[0]
    snapshot = client.get_snapshot(newest.id)
    if not schedule.name.startswith(PREFIX):
        return snapshot
    request = request_in(snapshot)
    _keep_secrets_in_script(request, schedule.id)
    return compile_for_schedule(*scheduled_pipeline(request, request.resolve()), schedule.id)


def _keep_secrets_in_script(request: Request, schedule_id: UUID) -> None:
    """Adds to the schedule's script each variable of the request that is set here, and that the script lacks.

    A snapshot that holds a whole address is followed by one that holds only the names of these variables.
    """
    if secrets := {name: os.environ[name] for name in variables_in(request.settings) if name in os.environ}:
        cron_script.add_variables(schedule_id, secrets)

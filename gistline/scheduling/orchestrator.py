"""ZenML's local orchestrator, with the timing of schedules left to cron. ZenML stores this import path."""

from typing import Any

from zenml.models import PipelineSnapshotResponse, ScheduleResponse, ScheduleUpdate
from zenml.orchestrators import SubmissionResult
from zenml.orchestrators.local.local_orchestrator import (
    LocalOrchestrator,
    LocalOrchestratorConfig,
    LocalOrchestratorFlavor,
)

from gistline.launch.stack import CRON_FLAVOR
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.cron_expression import parse_cron, portable
from gistline_core.errors import InputError


class CronOrchestrator(LocalOrchestrator):
    """A local orchestrator that keeps each schedule as a line in the user's crontab."""

    def submit_pipeline(self, snapshot: PipelineSnapshotResponse, *args: Any, **kwargs: Any) -> SubmissionResult | None:
        """Runs the pipeline at once, or, if it has a schedule, writes the script and cron line and returns None."""
        schedule = snapshot.schedule
        if not schedule:
            return super().submit_pipeline(snapshot, *args, **kwargs)

        # ZenML imports this module whenever it loads the stack, and most of those times need none of this.
        from gistline.scheduling.credentials import unneeded_variables

        expression = parse_cron(schedule.cron_expression or "")
        choices = {key: value for key, value in kwargs["base_environment"].items() if key.startswith("ZENML_ACTIVE_")}
        unneeded = unneeded_variables(cron_script.relevant_variables(), snapshot, kwargs["stack"])
        cron_script.write(schedule.id, schedule.name, choices, without=unneeded)
        crontab.add(schedule.id, expression, cron_script.script(schedule.id))
        return None

    def update_schedule(self, schedule: ScheduleResponse, update: ScheduleUpdate) -> None:
        """Rewrites the schedule's cron line, or removes the line if the update leaves the schedule paused."""
        if update.cron_expression:
            expression = parse_cron(update.cron_expression)
        else:
            expression = portable(schedule.cron_expression or "")

        script = cron_script.script(schedule.id)
        if not script.is_file():
            raise InputError(f"{schedule.name} belongs to another machine's cron. Change it there, or create it again.")

        active = schedule.active if update.active is None else update.active
        if active:
            crontab.add(schedule.id, expression, script)
        else:
            crontab.remove(schedule.id)

    def delete_schedule(self, schedule: ScheduleResponse) -> None:
        """Removes the schedule's cron line and script, if they are on this machine.

        If another machine has the line, its next firing finds the schedule gone and removes the line.
        """
        if cron_script.folder(schedule.id).is_dir():
            crontab.remove(schedule.id)
            cron_script.remove(schedule.id)


class CronOrchestratorConfig(LocalOrchestratorConfig):
    """The local orchestrator's configuration, declaring that schedules are supported."""

    @property
    def is_schedulable(self) -> bool:
        return True


class CronOrchestratorFlavor(LocalOrchestratorFlavor):
    """The ZenML flavor of `CronOrchestrator`."""

    @property
    def name(self) -> str:
        return CRON_FLAVOR

    @property
    def config_class(self) -> type[CronOrchestratorConfig]:
        return CronOrchestratorConfig

    @property
    def implementation_class(self) -> type[CronOrchestrator]:
        return CronOrchestrator

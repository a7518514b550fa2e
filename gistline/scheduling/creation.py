"""Turns a request into a ZenML schedule, on whichever orchestrator the stack has."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from gistline.launch.request import Request
from gistline.launch.run import check_data
from gistline.launch.stack import CRON_FLAVOR, check_not_shadowed, connected, register_cron_flavor
from gistline.launch.stack_checks import check_stack
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.absolute_paths import with_absolute_paths
from gistline.scheduling.cron_expression import parse_cron
from gistline.scheduling.management import PREFIX, Listing, describe
from gistline.scheduling.stored_request import scheduled_pipeline
from gistline_core.addresses import with_typed_secrets
from gistline_core.batch.teacher.pins import pin_teacher
from gistline_core.config import Parameters
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.home import host_lock
from gistline_core.messages import log
from gistline_core.models.pins import pin_model
from gistline_core.registry.client import Registry
from gistline_core.registry.privacy import check_training
from gistline_core.registry.requirements import check_can_register
from gistline_core.tasks import TASKS

if TYPE_CHECKING:
    from zenml.client import Client


def create(request: Request) -> Listing:
    """Creates the schedule that a request asks for, and returns its listing.

    The new schedule replaces any earlier one of the same job.
    """
    settings = with_absolute_paths(request.settings)
    expression = parse_cron(settings.pop("schedule"))  # ZenML's schedule holds it, where it can be changed
    request = request.model_copy(update={"settings": settings})
    config = request.resolve().model_copy(update={"schedule": expression})
    check_not_shadowed()

    with connected(request.stack) as client, host_lock("schedules"):
        from zenml.config.schedule import Schedule

        check_stack(config, client)
        stack = client.active_stack
        name = _schedule_name(request.pipeline, config.parameters)
        if not stack.orchestrator.config.is_schedulable:
            register_cron_flavor(client)
            raise InputError(
                f"The orchestrator of the stack {stack.name} cannot keep a schedule. Switch to one that can:\n"
                f"  zenml orchestrator register cron --flavor={CRON_FLAVOR}\n"
                "  zenml stack update STACK --orchestrator cron"
            )

        by_cron = stack.orchestrator.flavor == CRON_FLAVOR
        if by_cron:  # the runs will be on this machine, so a mistyped path or model can be refused at once
            check_data(request.pipeline, config)
            registry = Registry.for_tracker(stack.experiment_tracker)
            if request.pipeline in TASKS:
                check_can_register(registry)
                check_training(registry, config.parameters)
            pin_model(config.parameters.model, registry)
            if request.pipeline in TASKS and config.parameters.teacher.name:
                pin_teacher(config.parameters, registry, logged_prompt=None, dry_run=True)

        pipeline, arguments = scheduled_pipeline(
            request, config, schedule=Schedule(name=name, cron_expression=expression)
        )
        with _replacing(client, name):
            pipeline(**arguments)

        if by_cron and not crontab.daemon_is_running():
            log.warning("No cron daemon is running, so no run will start. Start it (Debian: service cron start).")
        return describe(client, client.get_schedule(name, allow_name_prefix_match=False))


def _schedule_name(pipeline: str, parameters: Parameters) -> str:
    """The name of a job's schedule, such as `gistline-summarize-tickets`.

    A job is identified by the name that it registers, the file that it writes, or a model and the data that tests it.
    """
    if parameters.name:
        label = parameters.name
    elif pipeline in TASKS:
        label = pipeline
    else:
        job = parameters.output or [parameters.model.name, parameters.data.path, parameters.data.test]
        label = hash_values(with_typed_secrets(job))[:6]  # two jobs may differ only in a query
    return PREFIX + (label if label == pipeline else f"{pipeline}-{label}")


@contextmanager
def _replacing(client: "Client", name: str) -> Iterator[None]:
    """Lets the block create a schedule that replaces the existing one of this name.

    ZenML cannot change what a schedule runs. So the old schedule is renamed first, and deleted once the block has
    succeeded. If the block fails, whatever it created is deleted and the old schedule gets its name back.
    """
    from zenml.models import ScheduleUpdate

    old = client.list_schedules(name=name).items
    for schedule in old:
        client.zen_store.update_schedule(schedule.id, ScheduleUpdate(name=f"{name}-{schedule.id}"))

    try:
        yield
    except BaseException:
        for incomplete in client.list_schedules(name=name).items:
            cron_script.remove(incomplete.id)
            client.zen_store.delete_schedule(incomplete.id, soft=True)
        for schedule in old:
            client.zen_store.update_schedule(schedule.id, ScheduleUpdate(name=name))
        raise

    for schedule in old:
        client.delete_schedule(schedule.id)
        log.info(f"This takes the place of the earlier {name} ({schedule.cron_expression}).")

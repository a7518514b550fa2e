"""Turns a request into a ZenML schedule, on whichever orchestrator the stack has."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from gistline.launch.request import Request
from gistline.launch.run import check_data, configured_pipeline
from gistline.launch.stack import CRON_FLAVOR, check_not_shadowed, connected, register_cron_flavor
from gistline.launch.stack_checks import check_stack
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.absolute_paths import with_absolute_paths
from gistline.scheduling.cron_expression import parse_cron
from gistline.scheduling.management import PREFIX, Listing, describe
from gistline_core.errors import InputError
from gistline_core.files import hash_values
from gistline_core.home import host_lock
from gistline_core.messages import log
from gistline_core.models.pins import pin_model
from gistline_core.registry.client import Registry
from gistline_core.tasks import TASKS

if TYPE_CHECKING:
    from zenml.client import Client


def create(request: Request) -> Listing:
    expression = parse_cron(request.config.schedule or "")
    check_not_shadowed()
    parameters = with_absolute_paths(request.config.parameters)
    request = replace(
        request, config=request.config.model_copy(update={"parameters": parameters, "schedule": expression})
    )
    with connected(request.stack) as client, host_lock("schedules"):
        from zenml.config.schedule import Schedule

        check_stack(request.config, client)
        stack, name = client.active_stack, _name(request)
        if not stack.orchestrator.config.is_schedulable:
            register_cron_flavor(client)
            raise InputError(
                f"The orchestrator of the stack {stack.name} cannot keep a schedule. Give a stack one that can:\n"
                f"  zenml orchestrator register cron --flavor={CRON_FLAVOR}\n"
                "  zenml stack update STACK --orchestrator cron"
            )
        if by_cron := stack.orchestrator.flavor == CRON_FLAVOR:  # a typo should show now, not at night
            check_data(request)
            pin_model(parameters.model, Registry.for_tracker(stack.experiment_tracker))
        pipeline, arguments = configured_pipeline(
            request,
            run_name=f"{parameters.name or request.pipeline}-{{date}}-{{time}}",
            schedule=Schedule(name=name, cron_expression=request.config.schedule),
        )
        with _replacing(client, name):
            pipeline(**arguments)
        if by_cron and not crontab.daemon_is_running():
            log.warning("No cron daemon is running, so no run will start. Start it (Debian: service cron start).")
        return describe(client, client.get_schedule(name, allow_name_prefix_match=False))


def _name(request: Request) -> str:
    """One schedule for each job: a registered name, a file to write, or a model and the data that tests it."""
    parameters = request.config.parameters
    job = parameters.output or (parameters.model.name, parameters.data.path, parameters.data.test)
    label = parameters.name or (request.pipeline if request.pipeline in TASKS else hash_values(job)[:6])
    return PREFIX + (label if label == request.pipeline else f"{request.pipeline}-{label}")


@contextmanager
def _replacing(client: "Client", name: str) -> Iterator[None]:
    """ZenML cannot change what a schedule runs. The old one steps aside, and goes once the new one stands."""
    from zenml.models import ScheduleUpdate

    old = client.list_schedules(name=name).items
    for schedule in old:
        client.zen_store.update_schedule(schedule.id, ScheduleUpdate(name=f"{name}-{schedule.id}"))
    try:
        yield
    except BaseException:
        for half_made in client.list_schedules(name=name).items:
            cron_script.remove(half_made.id)
            client.zen_store.delete_schedule(half_made.id, soft=True)
        for schedule in old:
            client.zen_store.update_schedule(schedule.id, ScheduleUpdate(name=name))
        raise
    for schedule in old:
        client.delete_schedule(schedule.id)
        log.info(f"This takes the place of the earlier {name} ({schedule.cron_expression}).")

"""The step that fits a run into its time budget."""

from typing import Annotated

from zenml import get_step_context, step
from zenml.client import Client

from gistline_core.config import Parameters, TrainSettings
from gistline_core.data.rows import Splits
from gistline_core.messages import log
from gistline_core.training.budget import TimePlan, fit_to_budget
from gistline_core.training.speed import CoreSpeed, core_speed, describe_machine
from materializers import RecordMaterializer
from steps.runtime.context import open_registry, show_on_step
from steps.runtime.resources import runs_in_this_process, step_device, step_memory


@step(enable_cache=False, output_materializers=RecordMaterializer)
def plan_time(
    parameters: Parameters, splits: Splits
) -> tuple[
    Annotated[Parameters, "planned_parameters"],
    Annotated[TrainSettings, "planned_train_settings"],
    Annotated[TimePlan, "time_plan"],
]:
    """Chooses the model and the epochs. Returns the parameters with those, their `train` section, and the plan.

    It has the resources of `train_model`, so that it measures the machine that will train.
    """
    machine = describe_machine(step_device(), _core_speed(), parameters.train.precision, step_memory())
    planned, plan = fit_to_budget(parameters, splits, machine, open_registry())
    log.info(f"Plan: {plan.text}")
    show_on_step({"plan": plan.text})
    return planned, planned.train, plan


def _core_speed() -> CoreSpeed:
    """A core's speed. A stack that runs elsewhere keeps it in its artifact store, since pods keep nothing."""
    stack = Client().active_stack
    if runs_in_this_process(stack.orchestrator) and not get_step_context().step_run.config.step_operator:
        return core_speed()

    store = stack.artifact_store
    path = f"{store.path.rstrip('/')}/gistline-speed-{stack.id}.json"
    if not store.exists(path):
        measured = core_speed().model_dump_json()
        with store.open(path, "w") as file:
            file.write(measured)
    with store.open(path, "r") as file:
        return CoreSpeed.model_validate_json(file.read())

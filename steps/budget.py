"""The step that fits a run into its time budget."""

from typing import Annotated

from zenml import step

from gistline_core.config import Parameters, TrainSettings
from gistline_core.data.rows import Splits
from gistline_core.messages import log
from gistline_core.training.budget import TimePlan, fit_to_budget
from gistline_core.training.speed import measure_machine
from materializers import RecordMaterializer
from steps.runtime.context import open_registry, show_on_step
from steps.runtime.resources import step_device, step_memory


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
    machine = measure_machine(step_device(), parameters.train.precision, step_memory())
    planned, plan = fit_to_budget(parameters, splits, machine, open_registry())
    log.info(f"Plan: {plan.text}")
    show_on_step({"plan": plan.text})
    return planned, planned.train, plan

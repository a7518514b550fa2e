"""Refuses a run that leaves out a model's `data.preprocess`, before `load_data` stores a row.

`load_data` is told neither the run's model nor its name, so they are read from the arguments of the steps to come.
"""

from zenml import get_step_context

from gistline_core.config import Parameters
from gistline_core.registry.privacy import check_models, check_name
from steps.runtime.context import open_registry

_TAKE_A_MODEL = ("steps.budget.plan_time", "steps.inputs.resolve_models", "steps.search.plan_search")
_TAKES_A_NAME = "steps.registry.register_model"


def check_later_steps(preprocess: str | None) -> None:
    """Raises InputError if the run will use a model, or take a name, that needs another function than `preprocess`.

    A step of the user's own that takes the rows may yet mask them. Then `resolve_models` decides, once it has them.
    """
    context = get_step_context()
    snapshot = context.pipeline_run.snapshot
    steps = list(snapshot.step_configurations.values()) if snapshot else []
    readers = [step for step in steps if context.step_name in step.spec.upstream_steps]
    if any(not step.spec.source.import_path.startswith("steps.") for step in readers):
        return

    registry = open_registry()
    for step in steps:
        function, arguments = step.spec.source.import_path, step.config.parameters
        if function in _TAKE_A_MODEL and "parameters" in arguments:
            check_models(registry, Parameters.model_validate(arguments["parameters"]), preprocess)
        elif function == _TAKES_A_NAME and "name" in arguments:
            check_name(registry, arguments["name"], preprocess)

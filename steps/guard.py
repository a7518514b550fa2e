"""The steps that give a model its guard. A run has one only if it may need it."""

from typing import Annotated

from zenml import step
from zenml.materializers import BuiltInMaterializer

from gistline_core.config import Parameters
from gistline_core.config.loading import with_settings
from gistline_core.inference.manifest import Decoding, Guard
from gistline_core.messages import log
from gistline_core.models.folder import read_manifest
from gistline_core.models.pins import ModelPin
from gistline_core.registry.guarding import apply_guard_settings, check_max_error
from gistline_core.tasks.model_setup import with_decoding
from materializers import RecordMaterializer
from steps.runtime.context import open_registry, show_on_step
from steps.runtime.resources import step_device


@step(enable_cache=False, output_materializers=RecordMaterializer)
def guard_model(model: ModelPin, parameters: Parameters) -> Annotated[ModelPin, "guarded_model"]:
    """Returns a model that is to be used, with the guard that the settings ask for."""
    return apply_guard_settings(model, open_registry(), parameters, step_device())


@step(enable_cache=False, output_materializers=(RecordMaterializer, BuiltInMaterializer))
def choose_guard(start: ModelPin, decoding: Decoding, parameters: Parameters) -> Annotated[Guard | None, "guard"]:
    """Returns the guard to store with the model that is made from `start`, or None.

    It is the guard that the settings ask for. If they ask for none, a run that does not train keeps that of `start`.
    """
    check_max_error(parameters)
    registry = open_registry()
    folder = start.fetch(registry, weights=False)
    if parameters.train.trains:  # New weights get this run's judge, and not that of the model that they start from.
        parameters = with_settings(parameters, {"score.judge": parameters.score.judge})
    else:
        start = start.run_as(with_decoding(read_manifest(folder), dict(decoding), parameters))

    guard = apply_guard_settings(start, registry, parameters, step_device()).manifest_in(folder).guard
    if guard and not parameters.guard.is_set:
        log.info(f"The weights are those of {start.name}, so its guard is kept. {guard.description}")
    show_on_step({"guard": guard.description if guard else None})
    return guard

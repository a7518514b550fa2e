from typing import Annotated, Any

from zenml import step

from gistline_core.config.run import Parameters
from gistline_core.data.profile import Profile
from gistline_core.registry.pins import ModelPin, pin_model
from gistline_core.registry.starting_point import manifest_for_use
from materializers.records import RecordMaterializer
from steps.runtime.context import open_registry, show_on_step


@step(enable_cache=False, output_materializers=RecordMaterializer)
def resolve_model(
    parameters: Parameters, decoding: dict[str, Any], profile: Profile | None = None
) -> Annotated[ModelPin, "chosen_model"]:
    """Pins the model to be used, as it is when the run starts. `decoding` overrides its stored settings."""
    registry = open_registry()
    pin = pin_model(parameters.model, registry)
    show_on_step({"model": pin.name, "revision": pin.revision})
    return pin.run_as(manifest_for_use(pin, pin.fetch(registry, weights=False), parameters, decoding, profile))

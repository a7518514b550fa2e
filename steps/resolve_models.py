from typing import Annotated

import numpy as np
from zenml import step
from zenml.materializers import BuiltInMaterializer

from gistline_core.config.run import Parameters
from gistline_core.data.profile import Profile
from gistline_core.data.rows import Splits
from gistline_core.errors import InputError
from gistline_core.inference.manifest import Decoding
from gistline_core.progress import log
from gistline_core.registry.pins import ModelPin, pin_model
from gistline_core.registry.starting_point import new_manifest
from gistline_core.scoring.metrics import check_extra_metrics
from gistline_core.training.trained_rows import trained_rows
from materializers.records import RecordMaterializer
from steps.runtime.context import open_registry, show_on_step


@step(enable_cache=False, output_materializers=(RecordMaterializer, BuiltInMaterializer))
def resolve_models(
    splits: Splits, profile: Profile, parameters: Parameters
) -> tuple[
    Annotated[ModelPin, "base_model"],
    Annotated[ModelPin, "untuned_model"],
    Annotated[ModelPin | None, "champion_model"],
]:
    """Pins the base model and today's champion. The untuned model is the base with this run's decoding."""
    registry, name = open_registry(), parameters.registered_name
    pin = pin_model(parameters.model, registry)
    manifest = new_manifest(pin, pin.fetch(registry, weights=False), parameters, profile)
    champion = registry.champion(name)
    if champion and champion.task != parameters.task:
        raise InputError(f"{champion} is a {champion.task} model. Give this {parameters.task} model its own --name.")
    if champion and not np.isin(splits["train"].table()["key"], trained_rows(registry.folder(champion))).any():
        log.warning(f"This data has no row in common with that of {champion}. If it is another job, use --name.")

    check_extra_metrics(parameters.score)

    log.info(f"Model: {pin.name} ({pin.revision[:8]}), to be compared with {champion or 'its untuned self'}")
    show_on_step({"base_model": pin.name, "revision": pin.revision, "champion": str(champion or "none yet")})
    base = pin.run_as(manifest.with_decoding(**Decoding().model_dump()))
    return base, pin.run_as(manifest), ModelPin.of(champion) if champion else None

"""Works out how a pinned model is to be run, and refuses one that does not fit the task."""

from typing import Any

from gistline_core.config import Parameters
from gistline_core.data.profile import Profile
from gistline_core.errors import InputError
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Manifest
from gistline_core.models.folder import stored_manifest
from gistline_core.models.pins import ModelPin, RegisteredModels
from gistline_core.tasks import TASKS


def set_up(
    pin: ModelPin,
    registry: RegisteredModels,
    parameters: Parameters,
    profile: Profile | None = None,
    decoding: dict[str, Any] | None = None,
) -> ModelPin:
    """As `parameters` say. With `decoding`, a model of ours instead runs as stored, but for those keys."""
    folder = pin.fetch(registry, weights=False)
    task, settings, stored, family = (
        TASKS[parameters.task],
        parameters.model,
        stored_manifest(folder),
        family_of(folder),
    )
    if stored and decoding is not None:
        return pin.run_as(stored.with_decoding(**decoding))
    task.check_model(pin.name, family)
    if "AutoConfig" in family.config.get("auto_map", {}):
        raise InputError(f"{pin.name} needs code of its own, and gistline never runs code that comes with a model.")
    if (prefix := settings.prefix) is None:
        columns = [profile.files[0].source, *profile.files[0].targets] if profile else []
        columns = columns or [parameters.data.source or "", *parameters.data.targets]
        prefix = stored.prefix if stored and stored.task == task.name else task.prefix(family, columns)
    manifest = Manifest(
        task=task.name,
        prefix=prefix,
        max_source_length=settings.max_source_length,
        max_target_length=settings.max_target_length,
        decoding=parameters.generate,
        base_model=pin.name,
        base_revision=pin.revision,
    )
    family.check_lengths(manifest)
    return pin.run_as(manifest)

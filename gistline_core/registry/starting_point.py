"""Works out how a pinned model is to be run, and refuses one that does not fit the task."""

from pathlib import Path
from typing import Any

from gistline_core.config.run import Parameters
from gistline_core.data.profile import Profile
from gistline_core.errors import InputError
from gistline_core.inference.manifest import MANIFEST_FILE, Manifest
from gistline_core.inference.predictor import check_lengths, read_model_config
from gistline_core.registry.pins import ModelPin
from gistline_core.tasks import TASKS


def stored_manifest(folder: Path) -> Manifest | None:
    return Manifest.read(folder) if (folder / MANIFEST_FILE).is_file() else None


def new_manifest(pin: ModelPin, folder: Path, parameters: Parameters, profile: Profile | None) -> Manifest:
    """This run's settings applied to the model in `folder`."""
    columns = [profile.files[0].source, *profile.files[0].targets] if profile else []
    columns = columns or [parameters.data.source or "", *parameters.data.targets]
    task, settings, stored = TASKS[parameters.task], parameters.model, stored_manifest(folder)
    try:
        config = read_model_config(folder)
    except ValueError as error:
        raise InputError(f"{folder / 'config.json'} is not valid JSON ({error}). Save the model again.") from error
    task.check_model(pin.name, config)
    if "AutoConfig" in config.get("auto_map", {}):
        raise InputError(f"{pin.name} needs code of its own, and gistline never runs code that comes with a model.")
    if (prefix := settings.prefix) is None:
        prefix = stored.prefix if stored and stored.task == task.name else task.prefix(config, columns)
    manifest = Manifest(
        task=task.name,
        prefix=prefix,
        max_source_length=settings.max_source_length,
        max_target_length=settings.max_target_length,
        decoding=parameters.generate,
        base_model=pin.name,
        base_revision=pin.revision,
    )
    check_lengths(config, manifest)
    return manifest


def manifest_for_use(
    pin: ModelPin,
    folder: Path,
    parameters: Parameters,
    decoding: dict[str, Any],
    profile: Profile | None = None,
) -> Manifest:
    """A model of ours runs as it was stored, but for what `decoding` says. Any other runs as `parameters` say."""
    stored = stored_manifest(folder)
    return stored.with_decoding(**decoding) if stored else new_manifest(pin, folder, parameters, profile)

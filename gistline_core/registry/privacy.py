"""What a model's training asked to keep private, for the later runs that use the model or take its name."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from gistline_core.config import Parameters, T5Model
from gistline_core.errors import InputError
from gistline_core.inference.preprocessing import joint_name, require_function
from gistline_core.models.folder import read_manifest, stored_manifest
from gistline_core.models.pins import ModelPin, is_model_folder, is_registry_reference
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version


def check_training(registry: Registry, parameters: Parameters) -> None:
    """Raises InputError if a training leaves out the `data.preprocess` of its name, or of a model it starts from."""
    check_name(registry, parameters.registered_name, parameters.data.preprocess)
    check_models(registry, parameters, parameters.data.preprocess)


def check_name(registry: Registry, name: str, preprocess: str | None, later: Sequence[str] = ()) -> None:
    """Raises InputError if a training under this name leaves out the function that its champion was trained with.

    Until there is a champion, the latest version counts. `later` names the functions of a user's own steps.
    """
    if versions := registry.versions(name):
        version = registry.champion(name) or versions[-1]
        require_function(str(version), _function_of(registry, version), preprocess, later)


def check_models(registry: Registry, parameters: Parameters, preprocess: str | None) -> None:
    """Raises InputError if `model.name`, or a model that a search may try, was trained with another function.

    Only folders and registered models are looked at, so that nothing is asked of the hub.
    """
    searched = parameters.search.space.get("model.name") if parameters.search.most_trials else None
    for name in map(str, [parameters.model.name, *(searched or [])]):
        if is_model_folder(name):
            manifest = stored_manifest(Path(name).expanduser())
            require_function(name, manifest.preprocess if manifest else None, preprocess)
        elif name not in list(T5Model) and is_registry_reference(name, registry):
            version = registry.get(name)
            require_function(str(version), _function_of(registry, version), preprocess)


def may_quote(registry: Registry, version: Version) -> bool:
    """Whether a version was trained with `report.text` on, as it is by default."""
    return bool(registry.parameters(version).get("report", {}).get("text", True))


def with_text_setting_of(models: Iterable[ModelPin], registry: Registry, parameters: Parameters) -> Parameters:
    """The parameters with `report.text` off if any of the models was trained so, unless the user has set that key."""
    if "text" in parameters.report.model_fields_set:
        return parameters
    versions = [registry.get(model.name) for model in models if model.origin == "registry"]
    quotes = all(may_quote(registry, version) for version in versions)
    return parameters.model_copy(update={"report": parameters.report.model_copy(update={"text": quotes})})


def _function_of(registry: Registry, version: Version) -> str | None:
    """The name of the function that a version's training texts went through. None if there was none.

    It is read from the version's tags, or else its folder, or else its run's config, so that damage does not lose it.
    """
    if version.manifest:
        return version.manifest.preprocess
    with suppress(InputError, FileNotFoundError):
        return read_manifest(registry.place(version)).preprocess
    return joint_name(registry.parameters(version).get("data", {}).get("preprocess"))

"""Turns what the user calls a model into exactly one model, and fetches its files."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NoReturn, Protocol, Self

from pydantic import BaseModel

from gistline_core.config import ModelSettings, T5Model
from gistline_core.config.settings import NAME_PATTERN
from gistline_core.errors import InputError
from gistline_core.files import hash_files, hash_values
from gistline_core.inference.hub import has_weights
from gistline_core.inference.manifest import Manifest, split_revision
from gistline_core.models.folder import StoredManifest, read_manifest, unreadable_weights
from gistline_core.models.hub import HUB_ID, hub_folder, pin_revision

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "spiece.model", "vocab.txt", "vocab.json")


class RegisteredModels(Protocol):
    """What pinning and fetching a model need of the registry."""

    def has(self, name: str) -> bool:
        """Whether a model is registered under this name."""

    def names(self) -> list[str]:
        """The names of all registered models."""

    def pin(self, reference: str) -> "ModelPin":
        """The pin of the version that a reference, such as `NAME` or `NAME@N`, means."""

    def fetch(self, reference: str) -> Path:
        """The local model folder of the version that a reference means."""


class NoRegistry:
    """An empty `RegisteredModels`, for a model that can only be a folder or a hub id."""

    def has(self, name: str) -> bool:
        return False

    def names(self) -> list[str]:
        return []

    def pin(self, reference: str) -> NoReturn:
        """Always raises an InputError, since no model is registered."""
        raise InputError(f"{reference} is neither a folder nor a hub id.")

    fetch = pin


class ModelPin(BaseModel):
    """Exactly one model: where its files are, which revision they are, and how it is to be run."""

    origin: Literal["hub", "folder", "registry"]
    name: str
    """The hub id, the absolute path, or `NAME@N`."""
    revision: str
    """The hub's commit, or else a hash of the files."""
    manifest: StoredManifest | None = None
    """How to run the model. None means as its folder's own manifest says."""
    local_files_only: bool = False
    """Whether downloads are forbidden, of the model and of its judges."""
    reads_own_columns: bool = False
    """Whether the model was trained on other columns than the test rows were built from, so its sources are rebuilt."""

    @property
    def fingerprint(self) -> str:
        """A hash of all that the model's outputs depend on, for ZenML's cache.

        A version that is run as it was stored has its model folder's hash, so the two share their cached predictions.
        """
        if self.manifest is None and not self.reads_own_columns:
            return self.revision
        return hash_values(self.model_dump(exclude={"origin", "name", "local_files_only"}))

    @property
    def name_and_version(self) -> dict[str, Any]:
        """A dict with the model's `name` and, only for a registered model, its `version` number."""
        if self.origin != "registry":
            return {"name": self.name}
        name, _, number = self.name.partition("@")
        return {"name": name, "version": int(number)}

    def run_as(self, manifest: Manifest) -> Self:
        """A copy of the pin that runs the model with this manifest."""
        return self.model_copy(update={"manifest": manifest})

    def without_guard(self, folder: Path) -> Self:
        """The pin of the same model with no guard, which changes no draft. Unchanged if it has none."""
        manifest = self.manifest_in(folder)
        return self.run_as(manifest.with_guard(None)) if manifest.guard else self

    def manifest_in(self, folder: Path) -> Manifest:
        """The manifest to run the model with: the pin's own, or else the one stored in the model's folder."""
        return self.manifest or read_manifest(folder)

    def fetch(self, registry: RegisteredModels, weights: bool = True) -> Path:
        """The local folder of the model's files, downloaded if need be. Without `weights`, those may be missing."""
        if weights and self.local_files_only:
            self._require_judges()
        if self.origin == "hub":
            return hub_folder(self.name, self.revision, weights, self.local_files_only)
        return registry.fetch(self.name) if self.origin == "registry" else Path(self.name)

    def _require_judges(self) -> None:
        """Raises an InputError if loading the model would have to download a judge."""
        for name, revision in map(split_revision, self.manifest.judges if self.manifest else []):
            if HUB_ID.fullmatch(name) and not is_model_folder(name):
                hub_folder(name, revision, weights=True, local_files_only=True)


def pin_model(settings: ModelSettings, registry: RegisteredModels) -> ModelPin:
    """The pin of the model that the settings name.

    The name is tried in this order: as a T5 size, a folder, `NAME@N`, a registered `NAME`, and a hub id.
    """
    return _pin_by_name(settings, registry).model_copy(update={"local_files_only": settings.local_files_only})


def _pin_by_name(settings: ModelSettings, registry: RegisteredModels) -> ModelPin:
    """The pin of the first kind of model that the name fits."""
    name = settings.name
    path = Path(name).expanduser()
    if name in list(T5Model):
        return _pin_hub_model(T5Model(name).hub_id, settings, registry)
    if path.is_dir() and ((path / "config.json").is_file() or not is_registry_reference(name, registry)):
        return _pin_folder(path.resolve())
    if is_registry_reference(name, registry):
        return registry.pin(name)
    if not HUB_ID.fullmatch(name) or path.is_file():
        raise InputError(f"There is no model folder at {path.absolute()}.\nGive the folder that holds config.json.")
    return _pin_hub_model(name, settings, registry)


def _pin_hub_model(hub_id: str, settings: ModelSettings, registry: RegisteredModels) -> ModelPin:
    """The pin of a hub model at its current commit. If there is none, the error suggests a similar registered name."""
    try:
        revision = pin_revision(hub_id, settings.revision, settings.local_files_only)
    except InputError as error:
        if nearest := get_close_matches(hub_id, registry.names(), n=1):
            raise InputError(f"{error}\nDid you mean {nearest[0]}?") from error
        raise

    pin = ModelPin(origin="hub", name=hub_id, revision=revision, local_files_only=settings.local_files_only)
    if not (pin.fetch(registry, weights=False) / "config.json").is_file():
        raise InputError(f"{hub_id} is not a transformers model: it has no config.json.")
    return pin


def is_registry_reference(name: str, registry: RegisteredModels) -> bool:
    """Whether the name is a registered model's, or has the form `NAME@VERSION`, registered or not."""
    match = re.fullmatch(rf"{NAME_PATTERN}(@\w+)?", name)
    return bool(match and (match[1] or registry.has(name)))


def _pin_folder(folder: Path) -> ModelPin:
    """The pin of a local model folder, with a hash of its files. An incomplete or damaged one raises an InputError."""
    if (folder / "adapter_config.json").is_file() and not has_weights(folder):
        raise InputError(
            f"{folder} is a PEFT adapter, and not a whole model. Merge it into its base model:\n"
            "  peft.AutoPeftModelForSeq2SeqLM.from_pretrained(ADAPTER).merge_and_unload().save_pretrained(FOLDER)\n"
            "Then save the base model's tokenizer in that folder too."
        )

    parts = {
        "config.json": (folder / "config.json").is_file(),
        "weights (model.safetensors)": has_weights(folder),
        "tokenizer files": any((folder / name).is_file() for name in _TOKENIZER_FILES),
    }
    if missing := [part for part, present in parts.items() if not present]:
        raise InputError(
            f"{folder} is not a model folder: it has no {', '.join(missing)}.\n"
            "Save both the model and its tokenizer there with save_pretrained."
        )
    if damage := unreadable_weights(folder):
        raise InputError(f"{folder} is damaged: {damage}.\nCopy or download it again.")

    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    return ModelPin(origin="folder", name=str(folder), revision=hash_files(files, folder))


def is_model_folder(name: str) -> bool:
    """Whether a model's name is the path of a folder with a `config.json`, and is not a T5 size."""
    return name not in list(T5Model) and (Path(name).expanduser() / "config.json").is_file()

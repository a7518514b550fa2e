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
from gistline_core.inference.manifest import Manifest
from gistline_core.models.folder import StoredManifest, read_manifest, unreadable_weights
from gistline_core.models.hub import HUB_ID, has_weights, hub_folder, pin_revision

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "spiece.model", "vocab.txt", "vocab.json")


class RegisteredModels(Protocol):
    def has(self, name: str) -> bool: ...
    def names(self) -> list[str]: ...
    def pin(self, reference: str) -> "ModelPin": ...
    def fetch(self, reference: str) -> Path: ...


class NoRegistry:
    """For a model that can only be a folder or a hub id."""

    def has(self, name: str) -> bool:
        return False

    def names(self) -> list[str]:
        return []

    def pin(self, reference: str) -> NoReturn:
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
    """How to run it, where that is not as it was stored."""
    local_files_only: bool = False
    reads_own_columns: bool = False
    """Whether it was trained on other columns than the rows that it is tested on, so its sources are built again."""

    @property
    def fingerprint(self) -> str:
        """A hash of all that the model's outputs depend on, for ZenML's cache.

        A version that is run as it was stored has that of its model folder, so the two share their cached predictions.
        """
        if self.manifest is None and not self.reads_own_columns:
            return self.revision
        return hash_values(self.model_dump(exclude={"origin", "name", "local_files_only"}))

    @property
    def name_and_version(self) -> dict[str, Any]:
        name, _, number = self.name.partition("@")
        return {"name": name, "version": int(number)} if self.origin == "registry" else {"name": self.name}

    def run_as(self, manifest: Manifest) -> Self:
        return self.model_copy(update={"manifest": manifest})

    def manifest_in(self, folder: Path) -> Manifest:
        return self.manifest or read_manifest(folder)

    def fetch(self, registry: RegisteredModels, weights: bool = True) -> Path:
        if self.origin == "hub":
            return hub_folder(self.name, self.revision, weights, self.local_files_only)
        return registry.fetch(self.name) if self.origin == "registry" else Path(self.name)


def pin_model(settings: ModelSettings, registry: RegisteredModels) -> ModelPin:
    """In this order: a T5 size, a folder, `NAME@N`, a registered `NAME`, a hub id."""
    name, path = settings.name, Path(settings.name).expanduser()
    if name in list(T5Model):
        name = T5Model(name).hub_id
    elif path.is_dir() and ((path / "config.json").is_file() or not _is_registered(name, registry)):
        return _pin_folder(path.resolve())
    elif _is_registered(name, registry):
        return registry.pin(name)
    elif not HUB_ID.fullmatch(name) or path.is_file():
        raise InputError(f"There is no model folder at {path.absolute()}.\nGive the folder that holds config.json.")
    try:
        revision = pin_revision(name, settings.revision, settings.local_files_only)
    except InputError as error:
        if nearest := get_close_matches(name, registry.names(), n=1):
            raise InputError(f"{error}\nDid you mean {nearest[0]}?") from error
        raise
    pin = ModelPin(origin="hub", name=name, revision=revision, local_files_only=settings.local_files_only)
    if not (pin.fetch(registry, weights=False) / "config.json").is_file():
        raise InputError(f"{name} is not a transformers model: it has no config.json.")
    return pin


def _is_registered(name: str, registry: RegisteredModels) -> bool:
    match = re.fullmatch(rf"{NAME_PATTERN}(@\w+)?", name)
    return bool(match and (match[1] or registry.has(name)))


def _pin_folder(folder: Path) -> ModelPin:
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
    return name not in list(T5Model) and (Path(name).expanduser() / "config.json").is_file()

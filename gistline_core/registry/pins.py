"""Turns what the user calls a model into exactly one model, and fetches its files."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel
from safetensors import SafetensorError, safe_open

from gistline_core.config.model import ModelSettings, T5Model
from gistline_core.config.run import NAME_PATTERN
from gistline_core.errors import InputError
from gistline_core.files import hash_files, hash_values
from gistline_core.inference.manifest import Manifest
from gistline_core.registry.hub import HUB_ID, has_weights, hub_folder, pin_revision
from gistline_core.registry.store import Registry
from gistline_core.registry.version import Version

_TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "spiece.model", "vocab.txt", "vocab.json")


class ModelPin(BaseModel):
    origin: Literal["hub", "folder", "registry"]
    name: str
    """The hub id, the absolute path, or `NAME@N`."""
    revision: str
    """The hub's commit, or else a hash of the files."""
    manifest: Manifest | None = None
    """How to run it, where that is not as it was stored."""
    local_files_only: bool = False

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(origin="registry", name=str(version), revision=version.fingerprint)

    @property
    def fingerprint(self) -> str:
        """A registered version has that of its model folder, so the two share their cached evaluations."""
        return hash_values(self.revision, self.manifest.model_dump()) if self.manifest else self.revision

    @property
    def name_and_version(self) -> dict[str, Any]:
        name, _, number = self.name.partition("@")
        return {"name": name, "version": int(number)} if self.origin == "registry" else {"name": self.name}

    def run_as(self, manifest: Manifest) -> Self:
        return self.model_copy(update={"manifest": manifest})

    def manifest_in(self, folder: Path) -> Manifest:
        return self.manifest or Manifest.read(folder)

    def fetch(self, registry: Registry, weights: bool = True) -> Path:
        if self.origin == "hub":
            return hub_folder(self.name, self.revision, weights, self.local_files_only)
        return registry.folder(registry.get(self.name)) if self.origin == "registry" else Path(self.name)


def pin_model(settings: ModelSettings, registry: Registry) -> ModelPin:
    """In this order: a T5 size, a folder, `NAME@N`, a registered `NAME`, a hub id."""
    name, path = settings.name, Path(settings.name).expanduser()
    if name in list(T5Model):
        name = T5Model(name).hub_id
    elif path.is_dir() and ((path / "config.json").is_file() or not _is_registered(name, registry)):
        return _pin_folder(path.resolve())
    elif _is_registered(name, registry):
        return ModelPin.of(registry.get(name))
    elif not HUB_ID.fullmatch(name) or path.is_file():
        raise InputError(f"There is no model folder at {path.absolute()}.\nGive the folder that holds config.json.")
    revision = pin_revision(name, settings.revision, settings.local_files_only)
    pin = ModelPin(origin="hub", name=name, revision=revision, local_files_only=settings.local_files_only)
    if not (pin.fetch(registry, weights=False) / "config.json").is_file():
        raise InputError(f"{name} is not a transformers model: it has no config.json.")
    return pin


def _is_registered(name: str, registry: Registry) -> bool:
    match = re.fullmatch(rf"{NAME_PATTERN}(@\w+)?", name)
    return bool(match and (match[1] or registry.entry(name)))


def _pin_folder(folder: Path) -> ModelPin:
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
    for weights in folder.glob("model*.safetensors"):
        try:
            safe_open(weights, "numpy")
        except SafetensorError as error:
            raise InputError(f"{weights} is damaged ({error}).\nCopy or download it again.") from error
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    return ModelPin(origin="folder", name=str(folder), revision=hash_files(files, folder))

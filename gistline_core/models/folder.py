"""The model folders that gistline writes: packaging one, reading its manifest, and checking its files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator
from safetensors import SafetensorError, safe_open

from gistline_core import migrations
from gistline_core.errors import InputError
from gistline_core.files import files_under, hash_files, hash_values, link_folder
from gistline_core.inference.hub import has_weights
from gistline_core.inference.manifest import (
    GENERATION_FILE,
    MANIFEST_FILE,
    Decoding,
    Guard,
    Manifest,
    generation_config,
)
from gistline_core.models.trained_rows import KEYS_FILE, SIGNATURES_FILE


@dataclass(frozen=True)
class ModelFolder:
    """A Hugging Face folder with a `gistline.json`."""

    path: Path


def package(weights: Path, decoding: Decoding, folder: Path, guard: Guard | None = None) -> ModelFolder:
    """Makes a model folder at `folder` from the one at `weights`, these decoding settings and a guard, and returns it.

    The settings go into the manifest, and into `generation_config.json`, where transformers' `generate` finds them.
    """
    link_folder(weights, folder, without=(MANIFEST_FILE, GENERATION_FILE))
    read_manifest(weights).with_decoding(**decoding.model_dump()).with_guard(guard).write(folder)
    if (weights / GENERATION_FILE).is_file():
        config = generation_config(json.loads((weights / GENERATION_FILE).read_bytes()), decoding)
        (folder / GENERATION_FILE).write_text(json.dumps(config, indent=2) + "\n")
    return ModelFolder(folder)


def upgraded_manifest(stored: Any) -> Any:
    """A stored manifest's dict in the current format, for pydantic to parse. Any other value is returned as it is."""
    if isinstance(stored, dict):
        return migrations.MANIFEST.upgrade(stored, "A model's manifest")
    return stored


StoredManifest = Annotated[Manifest, BeforeValidator(upgraded_manifest)]
"""The type of a manifest inside another stored document."""


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a model folder that gistline wrote, in any release."""
    try:
        stored = json.loads((folder / MANIFEST_FILE).read_bytes())
        return Manifest.model_validate(migrations.MANIFEST.upgrade(stored, folder))
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder / MANIFEST_FILE} is damaged, or a newer gistline wrote it.\nRestore it, or upgrade gistline."
        ) from error


def stored_manifest(folder: Path) -> Manifest | None:
    """The manifest in a model folder, or None for a model that gistline did not train."""
    if (folder / MANIFEST_FILE).is_file():
        return read_manifest(folder)
    if (folder / KEYS_FILE).is_file():
        raise InputError(
            f"{folder} was trained by gistline, but its {MANIFEST_FILE} is gone. That file says how to run it.\n"
            f"Restore the file, or delete {KEYS_FILE} to use the folder like any other Hugging Face model."
        )
    return None


def fingerprint(folder: Path) -> str:
    """A hash of a model folder's files, byte for byte. It names the folder in caches, and shows damage."""
    return hash_files(_identifying_files(folder), folder)


def checksums(folder: Path) -> dict[str, str]:
    """A short hash of each of a model folder's identifying files, by file name."""
    return {path.name: hash_files([path], folder)[:16] for path in _identifying_files(folder)}


def weights_hash(file_checksums: dict[str, str]) -> str:
    """One hash for the weights alone, from the checksums of a model's files."""
    return hash_values({name: value for name, value in file_checksums.items() if name.endswith(".safetensors")})


def evident_damage(folder: Path) -> str | None:
    """A phrase for the damage to a model folder that shows without reading all the weights, or None if none does."""
    if not folder.is_dir():
        return "its files are gone"
    for name in (MANIFEST_FILE, "config.json"):
        if not (folder / name).is_file():
            return f"{name} is gone"
    if not has_weights(folder):
        return "model.safetensors is gone"
    return unreadable_weights(folder)


def unreadable_weights(folder: Path) -> str | None:
    """A phrase that names the first safetensors file that cannot be opened, or None if all can."""
    for weights in folder.glob("model*.safetensors"):
        try:
            safe_open(weights, "numpy")
        except SafetensorError:
            return f"{weights.name} is cut short or overwritten"
    return None


def changed_file(folder: Path, stored: dict[str, str]) -> str | None:
    """A phrase that names the first file that is gone or differs from its `stored` checksum, or None if all match."""
    current = checksums(folder)
    for name, checksum in stored.items():
        if name not in current:
            return f"{name} is gone"
        if current[name] != checksum:
            return f"{name} has changed"
    return None


def _identifying_files(folder: Path) -> list[Path]:
    """The files that identify a model: all in its folder but the signatures file and `.DS_Store`.

    The signatures follow from the training rows, whose keys are included, and the same model may have been stored
    without them.
    """
    return [path for path in files_under(folder) if path.name not in (SIGNATURES_FILE, ".DS_Store")]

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
from gistline_core.inference.manifest import GENERATION_FILE, MANIFEST_FILE, Decoding, Manifest, generation_config
from gistline_core.models.hub import has_weights
from gistline_core.models.trained_rows import KEYS_FILE, SIGNATURES_FILE


@dataclass(frozen=True)
class ModelFolder:
    """A Hugging Face folder with a `gistline.json`."""

    path: Path


def package(weights: Path, decoding: Decoding, folder: Path) -> ModelFolder:
    """The weights plus their decoding settings, written also where plain `generate` looks for them."""
    link_folder(weights, folder, without=(MANIFEST_FILE, GENERATION_FILE))
    read_manifest(weights).with_decoding(**decoding.model_dump()).write(folder)
    if (weights / GENERATION_FILE).is_file():
        config = generation_config(json.loads((weights / GENERATION_FILE).read_bytes()), decoding)
        (folder / GENERATION_FILE).write_text(json.dumps(config, indent=2) + "\n")
    return ModelFolder(folder)


def upgraded_manifest(stored: Any) -> Any:
    """A stored manifest's document in today's form, for pydantic to parse. A parsed manifest stays as it is."""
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
            f"{folder / MANIFEST_FILE} is damaged, or is of a newer gistline. Restore it, or upgrade."
        ) from error


def stored_manifest(folder: Path) -> Manifest | None:
    """None for a model that gistline did not train."""
    if (folder / MANIFEST_FILE).is_file():
        return read_manifest(folder)
    if (folder / KEYS_FILE).is_file():
        raise InputError(
            f"{folder} was trained by gistline, and its {MANIFEST_FILE} is gone, which says how to run it.\n"
            f"Restore that file; or delete {KEYS_FILE}, to use the folder as any other Hugging Face model."
        )
    return None


def fingerprint(folder: Path) -> str:
    """A hash of a model folder's files, byte for byte. It names the folder in caches, and shows damage."""
    return hash_files(_identifying_files(folder), folder)


def checksums(folder: Path) -> dict[str, str]:
    return {path.name: hash_files([path], folder)[:16] for path in _identifying_files(folder)}


def weights_hash(file_checksums: dict[str, str]) -> str:
    """One hash for the weights alone, from the checksums of a model's files."""
    return hash_values({name: value for name, value in file_checksums.items() if name.endswith(".safetensors")})


def evident_damage(folder: Path) -> str | None:
    """What shows without reading the weights."""
    if not folder.is_dir():
        return "its files are gone"
    present = {name: (folder / name).is_file() for name in (MANIFEST_FILE, "config.json")}
    if missing := [name for name, found in (present | {"model.safetensors": has_weights(folder)}).items() if not found]:
        return f"{missing[0]} is gone"
    return unreadable_weights(folder)


def unreadable_weights(folder: Path) -> str | None:
    for weights in folder.glob("model*.safetensors"):
        try:
            safe_open(weights, "numpy")
        except SafetensorError:
            return f"{weights.name} is cut short or overwritten"
    return None


def changed_file(folder: Path, stored: dict[str, str]) -> str | None:
    found = checksums(folder)
    changed = (name for name in stored if found.get(name) != stored[name])
    return next((f"{name} {'has changed' if name in found else 'is gone'}" for name in changed), None)


def _identifying_files(folder: Path) -> list[Path]:
    """The signatures follow from the rows, whose keys count. The same model may have been stored without them."""
    return [path for path in files_under(folder) if path.name not in (SIGNATURES_FILE, ".DS_Store")]

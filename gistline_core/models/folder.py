import json
from dataclasses import dataclass
from pathlib import Path

from gistline_core.errors import InputError
from gistline_core.files import link_folder
from gistline_core.inference.manifest import GENERATION_FILE, MANIFEST_FILE, Decoding, Manifest, generation_config
from gistline_core.models.trained_rows import KEYS_FILE


@dataclass(frozen=True)
class ModelFolder:
    """A Hugging Face folder with a `gistline.json`."""

    path: Path


def package(weights: Path, decoding: Decoding, folder: Path) -> ModelFolder:
    """The weights plus their decoding settings, written also where plain `generate` looks for them."""
    link_folder(weights, folder, without=(MANIFEST_FILE, GENERATION_FILE))
    Manifest.read(weights).with_decoding(**decoding.model_dump()).write(folder)
    if (weights / GENERATION_FILE).is_file():
        config = generation_config(json.loads((weights / GENERATION_FILE).read_bytes()), decoding)
        (folder / GENERATION_FILE).write_text(json.dumps(config, indent=2) + "\n")
    return ModelFolder(folder)


def stored_manifest(folder: Path) -> Manifest | None:
    """None for a model that gistline did not train."""
    if (folder / MANIFEST_FILE).is_file():
        return Manifest.read(folder)
    if (folder / KEYS_FILE).is_file():
        raise InputError(
            f"{folder} was trained by gistline, and its {MANIFEST_FILE} is gone, which says how to run it.\n"
            f"Restore that file; or delete {KEYS_FILE}, to use the folder as any other Hugging Face model."
        )
    return None

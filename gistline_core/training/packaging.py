import json
from dataclasses import dataclass
from pathlib import Path

from gistline_core.files import link_folder
from gistline_core.inference.manifest import MANIFEST_FILE, Decoding, Manifest, generation_config

_GENERATION_FILE = "generation_config.json"


@dataclass(frozen=True)
class ModelFolder:
    """A Hugging Face folder with a `gistline.json`."""

    path: Path


def package(weights: Path, decoding: Decoding, folder: Path) -> ModelFolder:
    """The weights plus their decoding settings, written also where plain `generate` looks for them."""
    link_folder(weights, folder, without=(MANIFEST_FILE, _GENERATION_FILE))
    Manifest.read(weights).with_decoding(**decoding.model_dump()).write(folder)
    if (weights / _GENERATION_FILE).is_file():
        config = generation_config(json.loads((weights / _GENERATION_FILE).read_bytes()), decoding)
        (folder / _GENERATION_FILE).write_text(json.dumps(config, indent=2) + "\n")
    return ModelFolder(folder)

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gistline_core.data.rows import Rows
from gistline_core.files import link_folder
from gistline_core.inference.manifest import GENERATION_FILE, MANIFEST_FILE, Decoding, Manifest, generation_config

_TRAINED_ROWS_FILE = "trained_rows.npy"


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
    return Manifest.read(folder) if (folder / MANIFEST_FILE).is_file() else None


def trained_rows(folder: Path) -> NDArray[np.uint64]:
    """The keys of the rows that a model was trained on, so that it is never tested on them."""
    path = folder / _TRAINED_ROWS_FILE
    return np.load(path, allow_pickle=False) if path.is_file() else np.array([], np.uint64)


def remember_rows(rows: Rows, parent_folder: Path, folder: Path) -> None:
    np.save(folder / _TRAINED_ROWS_FILE, np.union1d(rows.keys(), trained_rows(parent_folder)))

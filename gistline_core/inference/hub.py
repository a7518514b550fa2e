"""Finds a hub model in Hugging Face's cache, or downloads it. A registered model needs this for its judge."""

import re
from pathlib import Path

from . import log
from .errors import InputError

SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.spm", "*.txt", "*.codes", "*.tokenizer"]
_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference


def whole_model(hub_id: str, revision: str | None) -> Path:
    """The local folder of a hub model with its weights. The hub is asked only if they are not there yet."""
    folder = cached_folder(hub_id, revision)
    if folder and has_weights(folder):
        return folder

    log.info(f"Downloading {hub_id}")
    for pattern in _WEIGHT_PATTERNS:
        folder = download(hub_id, revision, [*SMALL_FILES, pattern])
        if has_weights(folder):
            return folder
    raise InputError(f"{hub_id} has no PyTorch weights (model.safetensors or pytorch_model.bin).")


def has_weights(folder: Path) -> bool:
    """Whether the folder holds a model's weights, with all their shards.

    A large model comes in shards, named like model-00001-of-00003.safetensors.
    """
    for pattern in _WEIGHT_PATTERNS:
        if files := list(folder.glob(pattern)):
            shards = re.search(r"-of-(\d+)\.", files[0].name)
            return not shards or len(files) >= int(shards[1])
    return False


def cached_folder(hub_id: str, revision: str | None) -> Path | None:
    """The folder of this revision in Hugging Face's cache, or None if its `config.json` has not been downloaded."""
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(hub_id, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def download(hub_id: str, revision: str | None, patterns: list[str]) -> Path:
    """Downloads the model's top-level files that match the patterns, and returns their folder in the cache."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(hub_id, revision=revision, allow_patterns=patterns, ignore_patterns="*/*"))
    except Exception as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"Downloading {hub_id} failed: {cause}\n"
            "Check the connection and the free disk space, then run the command again."
        ) from error

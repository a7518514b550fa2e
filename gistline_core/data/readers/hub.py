"""Datasets on the Hugging Face Hub. `datasets` only says which files they are: its readers retype text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gistline_core.config import DataSettings
from gistline_core.errors import InputError


def hub_files(dataset: str, settings: DataSettings) -> tuple[dict[str, list[str]], dict[str, Any]]:
    """The file addresses of each of the dataset's splits, at one revision, and the settings that its card states."""
    with _asking_hub(f"hf:{dataset}"):
        if not dataset.strip():
            raise ValueError("the id is missing, as in hf:owner/name")
        import datasets

        builder = datasets.load_dataset_builder(dataset, settings.hub_config, revision=settings.hub_revision)
        if not builder.config.data_files:
            raise FileNotFoundError("its files cannot be listed")
        card = vars(builder.config)
        separator = card.get("delimiter") or card.get("sep")
        card_settings = {
            "field": card.get("field"),
            "columns": None if card.get("header") == 0 else card.get("column_names") or card.get("names"),
            "separator": None if separator == "," else separator,
        }
        files = {str(split): list(map(_unchained, urls)) for split, urls in builder.config.data_files.items()}
        return files, {key: value for key, value in card_settings.items() if value}


def _unchained(url: str) -> str:
    """The address with `zip://inner::outer` spelt as `outer/inner`."""
    return re.sub("^zip://(.*)::(.*)", r"\2/\1", url)


def download(url: str) -> Path:
    """The path of a Hub file in the Hub's cache. It is downloaded once, so that the next run fetches nothing."""
    with _asking_hub(url):
        from huggingface_hub import HfFileSystem, hf_hub_download

        file: Any = HfFileSystem().resolve_path(url)
        return Path(hf_hub_download(file.repo_id, file.path_in_repo, repo_type=file.repo_type, revision=file.revision))


@contextmanager
def _asking_hub(name: str) -> Iterator[None]:
    """Turns any failure to reach or read the Hub into an `InputError`."""
    try:
        yield
    except Exception as error:  # The two libraries raise a dozen unrelated kinds.
        cause = " ".join(str(error).partition("Example of usage")[0].split())[:500]
        raise InputError(
            f"Cannot load {name}: {cause}\nCheck the id, data.hub_config, data.hub_revision and the network. "
            "A private or gated dataset needs `hf auth login`. gistline never runs a dataset's script."
        ) from error

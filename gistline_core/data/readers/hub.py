"""Datasets on the Hugging Face Hub. `datasets` only says which files they are: its readers retype text."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gistline_core.config import DataSettings
from gistline_core.errors import InputError


def hub_files(dataset: str, settings: DataSettings) -> dict[str, list[str]]:
    """The files of each of the dataset's own splits, pinned to one revision."""
    with _asking_hub(f"hf:{dataset}"):
        if not dataset.strip():
            raise ValueError("the id is missing, as in hf:owner/name")
        import datasets

        builder = datasets.load_dataset_builder(dataset, settings.hub_config, revision=settings.hub_revision)
        if not builder.config.data_files:
            raise FileNotFoundError("its files cannot be listed")
        return {str(split): list(files) for split, files in builder.config.data_files.items()}


def download(url: str) -> Path:
    """Into the Hub's cache, so that the next run fetches nothing."""
    with _asking_hub(url):
        from huggingface_hub import HfFileSystem, hf_hub_download

        file: Any = HfFileSystem().resolve_path(url)
        return Path(hf_hub_download(file.repo_id, file.path_in_repo, repo_type=file.repo_type, revision=file.revision))


@contextmanager
def _asking_hub(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The two libraries raise a dozen unrelated kinds.
        cause = " ".join(str(error).partition("Example of usage")[0].split())[:500]
        raise InputError(
            f"Cannot load {name}: {cause}\nCheck the id, data.hub_config, data.hub_revision and the network. "
            "A private or gated dataset needs `hf auth login`. gistline never runs a dataset's script."
        ) from error

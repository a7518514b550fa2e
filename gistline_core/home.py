"""Where gistline keeps its own state: one folder inside the user's ZenML store."""

import os
from pathlib import Path

import click
from filelock import FileLock

from gistline_core.relocation import adopt_if_moved


def zenml_folder() -> Path:
    """ZenML's own rule, repeated because importing ZenML takes seconds."""
    return Path(os.environ.get("ZENML_CONFIG_PATH") or click.get_app_dir("zenml")).resolve()


def home(*parts: str) -> Path:
    folder = zenml_folder().joinpath("gistline", *parts)
    folder.mkdir(parents=True, exist_ok=True)
    adopt_if_moved(zenml_folder())
    return folder


def host_lock(name: str) -> FileLock:
    """A lock shared by the processes of this host. It ends with its holder, even one that is killed."""
    return FileLock(home("locks") / f"{name}.lock")

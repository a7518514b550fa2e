"""Where gistline keeps its own state: one folder inside the user's ZenML store."""

import os
from pathlib import Path

import click
from filelock import FileLock

from gistline_core.relocation import adopt_if_moved


def zenml_folder() -> Path:
    """The folder of the user's ZenML store. This repeats ZenML's own rule, because importing ZenML takes seconds."""
    return Path(os.environ.get("ZENML_CONFIG_PATH") or click.get_app_dir("zenml")).resolve()


def home(*parts: str) -> Path:
    """gistline's folder in the ZenML store, or the subfolder that `parts` name. It is created if it is missing.

    If the store was moved or copied, the paths that it records are also updated.
    """
    folder = zenml_folder().joinpath("gistline", *parts)
    folder.mkdir(parents=True, exist_ok=True)
    adopt_if_moved(zenml_folder())
    return folder


def host_lock(name: str) -> FileLock:
    """A file lock that the processes of this host share. It is released when its holder ends, even by a kill."""
    return FileLock(home("locks") / f"{name}.lock")

"""The user's cache, for what a command that only reads the store has to write: downloaded versions, and locks."""

import functools
import os
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from gistline_core.files import keep_private


def cache_folder(name: str) -> Path:
    """A private folder beside the converted engines. Where that is read-only, one that lasts as long as the process."""
    from huggingface_hub import constants

    folder = Path(constants.HF_ASSETS_CACHE, "gistline", name)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        keep_private(folder)
    return folder if os.access(folder, os.W_OK) else Path(_temporary_folder(name).name)


def user_lock(name: str) -> FileLock:
    """A file lock that this user's processes share, whichever store they use."""
    return FileLock(cache_folder("locks") / f"{name}.lock")


@functools.cache
def _temporary_folder(name: str) -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix=f"gistline-{name}-")

"""Where gistline keeps its own state: one folder inside the user's ZenML store.

`home` is for a command that writes, and prepares the store for that. `stored` is for reading, and changes nothing.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

import click
from filelock import FileLock

from gistline_core.errors import InputError
from gistline_core.files import keep_private
from gistline_core.messages import log
from gistline_core.relocation import adopt_if_moved, usual_path

CONFIG_VARIABLE = "ZENML_CONFIG_PATH"
_store_being_read: ContextVar[Path | None] = ContextVar("store_being_read", default=None)


def zenml_folder() -> Path:
    """The folder of the user's ZenML store. If it is mounted twice, this is the path that the store records."""
    if root := _store_being_read.get():
        return root
    root = _configured_folder()
    if any(folder.is_dir() and not os.access(folder, os.X_OK) for folder in (root, root / "gistline")):
        raise InputError(
            f"The store in {root} is open only to its owner.\n"
            f"Set {CONFIG_VARIABLE} to a folder of your own, or have the owner share it with your group."
        )
    return usual_path(root)


def stored(*parts: str) -> Path:
    """The path of gistline's folder in the ZenML store, or of what `parts` name in it. It may not exist."""
    return zenml_folder().joinpath("gistline", *parts)


def home(*parts: str) -> Path:
    """gistline's folder in the ZenML store, or the subfolder that `parts` name, ready to be written to.

    The folder is created if it is missing, and the store is closed to other users. If the store was moved or copied,
    the paths that it records are updated. Inside `only_reading`, none of that is done.
    """
    if not _store_being_read.get():
        _prepare(zenml_folder())
        stored(*parts).mkdir(parents=True, exist_ok=True)
    return stored(*parts)


@contextmanager
def only_reading() -> Iterator[None]:
    """Makes `home` change nothing during the block, and stay with this store even if ZenML is pointed elsewhere."""
    token = _store_being_read.set(zenml_folder())
    try:
        yield
    finally:
        _store_being_read.reset(token)


def host_lock(name: str) -> FileLock:
    """A file lock that the processes of this host share. It is released when its holder ends, even by a kill."""
    return FileLock(home("locks") / f"{name}.lock")


def _configured_folder() -> Path:
    """The folder that ZenML takes for its store. This repeats ZenML's rule, because importing ZenML takes seconds."""
    return Path(os.environ.get(CONFIG_VARIABLE) or click.get_app_dir("zenml")).resolve()


def _prepare(root: Path) -> None:
    """Creates the store's folder or closes it to others, and sees to it that the store and ZenML agree on its path."""
    if not os.access(next(folder for folder in (root, *root.parents) if folder.exists()), os.W_OK):
        raise InputError(
            f"This command writes to the store in {root}, which is read-only.\n"
            f"Make it writable, or set {CONFIG_VARIABLE} to a folder that is."
        )
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    (root / "gistline").mkdir(exist_ok=True)
    _close_to_others(root)

    adopt_if_moved(root)
    if root != _configured_folder():
        os.environ[CONFIG_VARIABLE] = str(root)


def _close_to_others(root: Path) -> None:
    """Closes the store's folder to other users. In a folder that is not the user's own, it closes the store's parts."""
    status = root.stat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & stat.S_ISVTX):  # such as /tmp
        for part in ("gistline", "local_stores"):
            (root / part).mkdir(exist_ok=True)
            keep_private(root / part)
    elif keep_private(root):
        log.info(f"The store in {root} holds texts and secrets, so it is now closed to other users.")

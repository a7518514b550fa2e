"""Keeps the hidden files of a prediction from other users. They lie beside its output, in a folder of the user's."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def set_mode(path: Path, mode: int) -> None:
    """Sets a file's permissions, unless its file system has none, as on a USB stick or a Windows share."""
    with suppress(PermissionError):
        path.chmod(stat.S_IMODE(mode))


@contextmanager
def private_until_written(partial: Path, output: Path) -> Iterator[None]:
    """Creates the `partial` of a new output for its owner alone. After the block it gets the mode of any new file."""
    if output.exists():  # `atomic_file` protects what replaces a file
        yield
        return
    partial.unlink(missing_ok=True)  # a killed job may have left it
    partial.touch()
    final_mode = partial.stat().st_mode
    set_mode(partial, 0o600)
    yield
    set_mode(partial, final_mode)

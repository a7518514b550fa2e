"""Local copies of remote artifacts, to be edited and stored again."""

from pathlib import Path
from typing import Any

from zenml.client import Client
from zenml.io import fileio
from zenml.utils.io_utils import copy_dir, is_remote

from steps.runtime.stored_artifacts import has_files


def local_copy(client: Client, artifact: Any, downloads: Path) -> Path | None:
    """A local artifact's own folder, or a remote one's copy below `downloads`. None if its files are gone."""
    if not is_remote(artifact.uri):
        return Path(artifact.uri) if Path(artifact.uri).is_dir() else None
    if not has_files(client, artifact):
        return None
    copy_dir(artifact.uri, str(downloads / str(artifact.id)))
    return downloads / str(artifact.id)


def publish(copy: Path, address: str) -> None:
    """Makes the remote file at `address` equal to its copy, or deletes it if the copy is gone."""
    if copy.exists():
        fileio.copy(str(copy), address, overwrite=True)
    else:
        fileio.remove(address)

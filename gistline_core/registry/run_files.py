"""Replaces a file of a version's MLflow run."""

from pathlib import Path
from tempfile import TemporaryDirectory

from gistline_core.files import atomic_file
from gistline_core.registry.client import Registry
from gistline_core.registry.version import Version


def replace_file(registry: Registry, version: Version, name: str, content: bytes) -> None:
    """Replaces a file of a version's MLflow run, so that a reader gets either the old one or the new one."""
    files = registry.files(version)
    if Path(files).is_absolute():
        with atomic_file(Path(files, name)) as partial:
            partial.write_bytes(content)
        return
    with TemporaryDirectory(prefix="gistline-") as folder:
        Path(folder, name).write_bytes(content)
        registry.repository(files).log_artifact(str(Path(folder, name)))

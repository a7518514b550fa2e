"""Updates the absolute paths that ZenML and MLflow record, so that a moved or copied store uses its own files."""

import base64
import json
import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from filelock import FileLock
from ruamel.yaml import YAML

from gistline_core.files import atomic_file
from gistline_core.messages import log

_MARKER = "gistline/location"
_MLFLOW = "gistline/mlflow.db"
_ZENML = "local_stores/default_zen_store/zenml.db"
_PATH_COLUMNS = {
    _MLFLOW: (
        "experiments.artifact_location",
        "runs.artifact_uri",
        "logged_models.artifact_location",
        "model_versions.storage_location",
    ),
    _ZENML: ("artifact_version.uri", "artifact_visualization.uri", "logs.uri"),
}


def adopt_if_moved(root: Path) -> None:
    """Rewrites the paths that the store at `root` records, if the store was moved or copied there.

    This must run before ZenML or MLflow opens the store. A marker file records the store's location. It is written
    last, so an interrupted rewrite is done again.
    """
    marker = root / _MARKER
    if marker.is_file() and marker.read_bytes() == bytes(root):
        return

    with FileLock(marker.with_suffix(".lock")):
        for old in _former_roots(root):
            _point_here(root, old)
            log.info(f"This store was at {old}. It now uses its own files, in {root}.")
            if any(root.glob("gistline/schedules/*")):
                log.warning("Its schedules do not run here yet. Start each with `schedules resume ID`.")
        with atomic_file(marker) as partial:
            partial.write_bytes(bytes(root))


def _former_roots(root: Path) -> set[Path]:
    """The other folders at which the store has been. Empty if it has never moved.

    A store may have no marker, so ZenML's database URL and MLflow's artifact locations are read too.
    """
    found = []
    if (root / _MARKER).is_file():
        found.append(os.fsdecode((root / _MARKER).read_bytes()))
    if (root / _ZENML).is_file():
        database_url = _store_settings(root).get("store", {}).get("url", "")
        found += re.findall(rf"^sqlite:///(.+)/{_ZENML}$", database_url)
    if (root / _MLFLOW).is_file():
        with closing(sqlite3.connect(root / _MLFLOW)) as database, suppress(sqlite3.OperationalError):
            for (place,) in database.execute("SELECT artifact_location FROM experiments"):
                found += map(unquote, re.findall("^file://(.+)/gistline/mlflow/", place or ""))
    return {Path(old) for old in found if Path(old).resolve() != root}


def _point_here(root: Path, old: Path) -> None:
    """Rewrites the paths below `old` to be below `root`, in both databases and in ZenML's `config.yaml`."""
    new_prefixes = {
        f"{old}/": f"{root}/",
        f"{old.as_uri()}/": f"{root.as_uri()}/",
        f"sqlite:///{old}/": f"sqlite:///{root}/",
    }
    # If the store is inside its former folder, a rewritten path still has the old prefix, and must not move again.
    already_moved = tuple(new_prefixes.values()) if root.is_relative_to(old) else ()

    def moved(value: Any) -> Any:
        """The value with its new prefix if it is a path or URL below `old`, and else unchanged."""
        if not isinstance(value, str) or value.startswith(already_moved):
            return value
        for old_prefix, new_prefix in new_prefixes.items():
            if value.startswith(old_prefix):
                return new_prefix + value.removeprefix(old_prefix)
        return value

    def moved_settings(encoded: bytes) -> bytes:
        """A stack component's settings, which ZenML stores as base64-encoded JSON, with their paths rewritten."""
        settings = json.loads(base64.b64decode(encoded))
        return base64.b64encode(json.dumps({key: moved(value) for key, value in settings.items()}).encode())

    for name in (_ZENML, _MLFLOW):
        if (root / name).is_file():
            with closing(sqlite3.connect(root / name, timeout=60)) as database, database:
                database.create_function("moved", 1, moved)
                database.create_function("moved_settings", 1, moved_settings)
                for table, column in (place.split(".") for place in _PATH_COLUMNS[name]):
                    database.execute(f"UPDATE {table} SET {column} = moved({column})")
                if name == _ZENML:
                    database.execute("UPDATE stack_component SET configuration = moved_settings(configuration)")

    settings = _store_settings(root)
    if "store" in settings:
        settings["store"] = {key: moved(value) for key, value in settings["store"].items()}
        with atomic_file(root / "config.yaml") as partial:
            partial.touch(mode=0o600)
            YAML(typ="safe").dump(settings, partial)


def _store_settings(root: Path) -> dict[str, Any]:
    """The settings in ZenML's `config.yaml` that are not null. Empty if there is no such file."""
    file = root / "config.yaml"
    settings = YAML(typ="safe").load(file) if file.is_file() else None
    return {key: value for key, value in (settings or {}).items() if value is not None}

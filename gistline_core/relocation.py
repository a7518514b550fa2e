"""ZenML and MLflow store absolute paths. In a store that was moved or copied, these are made to point into it."""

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
_MLFLOW, _ZENML = "gistline/mlflow.db", "local_stores/default_zen_store/zenml.db"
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
    """Before either library opens the store. The marker is written last, so an interrupted move is done again."""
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
    """The first release wrote no marker, so the stored paths are asked too."""
    found = [os.fsdecode((root / _MARKER).read_bytes())] if (root / _MARKER).is_file() else []
    if (root / _ZENML).is_file():
        found += re.findall(rf"^sqlite:///(.+)/{_ZENML}$", _store_settings(root).get("store", {}).get("url", ""))
    if (root / _MLFLOW).is_file():
        with closing(sqlite3.connect(root / _MLFLOW)) as database, suppress(sqlite3.OperationalError):
            for (place,) in database.execute("SELECT artifact_location FROM experiments"):
                found += map(unquote, re.findall("^file://(.+)/gistline/mlflow/", place or ""))
    return {Path(old) for old in found if Path(old).resolve() != root}


def _point_here(root: Path, old: Path) -> None:
    forms = {f"{old}/": f"{root}/", f"{old.as_uri()}/": f"{root.as_uri()}/", f"sqlite:///{old}/": f"sqlite:///{root}/"}
    done = tuple(forms.values()) if root.is_relative_to(old) else ()

    def moved(value: Any) -> Any:
        if not isinstance(value, str) or value.startswith(done):
            return value
        return next((new + value.removeprefix(form) for form, new in forms.items() if value.startswith(form)), value)

    def moved_settings(encoded: bytes) -> bytes:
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
    if "store" in (settings := _store_settings(root)):
        settings["store"] = {key: moved(value) for key, value in settings["store"].items()}
        with atomic_file(root / "config.yaml") as partial:
            partial.touch(mode=0o600)
            YAML(typ="safe").dump(settings, partial)


def _store_settings(root: Path) -> dict[str, Any]:
    file = root / "config.yaml"
    settings = YAML(typ="safe").load(file) if file.is_file() else None
    return {key: value for key, value in (settings or {}).items() if value is not None}

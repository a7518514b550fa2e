"""Makes a moved or copied store use its own files, although ZenML and MLflow record absolute paths.

A command that writes updates those paths first. One that only reads leaves them, and translates what it needs.
"""

import base64
import json
import os
import re
import secrets
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from filelock import FileLock, Timeout
from ruamel.yaml import YAML

from gistline_core.databases import copy_database, read_only
from gistline_core.errors import InputError
from gistline_core.files import atomic_file
from gistline_core.messages import log

_MARKER = "gistline/location"
_WRITERS = "gistline/writers"
_MLFLOW = "gistline/mlflow.db"
_MLFLOW_FILES = "/gistline/mlflow/"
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


def usual_path(root: Path) -> Path:
    """The path that the store records, if that is another mount of the very same folder. Otherwise `root`.

    So all commands use one path, and none has to rewrite the store. A read-only mount never stands in for a writable
    one, nor the other way round.
    """
    recorded = _recorded_root(root)
    with suppress(OSError):
        if recorded and recorded.samefile(root) and os.access(recorded, os.W_OK) == os.access(root, os.W_OK):
            return recorded.resolve()
    return root


def own_location(root: Path, uri: str) -> str:
    """The place in this store of the files that its embedded MLflow has at `uri`, which may name a former folder."""
    _, found, inside = uri.rpartition(_MLFLOW_FILES)
    if not found or not uri.startswith("file:"):
        return uri
    if _recorded_root(root) == root and not Path(f"{root}{_MLFLOW_FILES}{unquote(inside)}").exists():
        return uri  # the store has not moved, and these files were put outside it
    return f"{root.as_uri()}{_MLFLOW_FILES}{inside}"


def adopt_if_moved(root: Path) -> None:
    """Rewrites the paths that the store at `root` records, if the store was moved or copied there.

    This must run before ZenML or MLflow opens the store to write. A marker file records the store's location. It is
    written last, so an interrupted rewrite is done again. Raises InputError if the store is in use under another path.
    """
    if _recorded_root(root) != root:
        with _location_lock(root):
            _adopt(root)


@contextmanager
def kept_in_place(root: Path) -> Iterator[None]:
    """Keeps commands that see the store under another path, such as in a container, from adopting it in the block."""
    with _location_lock(root):
        _adopt(root)
        _is_in_use(root)  # clears away the locks of commands that have ended
        (root / _WRITERS).mkdir(exist_ok=True)
        writer = FileLock(root / _WRITERS / f"{secrets.token_hex(8)}.lock").acquire()
    with writer:
        yield


def copy_settings(root: Path, copy: Path) -> None:
    """Fills the folder `copy` with ZenML's settings, logins and database, for ZenML to open in place of the store.

    The paths that the copy records name the files in `root`, also if the store was moved there.
    """
    if (root / "credentials.yaml").is_file():
        shutil.copyfile(root / "credentials.yaml", copy / "credentials.yaml")

    settings = _store_settings(root)
    database = copy / "zenml.db"
    url = settings.get("store", {}).get("url", f"sqlite:///{root}/{_ZENML}")
    if url.startswith("sqlite:///"):
        original = root / _ZENML if url.endswith(_ZENML) else Path(url.removeprefix("sqlite:///"))
        if original.is_file():
            copy_database(original, database)
            for old in _former_roots(root):
                _rewrite_database(database, _ZENML, _mover(root, old))
        place = {"url": f"sqlite:///{database}", "database": str(database), "backup_directory": str(copy)}
        settings["store"] = settings.get("store", {"type": "sql", "secrets_store": {"type": "sql"}}) | place
    YAML(typ="safe").dump(settings, copy / "config.yaml")


def _recorded_root(root: Path) -> Path | None:
    """The folder at which the store was last written to. None if it has no marker."""
    marker = root / _MARKER
    return Path(os.fsdecode(marker.read_bytes())) if marker.is_file() else None


def _location_lock(root: Path) -> FileLock:
    return FileLock((root / _MARKER).with_suffix(".lock"))


def _adopt(root: Path) -> None:
    """Points the store's paths at `root`, unless they do already. The caller holds the location's lock."""
    if _recorded_root(root) == root:
        return
    if _is_in_use(root):
        raise InputError(
            f"The store in {root} is also mounted at {_recorded_root(root)}, and a run is using it there.\n"
            "Wait until that has ended, or mount the store at the same path here."
        )

    for old in _former_roots(root):
        _point_here(root, old)
        log.info(f"This store was at {old}. It now uses its own files, in {root}.")
        if any(root.glob("gistline/schedules/*")):
            log.warning("Its schedules do not run here yet. Start each with `schedules resume ID`.")
    with atomic_file(root / _MARKER) as partial:
        partial.write_bytes(bytes(root))


def _is_in_use(root: Path) -> bool:
    """Whether a process is inside `kept_in_place`. The lock files that no process holds are deleted."""
    in_use = False
    for file in (root / _WRITERS).glob("*.lock"):
        try:
            with FileLock(file).acquire(blocking=False):
                pass
        except Timeout:
            in_use = True
        else:
            file.unlink(missing_ok=True)
    return in_use


def _former_roots(root: Path) -> set[Path]:
    """The other folders at which the store has been. Empty if it has never moved.

    A store may have no marker, so ZenML's database URL and MLflow's artifact locations are read too.
    """
    found = [str(_recorded_root(root) or root)]
    if (root / _ZENML).is_file():
        database_url = _store_settings(root).get("store", {}).get("url", "")
        found += re.findall(rf"^sqlite:///(.+)/{_ZENML}$", database_url)
    if (root / _MLFLOW).is_file():
        with read_only(root / _MLFLOW) as database, suppress(sqlite3.OperationalError):
            for (place,) in database.execute("SELECT artifact_location FROM experiments"):
                found += map(unquote, re.findall("^file://(.+)/gistline/mlflow/", place or ""))
    return {Path(old) for old in found if Path(old).resolve() != root}


def _point_here(root: Path, old: Path) -> None:
    """Rewrites the paths below `old` to be below `root`, in both databases and in ZenML's `config.yaml`."""
    moved = _mover(root, old)
    for name in (_ZENML, _MLFLOW):
        if (root / name).is_file():
            _rewrite_database(root / name, name, moved)

    settings = _store_settings(root)
    if "store" in settings:
        settings["store"] = {key: moved(value) for key, value in settings["store"].items()}
        with atomic_file(root / "config.yaml") as partial:
            YAML(typ="safe").dump(settings, partial)


def _mover(root: Path, old: Path) -> Callable[[Any], Any]:
    """A function that gives a path or URL below `old` its prefix below `root`, and returns other values unchanged."""
    new_prefixes = {
        f"{old}/": f"{root}/",
        f"{old.as_uri()}/": f"{root.as_uri()}/",
        f"sqlite:///{old}/": f"sqlite:///{root}/",
    }
    # If the store is inside its former folder, a rewritten path still has the old prefix, and must not move again.
    already_moved = tuple(new_prefixes.values()) if root.is_relative_to(old) else ()

    def moved(value: Any) -> Any:
        if not isinstance(value, str) or value.startswith(already_moved):
            return value
        for old_prefix, new_prefix in new_prefixes.items():
            if value.startswith(old_prefix):
                return new_prefix + value.removeprefix(old_prefix)
        return value

    return moved


def _rewrite_database(file: Path, kind: str, moved: Callable[[Any], Any]) -> None:
    """Passes every path in a database through `moved`. `kind` is a key of `_PATH_COLUMNS`."""

    def moved_settings(encoded: bytes) -> bytes:
        """A stack component's settings, which ZenML stores as base64-encoded JSON, with their paths rewritten."""
        settings = json.loads(base64.b64decode(encoded))
        return base64.b64encode(json.dumps({key: moved(value) for key, value in settings.items()}).encode())

    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        database.create_function("moved", 1, moved)
        database.create_function("moved_settings", 1, moved_settings)
        for table, column in (place.split(".") for place in _PATH_COLUMNS[kind]):
            database.execute(f"UPDATE {table} SET {column} = moved({column})")
        if kind == _ZENML:
            database.execute("UPDATE stack_component SET configuration = moved_settings(configuration)")


def _store_settings(root: Path) -> dict[str, Any]:
    """The settings in ZenML's `config.yaml` that are not null. Empty if there is no such file."""
    file = root / "config.yaml"
    settings = YAML(typ="safe").load(file) if file.is_file() else None
    return {key: value for key, value in (settings or {}).items() if value is not None}

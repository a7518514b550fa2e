"""The embedded MLflow store, a SQLite file for users who have no MLflow server."""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any, Self

from gistline_core.databases import copy_database, read_only
from gistline_core.errors import InputError
from gistline_core.files import atomic_file
from gistline_core.home import stored
from gistline_core.messages import log
from gistline_core.registry.mlflow_internals import create_tables, upgrade_schema


def embedded_uri() -> str:
    """The `sqlite:` URI of the embedded store."""
    return f"sqlite:///{embedded_database()}"


def create_embedded_store() -> None:
    """Creates the embedded store if it is missing. Readers take no lock, so it appears only once it is whole."""
    if not embedded_database().exists():
        with atomic_file(embedded_database()) as partial:
            partial.unlink(missing_ok=True)  # a killed process may have left half the tables
            create_tables(f"sqlite:///{partial}")


def upgrade_embedded_store() -> None:
    """Backs up the embedded store, and migrates it to the schema of the installed MLflow.

    A newer MLflow refuses the store of an older one, and this store has no administrator to migrate it.
    """

    def back_up(revision: str) -> None:
        """Copies the database to a file named after its schema revision, unless that file exists."""
        backup = embedded_database().with_suffix(f".{revision}.backup")
        if not backup.exists():  # an earlier attempt's copy is the safer one
            copy_database(embedded_database(), backup)
        log.info(f"Upgrading the registry for this version of MLflow. The old one is kept as {backup}.")

    _upgrade(embedded_uri(), back_up)


def _upgrade(uri: str, back_up: Callable[[str], None]) -> None:
    """Migrates the embedded store or a copy of it. Raises InputError if its schema is newer than MLflow's."""
    from alembic.util import CommandError

    try:
        upgrade_schema(uri, back_up)
    except CommandError as error:
        raise InputError(
            f"A newer MLflow wrote {embedded_database()} ({error}).\nUpgrade MLflow to open it."
        ) from error


def embedded_database() -> Path:
    """The path of the embedded store's SQLite file."""
    return stored("mlflow.db")


class EmbeddedCopy:
    """A temporary copy of the embedded store, through which MLflow reads a schema that `SqliteReader` does not know.

    MLflow would have to migrate the store itself to open it.
    """

    def __init__(self, database: Path) -> None:
        self.database = database
        self._folder = TemporaryDirectory(prefix="gistline-")
        self._copied_change: int | None = None

    def uri(self) -> str:
        """The URI of the copy, which is made again if the store has changed."""
        copy = Path(self._folder.name, "mlflow.db")
        last_change = self.database.stat().st_mtime_ns
        if last_change != self._copied_change:
            copy_database(self.database, copy)
            _upgrade(f"sqlite:///{copy}", lambda revision: None)
            self._copied_change = last_change
        return f"sqlite:///{copy}"


KNOWN_SCHEMA = "f4a9b2c7d1e6"
"""The revision of MLflow's tables for which a test holds `SqliteReader` equal to MLflow."""

# One statement, so that a promotion is seen whole or not at all.
_VERSIONS_QUERY = """
    SELECT name, version, creation_time AS creation_timestamp, run_id, source,
        coalesce(storage_location, source) AS storage_location,
        (SELECT json_group_object(key, value) FROM model_version_tags t
            WHERE (t.name, t.version) = (v.name, v.version)) AS tags,
        (SELECT json_group_object(alias, version) FROM registered_model_aliases a WHERE a.name = v.name) AS aliases
    FROM model_versions v WHERE name = ? AND current_stage != 'Deleted_Internal'
"""
_ENTRY_QUERY = """
    SELECT name,
        (SELECT json_group_object(key, value) FROM registered_model_tags t WHERE t.name = m.name) AS tags,
        (SELECT json_group_object(alias, version) FROM registered_model_aliases a WHERE a.name = m.name) AS aliases
    FROM registered_models m WHERE name = ?
"""


class SqliteReader:
    """Reads the embedded registry's tables directly, since importing MLflow takes longer than a prediction."""

    def __init__(self, database: Path) -> None:
        self.database = database

    @classmethod
    def open(cls, database: Path) -> Self | None:
        """A reader of this database. None if it has another schema, so that MLflow must be asked."""
        reader = cls(database)
        try:
            schemas = [row["version_num"] for row in reader._rows("SELECT version_num FROM alembic_version")]
        except sqlite3.Error:
            return None
        return reader if schemas == [KNOWN_SCHEMA] or not database.exists() else None

    def names(self) -> list[str]:
        """All registered names in order, including those that stand for a lock."""
        return [row["name"] for row in self._rows("SELECT name FROM registered_models ORDER BY name")]

    def entry(self, name: str) -> SimpleNamespace | None:
        """The registered model of this name, with its `tags` and `aliases`. None if there is no such name."""
        return next(iter(self._entities(_ENTRY_QUERY, name)), None)

    def versions(self, name: str) -> list[SimpleNamespace]:
        """The versions of a name, in no particular order. Each also has the `aliases` of the whole name."""
        return self._entities(_VERSIONS_QUERY, name)

    def location(self, model_id: str) -> str | None:
        """The artifact URI of a logged model. None if that model is unknown or deleted."""
        query = "SELECT artifact_location FROM logged_models WHERE model_id = ? AND lifecycle_stage = 'active'"
        return next((row[0] for row in self._rows(query, model_id)), None)

    def run_location(self, run_id: str) -> str | None:
        """The artifact URI of a run. None if that run is unknown."""
        return next((row[0] for row in self._rows("SELECT artifact_uri FROM runs WHERE run_uuid = ?", run_id)), None)

    def has_experiment(self, name: str) -> bool:
        """Whether there is an experiment of this name, even a deleted one."""
        return bool(self._rows("SELECT 1 FROM experiments WHERE name = ?", name))

    def _entities(self, query: str, name: str) -> list[SimpleNamespace]:
        """The rows of a query as objects like MLflow's, with their `tags` and `aliases` parsed."""
        return [
            SimpleNamespace(**{**row, "tags": json.loads(row["tags"]), "aliases": json.loads(row["aliases"])})
            for row in self._rows(query, name)
        ]

    def _rows(self, query: str, *values: str) -> list[Any]:
        """All rows of a SQL query, read over a new read-only connection. A store that is not there yet has none."""
        if not self.database.exists():
            return []
        with read_only(self.database) as connection:
            connection.row_factory = sqlite3.Row
            return connection.execute(query, values).fetchall()

"""The embedded MLflow store, a SQLite file for users who have no MLflow server."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from gistline_core.errors import InputError
from gistline_core.home import home
from gistline_core.messages import log
from gistline_core.registry.mlflow_internals import upgrade_schema
from gistline_core.registry.version import Version


def embedded_uri() -> str:
    """The `sqlite:` URI of the embedded store."""
    return f"sqlite:///{embedded_database()}"


def upgrade_embedded_store() -> None:
    """Backs up the embedded store, and migrates it to the schema of the installed MLflow.

    A newer MLflow refuses the store of an older one, and this store has no administrator to migrate it.
    """
    from alembic.util import CommandError

    def back_up(revision: str) -> None:
        """Copies the database to a file named after its schema revision, unless that file exists."""
        backup = embedded_database().with_suffix(f".{revision}.backup")
        if not backup.exists():  # an earlier attempt's copy is the safer one
            with closing(sqlite3.connect(embedded_database())) as source, closing(sqlite3.connect(backup)) as copy:
                source.backup(copy)
        log.info(f"Upgrading the registry for this version of MLflow. The old one is kept as {backup}.")

    try:
        upgrade_schema(embedded_uri(), back_up)
    except CommandError as error:
        raise InputError(
            f"A newer MLflow wrote {embedded_database()} ({error}).\nUpgrade MLflow to open it."
        ) from error


def embedded_database() -> Path:
    """The path of the embedded store's SQLite file."""
    return home() / "mlflow.db"


KNOWN_SCHEMA = "f4a9b2c7d1e6"
"""The revision of MLflow's tables for which a test holds `SqliteReader` equal to MLflow."""

# One statement, so that a promotion is seen whole or not at all.
_VERSIONS_QUERY = """
    SELECT name, version, creation_time AS creation_timestamp, run_id, source,
        (SELECT json_group_object(key, value) FROM model_version_tags t
            WHERE (t.name, t.version) = (v.name, v.version)) AS tags,
        (SELECT json_group_object(alias, version) FROM registered_model_aliases a WHERE a.name = v.name) AS aliases
    FROM model_versions v WHERE name = ? AND current_stage != 'Deleted_Internal'
"""


class SqliteReader:
    """Reads the embedded registry's tables directly, since importing MLflow takes longer than a prediction."""

    def __init__(self, database: Path) -> None:
        self.database = database

    @classmethod
    def open(cls, database: Path) -> Self | None:
        """A reader of this database. None if it is missing or has another schema, so that MLflow must be asked."""
        reader = cls(database)
        try:
            schemas = [row["version_num"] for row in reader._rows("SELECT version_num FROM alembic_version")]
        except sqlite3.Error:
            return None
        return reader if schemas == [KNOWN_SCHEMA] else None

    def names(self) -> list[str]:
        """All registered names in order, including those that stand for a lock."""
        return [row["name"] for row in self._rows("SELECT name FROM registered_models ORDER BY name")]

    def versions(self, name: str) -> list[Version | None]:
        """The versions of a name, in no particular order, with None for each that another tool registered."""
        rows = [{**row, "tags": json.loads(row["tags"])} for row in self._rows(_VERSIONS_QUERY, name)]
        return [Version.from_mlflow(SimpleNamespace(**row), json.loads(row["aliases"])) for row in rows]

    def location(self, model_id: str) -> str | None:
        """The artifact URI of a logged model. None if that model is unknown or deleted."""
        query = "SELECT artifact_location FROM logged_models WHERE model_id = ? AND lifecycle_stage = 'active'"
        return next((row[0] for row in self._rows(query, model_id)), None)

    def _rows(self, query: str, *values: str) -> list[Any]:
        """All rows of a SQL query, read over a new read-only connection."""
        with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
            connection.row_factory = sqlite3.Row
            return connection.execute(query, values).fetchall()

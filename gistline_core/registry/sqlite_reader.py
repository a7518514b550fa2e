"""Reads the embedded registry's tables directly: importing MLflow takes longer than a prediction."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Self

from gistline_core.registry.version import Version

# One statement, so that a promotion is seen whole or not at all.
_VERSIONS = """
    SELECT name, version, creation_time AS creation_timestamp, run_id, source,
        (SELECT json_group_object(key, value) FROM model_version_tags t
            WHERE (t.name, t.version) = (v.name, v.version)) AS tags,
        (SELECT json_group_object(alias, version) FROM registered_model_aliases a WHERE a.name = v.name) AS aliases
    FROM model_versions v WHERE name = ? AND current_stage != 'Deleted_Internal'
"""


class SqliteReader:
    def __init__(self, database: Path) -> None:
        self.database = database

    @classmethod
    def open(cls, database: Path) -> Self | None:
        """None where MLflow must be asked: the store is not there yet, or has other tables."""
        try:
            (reader := cls(database)).versions("")
            reader.location("")
        except sqlite3.Error:
            return None
        return reader

    def names(self) -> list[str]:
        return [row["name"] for row in self._rows("SELECT name FROM registered_models ORDER BY name")]

    def versions(self, name: str) -> list[Version | None]:
        rows = [{**row, "tags": json.loads(row["tags"])} for row in self._rows(_VERSIONS, name)]
        return [Version.from_mlflow(SimpleNamespace(**row), json.loads(row["aliases"])) for row in rows]

    def location(self, model_id: str) -> str | None:
        query = "SELECT artifact_location FROM logged_models WHERE model_id = ? AND lifecycle_stage = 'active'"
        return next((row[0] for row in self._rows(query, model_id)), None)

    def _rows(self, query: str, *values: str) -> list[Any]:
        with closing(sqlite3.connect(f"{self.database.as_uri()}?mode=ro", uri=True, timeout=30)) as connection:
            connection.row_factory = sqlite3.Row
            return connection.execute(query, values).fetchall()

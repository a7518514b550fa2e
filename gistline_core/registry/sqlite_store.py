"""The SQLite MLflow store that gistline keeps for those who have no server."""

import sqlite3
from contextlib import closing
from pathlib import Path

from gistline_core.errors import InputError
from gistline_core.home import home
from gistline_core.messages import log
from gistline_core.registry.mlflow_internals import upgrade_schema


def embedded_uri() -> str:
    return f"sqlite:///{embedded_database()}"


def upgrade_embedded_store() -> None:
    """A newer MLflow refuses the store of an older one. Nobody administers this one, so we migrate it."""
    from alembic.util import CommandError

    def back_up(revision: str) -> None:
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
    return home() / "mlflow.db"

"""The SQLite MLflow store that gistline keeps for those who have no server."""

import sqlite3
from contextlib import closing
from pathlib import Path

from gistline_core.errors import InputError
from gistline_core.home import home
from gistline_core.progress import log


def embedded_uri() -> str:
    return f"sqlite:///{_database()}"


def upgrade_embedded_store() -> None:
    """A newer MLflow refuses the store of an older one. Nobody administers this one, so we migrate it."""
    from alembic.util import CommandError
    from mlflow.store.db import utils

    engine = utils.create_sqlalchemy_engine(embedded_uri())
    backup = _database().with_suffix(f".{utils._get_schema_version(engine)}.backup")
    if not backup.exists():  # an earlier attempt's copy is the safer one
        with closing(sqlite3.connect(_database())) as source, closing(sqlite3.connect(backup)) as copy:
            source.backup(copy)
    try:
        utils._upgrade_db(engine)
    except CommandError as error:
        raise InputError(f"A newer MLflow wrote {_database()} ({error}).\nUpgrade MLflow to open it.") from error
    finally:
        engine.dispose()
    log.info(f"The registry was upgraded for this version of MLflow. The old one is kept as {backup}.")


def _database() -> Path:
    return home() / "mlflow.db"

"""The private parts of MLflow that gistline relies on."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gistline_core.environment import environment_variable


def keep_artifacts_in(folder: Path) -> None:
    """Makes this folder the default artifact root of a SQLite store, unless a root is set already.

    Without one, MLflow leaves an `mlruns` folder in the working directory.
    """
    os.environ.setdefault("_MLFLOW_SERVER_ARTIFACT_ROOT", str(folder))


@contextmanager
def tracking_at(uri: str) -> Iterator[None]:
    """Sets MLflow's global tracking URI for the length of the block.

    Parts of MLflow ignore the client's URI, and would open a new store in the working directory.
    """
    from mlflow.tracking._tracking_service.utils import _use_tracking_uri

    with environment_variable("MLFLOW_TRACKING_URI", uri), _use_tracking_uri(uri):
        yield


def create_tables(uri: str) -> None:
    """Creates the tables of a new store, as MLflow does when it first opens one."""
    from mlflow.store.db import utils

    engine = utils.create_sqlalchemy_engine(uri)
    try:
        utils._initialize_tables(engine)
    finally:
        engine.dispose()


def upgrade_schema(uri: str, back_up: Callable[[str], None]) -> None:
    """Migrates a store's schema as `mlflow db upgrade` does, after calling `back_up` with the old revision."""
    from mlflow.store.db import utils

    engine = utils.create_sqlalchemy_engine(uri)
    try:
        back_up(utils._get_schema_version(engine))
        utils._upgrade_db(engine)
    finally:
        engine.dispose()

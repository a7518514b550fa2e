"""The private parts of MLflow that gistline relies on."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from gistline_core.environment import environment_variable


def keep_artifacts_in(folder: Path) -> None:
    """Or else a SQLite store leaves an `mlruns` in the working directory."""
    os.environ.setdefault("_MLFLOW_SERVER_ARTIFACT_ROOT", str(folder))


@contextmanager
def tracking_at(uri: str) -> Iterator[None]:
    """Parts of MLflow ignore the client's address, and would open a new store in the working directory."""
    from mlflow.tracking._tracking_service.utils import _use_tracking_uri

    with environment_variable("MLFLOW_TRACKING_URI", uri), _use_tracking_uri(uri):
        yield


def upgrade_schema(uri: str, back_up: Callable[[str], None]) -> None:
    """What `mlflow db upgrade` does. `back_up` is first given the old schema's revision."""
    from mlflow.store.db import utils

    engine = utils.create_sqlalchemy_engine(uri)
    try:
        back_up(utils._get_schema_version(engine))
        utils._upgrade_db(engine)
    finally:
        engine.dispose()

"""MLflow's pages as an ASGI application. `mlflow server` has no way to put middleware before them."""

import os
from pathlib import Path
from typing import cast

from starlette.types import ASGIApp


def mlflow_app(uri: str, artifact_root: Path) -> ASGIApp:
    """MLflow's server for the store at `uri`. It is set up through this process's environment, so make only one."""
    from mlflow import server

    os.environ[server.BACKEND_STORE_URI_ENV_VAR] = uri
    os.environ[server.REGISTRY_STORE_URI_ENV_VAR] = uri
    os.environ[server.ARTIFACT_ROOT_ENV_VAR] = artifact_root.as_uri()
    os.environ["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"

    from mlflow.server.fastapi_app import app

    return cast(ASGIApp, app)

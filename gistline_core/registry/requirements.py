"""Refuses a registry that cannot hold gistline's versions, before anything is trained for it."""

import re
from urllib.parse import urlparse

from gistline_core.errors import InputError
from gistline_core.registry.client import Registry

_DATABRICKS_HOST = re.compile(r"\.(databricks\.(com|us)|azuredatabricks\.net)$")
_NO_MODEL = "m-" + "0" * 32
_WAY_ON = "set MLFLOW_TRACKING_URI, or the stack's experiment tracker, to an MLflow 3 server"


def check_can_register(registry: Registry) -> None:
    """Raises InputError for Databricks, which is not contacted, and for a server older than MLflow 3."""
    if any(_is_databricks(uri) for uri in (registry.uri, registry.registry_uri or "")):
        raise InputError(
            "gistline cannot register models in Databricks or Unity Catalog. They have other rules for names and tags, "
            "which its versions and its lock rely on.\n"
            f"Unset MLFLOW_REGISTRY_URI and {_WAY_ON}. With none of them, the embedded registry is used."
        )
    if registry.uri.startswith(("http:", "https:")) and not _has_logged_models(registry):
        raise InputError(
            f"The MLflow server at {registry.address} has no logged models, which hold a version's files and came with "
            f"MLflow 3. It seems to run MLflow 2.\nUpgrade it, or {_WAY_ON}."
        )


def _is_databricks(uri: str) -> bool:
    return uri.startswith(("databricks", "uc:")) or bool(_DATABRICKS_HOST.search(urlparse(uri).hostname or ""))


def _has_logged_models(registry: Registry) -> bool:
    """Whether the server has the route for logged models. A proxy may hide its version, but not that."""
    from mlflow.exceptions import MlflowException

    try:
        registry.client.get_logged_model(_NO_MODEL)
    except MlflowException as error:
        return bool(error.error_code != "ENDPOINT_NOT_FOUND")
    return True

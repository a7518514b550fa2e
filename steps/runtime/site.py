"""What the stack offers a training: a bucket for its checkpoints, and a cluster for its other hosts."""

from pathlib import Path

import fsspec
from zenml import get_step_context
from zenml.client import Client

from gistline_core.config import TrainSettings
from gistline_core.data.readers.paths import explained, is_remote
from gistline_core.home import home
from gistline_core.training.mirror import Mirror
from gistline_core.training.site import Cluster, Site


def checkpoint_root(settings: TrainSettings) -> Path:
    """Where they are written, before any upload."""
    place = settings.checkpoint_dir
    return Path(place).expanduser().absolute() if place and not is_remote(place) else home("checkpoints")


def training_site(settings: TrainSettings) -> Site:
    return Site(_mirror(settings.checkpoint_dir), _cluster())


def _mirror(address: str | None) -> Mirror | None:
    store = Client().active_stack.artifact_store
    if not address and (files := getattr(store, "filesystem", None)):  # those on S3, GCS and Azure have one
        return Mirror(files, f"{store.path.rstrip('/')}/gistline-checkpoints")
    if not address or not is_remote(address):
        return None
    with explained(address):
        return Mirror(fsspec.url_to_fs(address)[0], address)


def _cluster() -> Cluster | None:
    stack, operator = Client().active_stack, get_step_context().step_run.config.step_operator
    host = stack.step_operators.get(str(operator), stack.step_operator) if operator else stack.orchestrator
    if host is None or host.flavor != "kubernetes":
        return None
    from steps.runtime.kubernetes_workers import KubernetesCluster

    return KubernetesCluster(dict(host.config)["kubernetes_namespace"])

"""Which of the credentials in the environment a scheduled run has no use for, and so stay out of its script."""

import json
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from gistline.launch.request import Request
from gistline.scheduling import cron_script
from gistline.scheduling.management import PREFIX
from gistline.scheduling.stored_request import request_in
from gistline_core.config import config_for
from gistline_core.config.evaluation import JUDGE_KEY_VARIABLE
from gistline_core.config.fallback import FALLBACK_KEY_VARIABLE
from gistline_core.config.teacher import TEACHER_KEY_VARIABLE
from gistline_core.registry.client import Registry
from gistline_core.serving import callers
from gistline_core.training.launchers import joining

_MLFLOW_LOGIN = {"MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD", "MLFLOW_TRACKING_TOKEN"}


@dataclass(frozen=True)
class Cloud:
    """A cloud provider: how the names of its variables begin, and the signs that a run uses it."""

    prefixes: tuple[str, ...]
    addresses: str
    """A pattern that is found in its addresses, and in the `NAME=VALUE` of a variable that turns to it."""
    flavors: tuple[str, ...]
    """Its ZenML flavors. Kubernetes is among every cloud's, since a kubeconfig may log in through any."""


_CLOUDS = (
    Cloud(
        ("AWS_", "FSSPEC_S3"),
        r"\bs3a?://|\barn:aws|MLFLOW_TRACKING_AWS_SIGV4=|SECRETS_STORE_TYPE=aws",
        ("s3", "aws", "sagemaker", "kubernetes"),
    ),
    Cloud(
        ("GOOGLE_", "FSSPEC_GS", "FSSPEC_GCS"),
        r"\b(gs|gcs)://|SECRETS_STORE_TYPE=gcp",
        ("gcp", "vertex", "kubernetes"),
    ),
    Cloud(
        ("AZURE_", "FSSPEC_AZ", "FSSPEC_ABFS", "FSSPEC_ADL"),
        r"\b(az|abfss?|adl|wasbs?|azureml)://|SECRETS_STORE_TYPE=azure",
        ("azure", "azureml", "kubernetes"),
    ),
)


def unneeded_variables(names: Collection[str], snapshot: Any, stack: Any) -> set[str]:
    """Those of the variables that hold credentials which the run of a schedule's ZenML snapshot does not use.

    What a user's own pipeline uses cannot be known, so it loses only the server's token and its fallback's key.
    """
    unneeded = {callers.TOKEN_VARIABLE, FALLBACK_KEY_VARIABLE}
    if snapshot.schedule.name.startswith(PREFIX):
        request = request_in(snapshot)
        registry = Registry.for_tracker(stack.experiment_tracker)
        parameters = config_for(None, request.settings).parameters
        if parameters.train.nodes == 1:
            unneeded.add(joining.TOKEN_VARIABLE)
        if not parameters.score.judge_is_endpoint:
            unneeded.add(JUDGE_KEY_VARIABLE)
        if not (parameters.teacher.is_endpoint and request.pipeline == "summarize"):
            unneeded.add(TEACHER_KEY_VARIABLE)
        if registry.is_sqlite and registry.registry_uri == registry.uri:
            unneeded |= _MLFLOW_LOGIN
        unneeded |= _unused_cloud_variables(names, request, stack, registry)
    return unneeded.intersection(names)


def trim_script(snapshot: Any, stack: Any) -> None:
    """Removes the unneeded credentials from the script of the schedule that is firing, if it holds any.

    The script of a request that names a function of the user's is left alone, since the function may rely on them.
    """
    if snapshot.schedule.name.startswith(PREFIX):
        parameters = config_for(None, request_in(snapshot).settings).parameters
        metrics = [*parameters.test_scores.metrics, parameters.train.metric_for_best_model or ""]
        if parameters.data.preprocess or any(":" in metric for metric in metrics):
            return

    held = cron_script.variables_in(snapshot.schedule.id)
    if unneeded := unneeded_variables(held, snapshot, stack):
        cron_script.remove_variables(snapshot.schedule.id, unneeded)


def _unused_cloud_variables(names: Collection[str], request: Request, stack: Any, registry: Registry) -> set[str]:
    """Those of the variables that belong to a cloud which neither the request, nor the stack, nor MLflow uses."""
    names = [name for name in names if not name.endswith("_CA_BUNDLE")]  # certificates are no secret
    clouds = [cloud for cloud in _CLOUDS if any(name.startswith(cloud.prefixes) for name in names)]
    if not clouds:  # MLflow need not be asked
        return set()

    places = [json.dumps(request.settings, default=str), stack.artifact_store.path, registry.uri]
    places += [f"{name}={value}" for name, value in os.environ.items() if name.startswith(("MLFLOW_", "ZENML_"))]
    # Unless an MLflow server passes artifacts through, its clients go to the experiment's bucket themselves.
    places += [experiment.artifact_location for experiment in registry.client.search_experiments()]
    flavors = {component.flavor for component in stack.all_components}

    unused: set[str] = set()
    for cloud in clouds:
        if flavors.isdisjoint(cloud.flavors) and not re.search(cloud.addresses, "\n".join(places)):
            unused.update(name for name in names if name.startswith(cloud.prefixes))
    return unused

"""Refuses a stack that cannot work, such as one whose steps need elsewhere what only this machine has."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gistline.launch.step_placement import host_of, mount_points
from gistline_core.config import SPLITS, Parameters, RunConfig, Steps
from gistline_core.data.readers import is_local, shown
from gistline_core.errors import InputError
from gistline_core.models.pins import is_model_folder
from gistline_core.registry.client import Registry

if TYPE_CHECKING:
    from zenml.client import Client

_LOOPBACK = re.compile(r"://([^/]*@)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(?![\w.-])")
_NEED_NO_REGISTRY = {"load_data", "package_model", "evaluate_lead"}
_READ_THE_MODEL = {"resolve_models", "tokenize_data", "train_model", "evaluate_model", "predict_file"}


def check_stack(config: RunConfig, client: "Client") -> None:
    from zenml.exceptions import StackValidationError

    name = client.active_stack_model.name
    try:
        _check_reachable(config, client)
        client.active_stack.validate()
    except ImportError as error:
        raise InputError(
            f"The stack {name} needs a package that is not installed: {error}\n"
            "gistline's extras have those for Kubernetes and S3: pip install '.[kubernetes,s3]'"
        ) from error
    except StackValidationError as error:
        raise InputError(f"The stack {name} cannot be used: {error}") from error


def _check_reachable(config: RunConfig, client: "Client") -> None:
    stack, problems = client.active_stack, list[str]()
    for step in Steps.model_fields:
        host = host_of(step, config, stack)
        if host.config.is_local or getattr(host.config, "skip_local_validations", False):
            continue
        levels = (config.settings.model_dump(), getattr(config.steps, step).settings.model_dump())
        mounts = mount_points(host, *levels)
        problems += _services(step, client)
        for key, place, fix in _places(step, config.parameters):
            mounted = any(Path(place).is_relative_to(mount) for mount in mounts)
            if _LOOPBACK.search(place) or (is_local(place) and not mounted):
                problems.append(f"{key}: {shown(place)}. Use {fix}an absolute path on a volume that the pods mount.")
    if problems:
        heading = f"The stack {stack.name} runs steps on other machines, which cannot reach these:"
        raise InputError("\n  ".join([heading, *dict.fromkeys(problems)]))


def _services(step: str, client: "Client") -> Iterator[str]:
    stack, store = client.active_stack, client.zen_store
    if store.is_local_store() or _LOOPBACK.search(store.url):
        yield "ZenML's store, which is on this machine. Connect to a ZenML server: zenml login URL."
    if stack.artifact_store.config.is_local:
        yield f"The artifact store {stack.artifact_store.name}, a local folder. Use one on S3, GCS or Azure."
    registry = Registry.for_tracker(stack.experiment_tracker)
    if step not in _NEED_NO_REGISTRY and _is_on_this_machine(registry.uri):
        yield f"The model registry {registry.address}. Give the stack an experiment tracker with an MLflow server."


def _is_on_this_machine(uri: str) -> bool:
    return uri.startswith(("sqlite:", "file:", "/", ".")) or bool(_LOOPBACK.search(uri))


def _places(step: str, parameters: Parameters) -> Iterator[tuple[str, str, str]]:
    """The paths that a step opens, each with its key and what else could be used."""
    data, model = parameters.data, parameters.model.name
    if step in ("load_data", "predict_file"):
        if data.preprocess and ".py:" in data.preprocess:
            yield "data.preprocess", data.preprocess.rpartition(":")[0], "MODULE:FUNCTION of a module in the image, or "
        for key in ("path", "corrections", *SPLITS):
            for place in filter(None, data.files_of(key)):
                if not (key in SPLITS and data.path and is_local(place) and place[0] not in "/~"):  # inside the folder
                    yield f"data.{key}", place, "a bucket, hf:ID, or "
    if step in _READ_THE_MODEL and (is_model_folder(model) or Path(model).is_absolute()):
        yield "model.name", model, "a registered model, a hub id, or "
    if step in ("resolve_models", "evaluate_model", "evaluate_lead"):
        for file in (one.rpartition(":")[0] for one in parameters.test_scores.metrics if ".py:" in one):
            yield "score.metrics", file, "MODULE:FUNCTION of a module in the image, or "
        if (judge := parameters.score.judge) and is_model_folder(judge):
            yield "score.judge", judge, "a hub id, or "
    if step == "train_model" and ".py:" in (metric := parameters.gate.metric):  # it chooses the weights
        yield "gate.metric", metric.rpartition(":")[0], "MODULE:FUNCTION of a module in the image, or "
    if step == "predict_file" and parameters.output:
        yield "output", parameters.output, "a bucket, or "

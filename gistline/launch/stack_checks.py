"""Refuses a stack that cannot work, such as one whose remote steps need files or services of this machine."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gistline.launch.step_placement import component_for, mount_points
from gistline_core.config import SPLITS, DataSettings, Parameters, RunConfig, Steps
from gistline_core.data.readers import is_local, shown
from gistline_core.errors import InputError
from gistline_core.models.pins import is_model_folder
from gistline_core.registry.client import Registry

if TYPE_CHECKING:
    from zenml.client import Client

_LOOPBACK = re.compile(r"://([^/]*@)?(localhost|127(\.\d+){3}|0\.0\.0\.0|\[::1\])(?![\w.-])")
_STEPS_WITHOUT_REGISTRY = {"load_data", "package_model", "evaluate_lead"}
_STEPS_READING_THE_MODEL = {"resolve_models", "tokenize_data", "train_model", "evaluate_model", "predict_file"}
_USE_A_MODULE = "MODULE:FUNCTION of a module in the image, or "


def check_stack(config: RunConfig, client: "Client") -> None:
    """Raises InputError if the client's active stack cannot run this configuration."""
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
    """Raises InputError if steps on other machines need services or paths that only this machine can reach."""
    stack = client.active_stack
    problems: list[str] = []
    for step in Steps.model_fields:
        component = component_for(step, config, stack)
        if component.config.is_local or getattr(component.config, "skip_local_validations", False):
            continue

        levels = (config.settings.model_dump(), getattr(config.steps, step).settings.model_dump())
        mounts = mount_points(component, *levels)
        problems += _unreachable_services(step, client)
        for key, path, alternatives in _paths_opened_by(step, config.parameters):
            mounted = any(Path(path).is_relative_to(mount) for mount in mounts)
            if _LOOPBACK.search(path) or (is_local(path) and not mounted):
                advice = f"Use {alternatives}an absolute path on a volume that the pods mount."
                problems.append(f"{key}: {shown(path)}. {advice}")

    if problems:
        heading = f"The stack {stack.name} runs steps on other machines, which cannot reach these:"
        raise InputError("\n  ".join([heading, *dict.fromkeys(problems)]))


def _unreachable_services(step: str, client: "Client") -> Iterator[str]:
    """Yields a message for each service that a remote step needs and that exists only on this machine."""
    stack = client.active_stack
    store = client.zen_store
    if store.is_local_store() or _LOOPBACK.search(store.url):
        yield "ZenML's store, which is on this machine. Connect to a ZenML server: zenml login URL."
    if stack.artifact_store.config.is_local:
        yield f"The artifact store {stack.artifact_store.name}, a local folder. Use one on S3, GCS or Azure."
    registry = Registry.for_tracker(stack.experiment_tracker)
    if step not in _STEPS_WITHOUT_REGISTRY and _is_on_this_machine(registry.uri):
        yield f"The model registry {registry.address}. Give the stack an experiment tracker with an MLflow server."


def _is_on_this_machine(uri: str) -> bool:
    """Whether a URI names a local file, a SQLite database or a loopback address."""
    return uri.startswith(("sqlite:", "file:", "/", ".")) or bool(_LOOPBACK.search(uri))


def _paths_opened_by(step: str, parameters: Parameters) -> Iterator[tuple[str, str, str]]:
    """Yields (setting's key, path, alternatives) for each path in the settings that a step opens.

    The alternatives begin a list of what the user could give instead of a local path, such as "a bucket, or ".
    """
    if step in ("load_data", "predict_file"):
        yield from _data_paths(parameters.data)

    if step == "label_rows" and (teacher := parameters.teacher.name) and is_model_folder(teacher):
        yield "teacher.name", teacher, "an endpoint, a registered model, a hub id, or "

    model = parameters.model.name
    if step in _STEPS_READING_THE_MODEL and (is_model_folder(model) or Path(model).is_absolute()):
        yield "model.name", model, "a registered model, a hub id, or "

    if step in ("resolve_models", "evaluate_model", "evaluate_lead"):
        for metric in parameters.test_scores.metrics:
            if file := _python_file(metric):
                yield "score.metrics", file, _USE_A_MODULE
        judge = parameters.score.judge
        if judge and is_model_folder(judge):
            yield "score.judge", judge, "a hub id, or "
        if parameters.generate.rerank and is_model_folder(parameters.generate.judge_name):
            yield "generate.rerank_judge", parameters.generate.judge_name, "a hub id, or "

    # Training computes the gate's metric to choose the weights.
    if step == "train_model" and (file := _python_file(parameters.gate.metric)):
        yield "gate.metric", file, _USE_A_MODULE

    if step == "predict_file" and parameters.output:
        yield "output", parameters.output, "a bucket, or "


def _data_paths(data: DataSettings) -> Iterator[tuple[str, str, str]]:
    """Yields (setting's key, path, alternatives) for each path in the `data` settings."""
    if data.preprocess and (file := _python_file(data.preprocess)):
        yield "data.preprocess", file, _USE_A_MODULE

    for key in ("path", "corrections", *SPLITS):
        for path in filter(None, data.files_of(key)):
            inside_data_folder = key in SPLITS and data.path and is_local(path) and not path.startswith(("/", "~"))
            if not inside_data_folder:
                yield f"data.{key}", path, "a bucket, hf:ID, or "


def _python_file(reference: str) -> str | None:
    """The file in a `FILE.py:FUNCTION` reference, or None for any other kind of name."""
    return reference.rpartition(":")[0] if ".py:" in reference else None

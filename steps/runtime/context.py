"""The running step's surroundings: scratch space, its registry, and what the dashboard shows of it."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zenml import get_step_context, log_metadata
from zenml.client import Client

from gistline_core.addresses import without_secrets
from gistline_core.config import Parameters, Steps
from gistline_core.home import home
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.client import Registry
from steps.runtime.zenml_internals import at_step_end


def scratch() -> Path:
    """Makes and returns a new, empty folder, which is deleted when the step has ended and its outputs are stored.

    The folder is beside the store, so that hard links between them work.
    """
    folder = Path(tempfile.mkdtemp(prefix=f"{get_step_context().pipeline_run.id}-", dir=home("scratch")))
    at_step_end(lambda: shutil.rmtree(folder, ignore_errors=True))
    return folder


def once_outputs_are_stored(action: Callable[[], None]) -> None:
    """Arranges for `action` to run after the step's outputs are stored. It does not run if the step fails."""

    def unless_failed() -> None:
        if not sys.exception():
            action()

    at_step_end(unless_failed)


def open_registry() -> Registry:
    """The MLflow registry for the active stack's experiment tracker."""
    return Registry.for_tracker(Client().active_stack.experiment_tracker)


def input_hash(name: str) -> str:
    """The content hash of the running step's input artifact of this name."""
    return str(get_step_context().inputs[name][0].content_hash)


def input_uri(name: str) -> str:
    """The URI at which the running step's input artifact of this name is stored."""
    return str(get_step_context().inputs[name][0].uri)


def resolved_config(parameters: Parameters) -> dict[str, Any]:
    """The run's parameters and its steps' resources, nested as in a config file, without the secrets of addresses."""
    snapshot = get_step_context().pipeline_run.snapshot
    configurations = snapshot.step_configurations if snapshot else {}
    steps = {}
    for name, step in configurations.items():
        if name not in Steps.model_fields:
            continue
        resources = step.config.resource_settings.model_dump(exclude_defaults=True)
        if resources:
            steps[name] = {"settings": {"resources": resources}}
    return {"parameters": without_secrets(parameters.model_dump(mode="json")), "steps": steps}


def show_on_step(facts: Mapping[str, Any]) -> None:
    """Puts the facts on the running step's page in the dashboard, without those that are None."""
    log_metadata(_readable(facts))


def show_on_run(facts: Mapping[str, Any]) -> None:
    """Puts the facts on the run's page in the dashboard, without those that are None."""
    log_metadata(metadata=_readable(facts), run_id_name_or_prefix=get_step_context().pipeline_run.id)


def _readable(facts: Mapping[str, Any]) -> dict[str, Any]:
    """The facts with floats rounded to three decimals and None values left out, in nested mappings too."""
    readable: dict[str, Any] = {}
    for name, value in facts.items():
        if isinstance(value, Mapping):
            readable[name] = _readable(value)
        elif isinstance(value, float):
            readable[name] = round(value, 3)
        elif value is not None:
            readable[name] = value
    return readable


def show_verdict(verdict: Verdict) -> None:
    """Puts a verdict's outcome, its sentence and its paired test on the step's page in the dashboard."""
    comparison = verdict.comparison.model_dump() if verdict.comparison else None
    outcome = {"promoted": verdict.promoted, "reason": verdict.reason, "comparison": comparison}
    show_on_step(outcome | {"champion": verdict.champion, "model": verdict.model})

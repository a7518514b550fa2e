"""The running step's surroundings: scratch space, its registry, and what the dashboard shows of it."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zenml import get_step_context, log_metadata
from zenml.client import Client

from gistline_core.config import Parameters, Steps
from gistline_core.home import home
from gistline_core.promotion.verdict import Verdict
from gistline_core.registry.client import Registry
from steps.runtime.zenml_internals import at_step_end


def scratch() -> Path:
    """An empty folder that lasts until the step's outputs are stored. It is beside the store, so links work."""
    folder = Path(tempfile.mkdtemp(prefix=f"{get_step_context().pipeline_run.id}-", dir=home("scratch")))
    at_step_end(lambda: shutil.rmtree(folder, ignore_errors=True))
    return folder


def once_outputs_are_stored(action: Callable[[], None]) -> None:
    at_step_end(lambda: None if sys.exception() else action())


def open_registry() -> Registry:
    return Registry.for_tracker(Client().active_stack.experiment_tracker)


def input_hash(name: str) -> str:
    return str(get_step_context().inputs[name][0].content_hash)


def input_uri(name: str) -> str:
    return str(get_step_context().inputs[name][0].uri)


def resolved_config(parameters: Parameters) -> dict[str, Any]:
    """The run's whole configuration, as a config file would state it."""
    snapshot = get_step_context().pipeline_run.snapshot
    steps = {
        name: {"settings": {"resources": resources}}
        for name, step in (snapshot.step_configurations if snapshot else {}).items()
        if name in Steps.model_fields and (resources := step.config.resource_settings.model_dump(exclude_defaults=True))
    }
    return {"parameters": parameters.model_dump(mode="json"), "steps": steps}


def show_on_step(facts: Mapping[str, Any]) -> None:
    log_metadata(_readable(facts))


def show_on_run(facts: Mapping[str, Any]) -> None:
    log_metadata(metadata=_readable(facts), run_id_name_or_prefix=get_step_context().pipeline_run.id)


def _readable(facts: Mapping[str, Any]) -> dict[str, Any]:
    def shown(value: Any) -> Any:
        if isinstance(value, Mapping):
            return _readable(value)
        return round(value, 3) if isinstance(value, float) else value

    return {name: shown(value) for name, value in facts.items() if value is not None}


def show_verdict(verdict: Verdict) -> None:
    """Puts a verdict's outcome, its sentence and its paired test on the step's page in the dashboard."""
    comparison = verdict.comparison.model_dump() if verdict.comparison else None
    outcome = {"promoted": verdict.promoted, "reason": verdict.reason, "comparison": comparison}
    show_on_step(outcome | {"champion": verdict.champion, "model": verdict.model})

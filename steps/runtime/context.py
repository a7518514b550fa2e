"""The running step's surroundings: scratch space, its registry, and what the dashboard shows of it."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from zenml import get_step_context, log_metadata
from zenml.client import Client

from gistline_core.config.run import Parameters
from gistline_core.config.steps import Steps
from gistline_core.data.profile import Profile
from gistline_core.home import home
from gistline_core.progress import log
from gistline_core.registry.store import Registry


def scratch() -> Path:
    """An empty folder that lasts until the step's outputs are stored. It is beside the store, so links work."""
    folder = Path(tempfile.mkdtemp(prefix=f"{get_step_context().pipeline_run.id}-", dir=home("scratch")))
    get_step_context()._cleanup_registry.register_callback(shutil.rmtree, folder, ignore_errors=True)
    return folder


def once_outputs_are_stored(action: Callable[[], None]) -> None:
    """ZenML's success hook runs before the outputs are stored, which is too early to delete anything."""
    get_step_context()._cleanup_registry.register_callback(lambda: None if sys.exception() else action())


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


def show_profile(profile: Profile) -> None:
    facts = dict(profile.facts())
    show_on_step(facts | {"Warnings": profile.warnings or None})
    for label in ("Files", "Columns", "Rows", "Left out", "Leakage"):
        if not (text := facts.get(label, "none")).startswith("none"):
            log.info(f"{label}: {text}".replace("\n", "\n" + " " * (len(label) + 2)))
    for warning in profile.warnings:
        log.warning(warning)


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

"""Obeys `settings.resources`, which ZenML ignores on a local run."""

from zenml import get_step_context
from zenml.client import Client
from zenml.config.step_configurations import StepConfiguration
from zenml.orchestrators import LocalOrchestrator

from gistline_core.config import Resources
from gistline_core.inference.device import Device, resolve_device
from gistline_core.training.resources import check_resources


def runs_in_this_process(component: object) -> bool:
    """ZenML's `is_local` also holds for containers, and for a cluster on this machine."""
    return isinstance(component, LocalOrchestrator)


def check_every_step() -> None:
    """Refuses at the start what a later step would ask of this machine in vain."""
    snapshot = get_step_context().pipeline_run.snapshot
    if snapshot and runs_in_this_process(Client().active_stack.orchestrator):
        for name, step in snapshot.step_configurations.items():
            if not step.config.step_operator:
                check_resources(name, _resources(step.config))


def step_device() -> Device:
    context = get_step_context()
    resources = _resources(context.step_run.config)
    check_resources(context.step_name, resources)
    return resolve_device(resources.gpu_count, resources.cpu_count)


def _resources(config: StepConfiguration) -> Resources:
    return Resources(**config.resource_settings.model_dump(include=set(Resources.model_fields)))

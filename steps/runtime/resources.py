"""Obeys `settings.resources`, which ZenML ignores on a local run."""

import math

from zenml import get_step_context
from zenml.client import Client
from zenml.config.step_configurations import StepConfiguration
from zenml.orchestrators import LocalOrchestrator

from gistline_core.config.steps import Resources
from gistline_core.inference.predictor import Hardware
from gistline_core.training.machine import check_resources, gpu_count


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


def step_hardware() -> Hardware:
    """With nothing said, a GPU is used if there is one."""
    context = get_step_context()
    resources = _resources(context.step_run.config)
    check_resources(context.step_name, resources)
    on_gpu = resources.gpu_count != 0 and gpu_count() > 0
    return Hardware("cuda" if on_gpu else "cpu", math.ceil(resources.cpu_count) if resources.cpu_count else None)


def _resources(config: StepConfiguration) -> Resources:
    return Resources(**config.resource_settings.model_dump(include=set(Resources.model_fields)))

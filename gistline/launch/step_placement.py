"""Where each step runs, and the ZenML options that it needs there.

ZenML's Kubernetes components ignore `settings.resources`, so it is turned into their pod settings.
"""

import os
from typing import Any

from gistline_core.config import SAME_STEP_AS, Resources, RunConfig, Steps, configured_as
from gistline_core.errors import InputError

_MLFLOW_ADDRESSES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")


def host_of(step: str, config: RunConfig, stack: Any) -> Any:
    """The step's operator, or else the orchestrator."""
    if not (wanted := getattr(config.steps, step).step_operator):
        return stack.orchestrator
    if operator := stack.step_operator if wanted is True else stack.step_operators.get(wanted):
        return operator
    raise InputError(
        f"steps.{step}.step_operator: the stack {stack.name} has no step operator{f' {wanted}' * (wanted is not True)}."
        "\nAdd one with `zenml stack update --step_operator NAME`, or choose another stack with --stack."
    )


def zenml_options(config: RunConfig, stack: Any) -> dict[str, Any]:
    """The `steps`, `settings` and `environment` of the pipeline."""
    from steps.runtime.resources import runs_in_this_process

    given = config.model_dump(include={"steps", "settings"}, exclude_defaults=True)
    steps, settings = given.get("steps", {}), given.get("settings", {})
    hosts = {step: host_of(step, config, stack) for step in Steps.model_fields}
    for step, host in hosts.items():
        if is_kubernetes(host):
            request_resources(host, steps.setdefault(step, {}).setdefault("settings", {}), config.resources(step))
    trials = [f"trial_{number + 1}" for number in range(config.parameters.search.most_trials)]
    shards = [f"shard_{number + 1}" for number in range(config.parameters.shards)]
    steps |= {step: steps[same] for step in (*SAME_STEP_AS, *trials, *shards) if (same := configured_as(step)) in steps}

    if config.schedule and is_kubernetes(stack.orchestrator):  # a CronJob's firings overlap unless it says so
        policy = stack.orchestrator.config.concurrency_policy or "Forbid"
        settings_for(stack.orchestrator, settings).setdefault("concurrency_policy", policy)

    stays_here = all(map(runs_in_this_process, hosts.values()))
    environment = {name: os.environ[name] for name in _MLFLOW_ADDRESSES if os.environ.get(name) and not stays_here}
    for name, uri in environment.items():
        if "@" in uri:
            raise InputError(
                f"{name} holds a password, which would be stored with the run to reach its steps.\n"
                "Unset it, and give the stack an MLflow experiment tracker with the credentials."
            )
    return {"steps": steps, "settings": settings, "environment": environment}


GPU = "nvidia.com/gpu"


def is_kubernetes(component: Any) -> bool:
    return component is not None and component.flavor == "kubernetes"


def pod_resources(resources: Resources) -> dict[str, dict[str, str]]:
    """No CPU limit: the step starts as many threads as it asked for, and a limit would only throttle them."""
    limits = {}
    if resources.memory:
        limits["memory"] = resources.memory.replace("KB", "k").removesuffix("B")
    if resources.gpu_count:
        limits[GPU] = str(resources.gpu_count)
    requests = limits | ({"cpu": f"{resources.cpu_count:g}"} if resources.cpu_count else {})
    return {kind: amounts for kind, amounts in {"requests": requests, "limits": limits}.items() if amounts}


def settings_for(component: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """The component's part of `settings`, to be changed in place, under whichever key the user chose."""
    kind = component.type.value
    names = (kind, f"{kind}.{component.flavor}", f"{kind}:{component.name}")
    own: dict[str, Any] = settings.setdefault(next((key for key in names if key in settings), names[-1]), {})
    return own


def request_resources(component: Any, settings: dict[str, Any], resources: Resources) -> None:
    for kind, amounts in pod_resources(resources).items():
        pod = settings_for(component, settings).setdefault("pod_settings", {})
        pod.setdefault("resources", {}).setdefault(kind, {}).update(amounts)


def mount_points(component: Any, *levels: dict[str, Any]) -> list[str]:
    """Where the pods have volumes, by the component's own configuration or by any level of settings."""
    if not is_kubernetes(component):
        return []
    given = [component.config.model_dump(), *(settings_for(component, dict(settings)) for settings in levels)]
    mounts = [mount for one in given for mount in (one.get("pod_settings") or {}).get("volume_mounts", [])]
    return [path for mount in mounts if (path := mount.get("mountPath") or mount.get("mount_path"))]

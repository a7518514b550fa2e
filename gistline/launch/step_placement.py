"""Where each step runs, and the ZenML options that it needs there.

ZenML's Kubernetes components ignore `settings.resources`, so it is turned into their pod settings.
"""

import os
import re
from typing import Any

from gistline_core.config import SAME_STEP_AS, Resources, RunConfig, Steps, configured_as
from gistline_core.errors import InputError

GPU = "nvidia.com/gpu"
_SECRET_IN_QUERY = re.compile(r"\?.*(pass|pwd|secret|token)", re.IGNORECASE)  # a query such as sslmode=require is fine
_MLFLOW_ADDRESSES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")


def component_for(step: str, config: RunConfig, stack: Any) -> Any:
    """The stack component that runs a step: the step operator that the step asks for, or else the orchestrator."""
    wanted = getattr(config.steps, step).step_operator  # a name, or True for the stack's default operator
    if not wanted:
        return stack.orchestrator

    operator = stack.step_operator if wanted is True else stack.step_operators.get(wanted)
    if operator:
        return operator
    missing = "step operator" if wanted is True else f"step operator {wanted}"
    raise InputError(
        f"steps.{step}.step_operator: the stack {stack.name} has no {missing}.\n"
        "Add one with `zenml stack update --step_operator NAME`, or choose another stack with --stack."
    )


def zenml_options(config: RunConfig, stack: Any) -> dict[str, Any]:
    """The `steps`, `settings` and `environment` arguments for the pipeline's `with_options`."""
    from gistline_core.training.launchers.joining import given_token
    from steps.runtime.resources import runs_in_this_process

    given = config.model_dump(include={"steps", "settings"}, exclude_defaults=True)
    steps = given.get("steps", {})
    settings = given.get("settings", {})

    components = {step: component_for(step, config, stack) for step in Steps.model_fields}
    for step, component in components.items():
        if is_kubernetes(component):
            step_settings = steps.setdefault(step, {}).setdefault("settings", {})
            request_resources(component, step_settings, config.resources(step))
    steps |= _inherited_options(steps, config)

    # Elsewhere, or with a ZenML secret, the join token can be checked only once the training step runs.
    trains_here = runs_in_this_process(components["train_model"])
    if config.parameters.train.nodes > 1 and trains_here and not config.steps.train_model.secrets:
        given_token()

    if config.schedule and is_kubernetes(stack.orchestrator):  # by default, a CronJob's firings may overlap
        policy = stack.orchestrator.config.concurrency_policy or "Forbid"
        settings_for(stack.orchestrator, settings).setdefault("concurrency_policy", policy)

    all_run_here = all(map(runs_in_this_process, components.values()))
    return {"steps": steps, "settings": settings, "environment": {} if all_run_here else _mlflow_environment()}


def _inherited_options(steps: dict[str, Any], config: RunConfig) -> dict[str, Any]:
    """The options, by step name, of the steps that are configured as another one, such as trials and shards."""
    trials = [f"trial_{number + 1}" for number in range(config.parameters.search.most_trials)]
    shards = [f"shard_{number + 1}" for number in range(config.parameters.shards)]
    inherited = {}
    for step in (*SAME_STEP_AS, *trials, *shards):
        original = configured_as(step)
        if original in steps:
            inherited[step] = steps[original]
    return inherited


def _mlflow_environment() -> dict[str, str]:
    """The variables with MLflow's addresses, for steps in other processes. Raises InputError if one has a password."""
    environment = {name: os.environ[name] for name in _MLFLOW_ADDRESSES if os.environ.get(name)}
    for name, uri in environment.items():
        if "@" in uri or _SECRET_IN_QUERY.search(uri):
            raise InputError(
                f"{name} holds a password, which would be stored with the run to reach its steps.\n"
                "Unset it, and give the stack an MLflow experiment tracker with the credentials."
            )
    return environment


def is_kubernetes(component: Any) -> bool:
    return component is not None and component.flavor == "kubernetes"


def pod_resources(resources: Resources) -> dict[str, dict[str, str]]:
    """A step's resources as Kubernetes `requests` and `limits`. An empty one of the two is left out.

    There is no CPU limit: the step starts as many threads as it asked for, and a limit would only throttle them.
    """
    limits = {}
    if resources.memory:
        limits["memory"] = resources.memory.replace("KB", "k").removesuffix("B")
    if resources.gpu_count:
        limits[GPU] = str(resources.gpu_count)

    requests = dict(limits)
    if resources.cpu_count:
        requests["cpu"] = f"{resources.cpu_count:g}"
    return {kind: amounts for kind, amounts in {"requests": requests, "limits": limits}.items() if amounts}


def settings_for(component: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """The component's own dictionary inside `settings`, to be changed in place. An empty one is added if needed.

    ZenML accepts three spellings of its key, and the user may have chosen any of them.
    """
    kind = component.type.value
    by_name = f"{kind}:{component.name}"
    key = next((key for key in (kind, f"{kind}.{component.flavor}") if key in settings), by_name)
    component_settings: dict[str, Any] = settings.setdefault(key, {})
    return component_settings


def request_resources(component: Any, settings: dict[str, Any], resources: Resources) -> None:
    """Adds a step's resource requests and limits to the component's pod settings, changing `settings` in place."""
    for kind, amounts in pod_resources(resources).items():
        pod = settings_for(component, settings).setdefault("pod_settings", {})
        pod.setdefault("resources", {}).setdefault(kind, {}).update(amounts)


def mount_points(component: Any, *levels: dict[str, Any]) -> list[str]:
    """The paths at which the component's pods mount volumes. The list is empty unless the component is Kubernetes.

    Mounts are read from the component's own configuration, and from each level of ZenML settings in `levels`.
    """
    if not is_kubernetes(component):
        return []

    configurations = [component.config.model_dump(), *(settings_for(component, dict(level)) for level in levels)]
    paths = []
    for configuration in configurations:
        pod_settings = configuration.get("pod_settings") or {}
        for mount in pod_settings.get("volume_mounts", []):
            if path := mount.get("mountPath") or mount.get("mount_path"):
                paths.append(path)
    return paths

"""ZenML's Kubernetes components ignore `settings.resources`, so it is turned into their pod settings."""

from typing import Any

from gistline_core.config import Resources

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

"""What a step has to work with: its device, by `settings.resources`, and the stack's bucket and cluster."""

from functools import partial
from pathlib import Path

from zenml import get_step_context
from zenml.client import Client
from zenml.config.step_configurations import StepConfiguration
from zenml.orchestrators import LocalOrchestrator

from gistline_core.config import Resources, TrainSettings
from gistline_core.data.readers.paths import explained, file_system, is_remote
from gistline_core.home import home
from gistline_core.inference.device import Device, resolve_device
from gistline_core.training.checkpoints.mirror import Mirror
from gistline_core.training.infrastructure import Cluster, Infrastructure
from gistline_core.training.resources import check_resources


def runs_in_this_process(component: object) -> bool:
    """Whether the stack component is the local orchestrator, which runs the steps in this process.

    ZenML's `is_local` cannot tell that, since it also holds for containers and for a cluster on this machine.
    """
    return isinstance(component, LocalOrchestrator)


def check_every_step() -> None:
    """Raises an `InputError` if any step that will run on this machine asks for more resources than it has.

    The first step calls this, so that the run fails before any work is done.
    """
    snapshot = get_step_context().pipeline_run.snapshot
    if snapshot and runs_in_this_process(Client().active_stack.orchestrator):
        for name, step in snapshot.step_configurations.items():
            if not step.config.step_operator:
                check_resources(name, _resources(step.config))


def step_device() -> Device:
    """The device for the running step, by its resource settings. Resources that this machine lacks are refused."""
    context = get_step_context()
    resources = _resources(context.step_run.config)
    check_resources(context.step_name, resources)
    return resolve_device(resources.gpu_count, resources.cpu_count)


def step_memory() -> int:
    """The bytes of memory that the running step asks for, or 0 if it does not say."""
    return _resources(get_step_context().step_run.config).memory_bytes


def _resources(config: StepConfiguration) -> Resources:
    """The GPUs, CPUs and memory that a step's ZenML configuration asks for."""
    return Resources(**config.resource_settings.model_dump(include=set(Resources.model_fields)))


def checkpoint_root(settings: TrainSettings) -> Path:
    """The local folder in which checkpoints are written, before any upload."""
    place = settings.checkpoint_dir
    return Path(place).expanduser().absolute() if place and not is_remote(place) else home("checkpoints")


def training_infrastructure(settings: TrainSettings) -> Infrastructure:
    """The bucket for checkpoints and the cluster for further hosts that the running step can use."""
    return Infrastructure(_mirror(settings.checkpoint_dir), _cluster())


def _mirror(address: str | None) -> Mirror | None:
    """The bucket to which checkpoints are copied, or None if they stay on this machine.

    `address` is `train.checkpoint_dir`. Without it, a remote artifact store serves as the bucket.
    """
    store = Client().active_stack.artifact_store
    if not address:
        if not hasattr(store, "filesystem"):  # artifact stores on S3, GCS and Azure have one
            return None
        # ZenML renews a service connector's credentials only when that property is read.
        return Mirror(partial(getattr, store, "filesystem"), f"{store.path.rstrip('/')}/gistline-checkpoints")
    if not is_remote(address):
        return None
    with explained(address):
        files = file_system(address)[0]
    return Mirror(lambda: files, address)


def _cluster() -> Cluster | None:
    """The Kubernetes cluster on which the step is running, or None if it runs elsewhere."""
    stack = Client().active_stack
    step_run = get_step_context().step_run
    operator = step_run.config.step_operator
    host = stack.step_operators.get(str(operator), stack.step_operator) if operator else stack.orchestrator
    if host is None or host.flavor != "kubernetes":
        return None

    from steps.runtime.kubernetes_workers import KubernetesCluster

    pod_settings = host.get_settings(step_run).model_dump().get("pod_settings") or {}
    return KubernetesCluster(dict(host.config)["kubernetes_namespace"], pod_settings)

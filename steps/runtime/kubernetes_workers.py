"""Starts the further hosts of a training on Kubernetes, as an Indexed Job of pods like the step's own."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from kubernetes import client, config

from gistline_core.errors import InputError
from gistline_core.training.launchers import joining, worker


class KubernetesCluster:
    """The `Cluster` of a step that runs in a Kubernetes pod."""

    def __init__(self, namespace: str, pod_settings: dict[str, Any]) -> None:
        """`pod_settings` are the step's, in ZenML's form."""
        self.namespace = namespace
        # The step's pod also has those that its Job and its network gave it, which are wrong for any other pod.
        self._metadata = {key: pod_settings.get(key) or {} for key in ("labels", "annotations")}

    @property
    def own_address(self) -> str:
        """The IP address of the step's own pod."""
        return str(self._own_pod.status.pod_ip)

    @contextmanager
    def workers(self, count: int, rendezvous: str, token: str) -> Iterator[None]:
        """Starts `count` worker pods that join the training at `rendezvous`, and deletes them when the block ends.

        The join token is in their environment, where ZenML also puts its own.
        """
        pod = self._own_pod
        spec = self._api.sanitize_for_serialization(pod.spec)
        main = spec["containers"][0]
        main |= {"command": [main["command"][0], "-m", worker.__name__], "args": [rendezvous]}
        inherited = [variable for variable in main.get("env", []) if variable["name"] != joining.TOKEN_VARIABLE]
        main["env"] = [*inherited, {"name": joining.TOKEN_VARIABLE, "value": token}]
        spec |= {"containers": [main], "nodeName": None, "hostname": None, "restartPolicy": "Never"}

        name = f"gistline-workers-{secrets.token_hex(4)}"
        # With this pod as its owner, the Job is deleted with the pod, even if the pod is killed.
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.metadata.name, "uid": pod.metadata.uid}
        shape = {"completionMode": "Indexed", "completions": count, "parallelism": count, "backoffLimit": 0}
        template = {"metadata": self._metadata, "spec": spec}
        job = {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": shape | {"template": template}}

        with _explaining_refusals():
            client.BatchV1Api(self._api).create_namespaced_job(self.namespace, job)
        try:
            yield
        finally:
            with suppress(client.ApiException):
                client.BatchV1Api(self._api).delete_namespaced_job(
                    name, self.namespace, propagation_policy="Background"
                )

    def was_oom_killed(self, host: str) -> bool:
        """Whether the host's pod was killed for lack of memory. False if the pod is gone or may not be read."""
        with suppress(client.ApiException):
            statuses = self._pod(host).status.container_statuses or []
            return any(status.state.terminated and status.state.terminated.reason == "OOMKilled" for status in statuses)
        return False

    @cached_property
    def _api(self) -> Any:
        """The client for the Kubernetes API."""
        config.load_config()
        return client.ApiClient()

    @cached_property
    def _own_pod(self) -> Any:
        """The pod in which this step runs."""
        with _explaining_refusals():
            return self._pod(socket.gethostname())

    def _pod(self, name: str) -> Any:
        """The pod of this name, as the Kubernetes API describes it."""
        return client.CoreV1Api(self._api).read_namespaced_pod(name, self.namespace)


@contextmanager
def _explaining_refusals() -> Iterator[None]:
    """Turns an error of the Kubernetes API into an `InputError` that names the permissions that the step needs."""
    try:
        yield
    except client.ApiException as error:
        raise InputError(
            f"train.nodes: Kubernetes answered {error.status} ({error.reason}).\n"
            "The training step needs permission to read pods and to create Jobs. Give it a service account that has "
            "both, as in --set settings.orchestrator.step_pod_service_account_name=zenml-service-account."
        ) from error

"""A training's further hosts on Kubernetes: an Indexed Job of pods like the step's own."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

from kubernetes import client, config

from gistline_core.errors import InputError
from gistline_core.training.launchers import worker


class KubernetesCluster:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace

    @property
    def own_address(self) -> str:
        return str(self._own_pod.status.pod_ip)

    @contextmanager
    def workers(self, count: int, rendezvous: str) -> Iterator[None]:
        pod, name = self._own_pod, f"gistline-workers-{secrets.token_hex(4)}"
        spec = self._api.sanitize_for_serialization(pod.spec)
        main = spec["containers"][0]
        main |= {"command": [main["command"][0], "-m", worker.__name__], "args": [rendezvous]}
        spec |= {"containers": [main], "nodeName": None, "hostname": None, "restartPolicy": "Never"}
        # The Job goes with this pod, even if that is killed.
        owner = {"apiVersion": "v1", "kind": "Pod", "name": pod.metadata.name, "uid": pod.metadata.uid}
        shape = {"completionMode": "Indexed", "completions": count, "parallelism": count, "backoffLimit": 0}
        job = {"metadata": {"name": name, "ownerReferences": [owner]}, "spec": shape | {"template": {"spec": spec}}}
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
        """As far as its pod is still there, and may be read."""
        with suppress(client.ApiException):
            statuses = self._pod(host).status.container_statuses or []
            return any(one.state.terminated and one.state.terminated.reason == "OOMKilled" for one in statuses)
        return False

    @cached_property
    def _api(self) -> Any:
        config.load_config()
        return client.ApiClient()

    @cached_property
    def _own_pod(self) -> Any:
        with _explaining_refusals():
            return self._pod(socket.gethostname())

    def _pod(self, name: str) -> Any:
        return client.CoreV1Api(self._api).read_namespaced_pod(name, self.namespace)


@contextmanager
def _explaining_refusals() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        raise InputError(
            f"train.nodes: Kubernetes answered {error.status} ({error.reason}). The step must read pods and make Jobs."
            "\nGive it an account that may: settings.orchestrator.step_pod_service_account_name=zenml-service-account."
        ) from error

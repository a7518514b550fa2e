"""A real Kubernetes API server and controllers. In place of a kubelet, pods run as local processes."""

import json
import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import kubernetes
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from integration.services import answers, free_port, kill_tree, program, serving
from zenml.integrations.kubernetes import kube_utils  # noqa: F401  (teaches the client to read its Jobs)

NAMESPACE, TOKEN = "default", "test-token"


@contextmanager
def control_plane(folder):
    """Yields a kubeconfig file, whose context is `test`."""
    folder.mkdir()
    etcd, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    url, authority = f"https://127.0.0.1:{port}", folder / "api" / "apiserver.crt"
    key, tokens, kubeconfig = folder / "accounts.key", folder / "tokens.csv", folder / "kubeconfig"
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption())
    key.write_bytes(rsa.generate_private_key(65537, 2048).private_bytes(*form))
    tokens.write_text(f"{TOKEN},tests,tests,system:masters\n")
    parts = {
        "clusters": [{"name": "test", "cluster": {"server": url, "certificate-authority": str(authority)}}],
        "users": [{"name": "test", "user": {"token": TOKEN}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    }
    kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "test", **parts}))

    store = [program("etcd"), f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"]
    store += [
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    api = [program("kube-apiserver"), f"--etcd-servers={etcd}", f"--secure-port={port}", "--cert-dir=."]
    api += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    api += [f"--token-auth-file={tokens}", f"--service-account-issuer={url}", "--service-cluster-ip-range=10.0.0.0/24"]
    api += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    controllers = [program("kube-controller-manager"), f"--kubeconfig={kubeconfig}", "--secure-port=0"]
    controllers += ["--leader-elect=false", "--controllers=job,cronjob,serviceaccount,garbagecollector"]

    def has(path):
        login = {"verify": authority, "headers": {"Authorization": f"Bearer {TOKEN}"}}
        return lambda: authority.exists() and answers(url + path, **login)

    with ExitStack() as servers:
        servers.enter_context(serving(folder / "etcd", store, lambda: answers(f"{etcd}/health")))
        servers.enter_context(serving(folder / "api", api, has("/readyz")))
        account = has(f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/default")
        servers.enter_context(serving(folder / "controllers", controllers, account))
        yield kubeconfig


@contextmanager
def node(folder, kubeconfig):
    """Runs each new pod with its own empty home, and only the variables of its spec."""
    core = kubernetes.client.CoreV1Api(kubernetes.config.new_client_from_config(str(kubeconfig)))
    processes, stop = {}, threading.Event()

    def start(pod):
        (container,), home = pod.spec.containers, folder / pod.metadata.name
        home.mkdir(parents=True)
        variables = {name: value for name, value in os.environ.items() if name in ("PATH", "OMP_NUM_THREADS")}
        variables |= {"HOME": str(home), "KUBECONFIG": str(kubeconfig), "HOSTNAME": pod.metadata.name}
        variables |= {variable.name: variable.value or "" for variable in container.env}
        command = [sys.executable, "-P", Path(__file__).with_name("pod.py"), *container.command[2:], *container.args]
        with (home / "pod.log").open("wb") as log:
            return subprocess.Popen(command, cwd=home, env=variables, stdout=log, stderr=log, start_new_session=True)

    def attend():
        while not stop.wait(0.5):
            with suppress(kubernetes.client.ApiException):  # such as a pod deleted meanwhile; the next round goes on
                for pod in core.list_namespaced_pod(NAMESPACE).items:
                    if (name := pod.metadata.name) not in processes:
                        if pod.status.phase != "Pending":
                            continue
                        processes[name] = start(pod)
                    phase = {None: "Running", 0: "Succeeded"}.get(processes[name].poll(), "Failed")
                    if phase != pod.status.phase:
                        core.patch_namespaced_pod_status(
                            name, NAMESPACE, {"status": {"phase": phase, "podIP": "127.0.0.1"}}
                        )

    thread = threading.Thread(target=attend)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        for name, process in processes.items():
            if process.poll() is None:
                kill_tree(process)
            elif process.returncode:
                print(name, (folder / name / "pod.log").read_text()[-4000:])

"""What a training assumes of Slurm, Kubernetes and S3. Nothing but a stand-in on loopback is contacted."""

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import fsspec
import pytest

from gistline_core.batch.output_file import OutputFile
from gistline_core.config import Resources, TrainSettings
from gistline_core.errors import InputError
from gistline_core.training.checkpoints.local import RECIPE_FILE
from gistline_core.training.checkpoints.mirror import Mirror
from gistline_core.training.oom_kills import ATTEMPT_FILE
from gistline_core.training.resources import check_resources
from steps.runtime import resources


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs CPU affinity")
def test_a_step_has_only_the_cores_of_its_affinity(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0})
    with pytest.raises(InputError, match="asks for 2 CPUs, and this machine has 1"):
        check_resources("train_model", Resources(cpu_count=2))


def test_checkpoints_are_uploaded_with_the_stores_renewed_credentials(monkeypatch):
    store = SimpleNamespace(path="s3://bucket", filesystem="expired")
    monkeypatch.setattr(
        resources, "Client", lambda: SimpleNamespace(active_stack=SimpleNamespace(artifact_store=store))
    )
    monkeypatch.setattr(resources, "_cluster", lambda: None)
    mirror = resources.training_infrastructure(TrainSettings()).mirror
    store.filesystem = "renewed"
    assert mirror.files == "renewed"


def test_worker_pods_have_the_steps_labels_and_annotations(monkeypatch):
    from kubernetes import client
    from zenml.integrations.kubernetes.flavors import KubernetesOrchestratorSettings

    metadata = {"labels": {"team": "a"}, "annotations": {"role": "b"}}
    orchestrator = SimpleNamespace(
        flavor="kubernetes",
        config={"kubernetes_namespace": "zenml"},
        get_settings=lambda step_run: KubernetesOrchestratorSettings(pod_settings=metadata),
    )
    stack, step_run = (
        SimpleNamespace(orchestrator=orchestrator),
        SimpleNamespace(config=SimpleNamespace(step_operator=None)),
    )
    monkeypatch.setattr(resources, "Client", lambda: SimpleNamespace(active_stack=stack))
    monkeypatch.setattr(resources, "get_step_context", lambda: SimpleNamespace(step_run=step_run))
    jobs = []
    monkeypatch.setattr(client.BatchV1Api, "create_namespaced_job", lambda self, namespace, job: jobs.append(job))
    monkeypatch.setattr(client.BatchV1Api, "delete_namespaced_job", lambda *arguments, **options: None)

    cluster = resources._cluster()
    cluster._api = client.ApiClient()
    cluster._own_pod = client.V1Pod(
        metadata=client.V1ObjectMeta(name="step", uid="1", labels={"team": "a", "job-name": "step"}),
        spec=client.V1PodSpec(containers=[client.V1Container(name="main", command=["python"])]),
    )
    with cluster.workers(1, "127.0.0.1:1", "token"):
        assert jobs[0]["spec"]["template"]["metadata"] == metadata


def test_the_manuals_key_for_a_longer_grace_period_is_zenmls():
    from zenml.integrations.kubernetes.flavors import KubernetesOrchestratorSettings

    manual = (Path(__file__).parents[2] / "docs" / "scale.md").read_text()
    (key,) = re.findall(r"settings\.orchestrator\.(\w*grace\w*)", manual)
    assert key in KubernetesOrchestratorSettings.model_fields


class PrefixPolicy(BaseHTTPRequestHandler):
    """An S3 with one empty bucket, `bucket`, in which only the prefix `ours/` may be used."""

    protocol_version = "HTTP/1.1"

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        bucket, _, key = url.path[1:].partition("/")
        status, body = 200, "<ListBucketResult><KeyCount>0</KeyCount></ListBucketResult>"
        if self.command == "PUT":
            self.server.written.append(url.path)
            body = ""
        if bucket != "bucket":
            status, body = 404, "<Error><Code>NoSuchBucket</Code></Error>"
        elif not (key or parse_qs(url.query).get("prefix", [""])[0]).startswith("ours/"):
            status, body = 403, "<Error><Code>AccessDenied</Code></Error>"
        elif self.command == "HEAD":
            status = 404
        body = "" if self.command == "HEAD" else body
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_HEAD = do_PUT = do_DELETE = answer


@pytest.fixture
def written(monkeypatch):
    """Points `s3://` at a `PrefixPolicy`, and is the list of the paths that were put there."""
    with ThreadingHTTPServer(("127.0.0.1", 0), PrefixPolicy) as server:
        server.written = []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        options = {"endpoint_url": f"http://127.0.0.1:{server.server_port}", "key": "made", "secret": "up"}
        monkeypatch.setitem(fsspec.config.conf, "s3", options | {"client_kwargs": {"region_name": "us-east-1"}})
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield server.written
        server.shutdown()


def upload_notes(workdir, address):
    for name in (RECIPE_FILE, ATTEMPT_FILE):
        (workdir / name).write_text("{}")
    with Mirror(lambda: fsspec.filesystem("s3"), address).following(workdir):
        pass


def test_checkpoints_need_rights_only_to_their_prefix(written, tmp_path):
    upload_notes(tmp_path, "s3://bucket/ours")
    assert written == [f"/bucket/ours/{tmp_path.name}/{name}" for name in (RECIPE_FILE, ATTEMPT_FILE)]


def test_a_mistyped_bucket_is_refused_and_not_created(written, tmp_path):
    with pytest.raises(InputError, match="s3://buckit/ours was not found"):
        upload_notes(tmp_path, "s3://buckit/ours")
    assert "/buckit" not in written


def test_an_output_needs_rights_only_to_its_prefix(written):
    assert OutputFile("s3://bucket/ours/summaries.csv").is_remote
    with pytest.raises(InputError, match="Cannot open"):
        OutputFile("s3://bucket/theirs/summaries.csv")
    with pytest.raises(InputError, match="was not found"):
        OutputFile("s3://buckit/ours/summaries.csv")

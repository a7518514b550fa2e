"""The main job with nothing kept on the client: first run there, then on Kubernetes."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import kubernetes
import pytest
import tiny
from integration import cluster, team
from integration.services import ROOT, python, run, wait_for

QUICK = [f"--set={key}={value}" for key, value in tiny.QUICK.items()]
ORDER = "hello thanks maybe. send one red lamp please soon again."


def gistline(*arguments, env):
    return run(sys.executable, ROOT / "run.py", *arguments, env=env)


@pytest.fixture(scope="module")
def shared(tmp_path_factory, orders):
    folder = tmp_path_factory.mktemp("team")
    with ExitStack() as servers:
        s3 = servers.enter_context(team.s3_server(folder / "s3"))
        mlflow = servers.enter_context(team.mlflow_server(folder / "mlflow", s3))
        login = servers.enter_context(team.zenml_server(folder / "zenml"))
        for file in orders.iterdir():
            team.s3_client(s3).upload_file(str(file), team.BUCKET, f"orders/{file.name}")
        store = {"path": f"s3://{team.BUCKET}/zenml", "key": team.KEY, "secret": team.SECRET}
        stores = {
            "artifact_store": ("s3", store | {"client_kwargs": {"endpoint_url": s3["AWS_ENDPOINT_URL"]}}),
            "experiment_tracker": ("mlflow", {"tracking_uri": mlflow, "tracking_token": "unused"}),
        }
        yield SimpleNamespace(
            s3=s3,
            stores=stores,
            job=["--pipeline", "summarize", "--data", f"s3://{team.BUCKET}/orders", "--json", *QUICK],
            new_client=lambda: s3 | login | {"ZENML_CONFIG_PATH": str(tmp_path_factory.mktemp("client"))},
        )


def test_a_second_client_predicts_with_what_the_first_trained(shared, tiny_model, tmp_path):
    first, second = shared.new_client(), shared.new_client()
    team.register_stack("team", shared.stores | {"orchestrator": ("gistline_cron", {})}, first)
    job = [*shared.job, "--model", tiny_model(), "--stack", "team"]
    result = json.loads(gistline(*job, env=first))
    assert (result["version"], result["promoted"]) == (1, True)
    assert result["report"].startswith(f"s3://{team.BUCKET}/zenml/")
    stored = team.s3_client(shared.s3).list_objects_v2(Bucket=team.BUCKET, Prefix="mlflow/")["Contents"]
    assert any(one["Key"].endswith("model.safetensors") for one in stored)
    assert not list(Path(first["ZENML_CONFIG_PATH"]).rglob("*.db"))

    assert "the customer wants a" in gistline("predict", "summarize", ORDER, "--stack", "team", env=second)

    # Its schedule fires against the server too, and finds the first client's work in the cache.
    (tmp_path / "crontab").write_text(f'#!/bin/sh\n[ "$1" = -l ] || cat >{tmp_path}/table')
    (tmp_path / "crontab").chmod(0o755)
    gistline(*job, "--schedule", "@daily", env=second | {"PATH": f"{tmp_path}:/usr/bin:/bin"})
    run("env", "-i", "sh", "-c", (tmp_path / "table").read_text().split(" ", 5)[5])
    (log,) = Path(second["ZENML_CONFIG_PATH"]).rglob("firing-*.log")
    assert '"train_model": "cached"' in log.read_text()


def test_kubernetes_runs_the_pipeline_and_keeps_its_schedule(shared, tiny_model, tmp_path):
    with cluster.control_plane(tmp_path / "cluster") as kubeconfig:
        batch = kubernetes.client.BatchV1Api(kubernetes.config.new_client_from_config(str(kubeconfig)))
        client = shared.new_client() | {"KUBECONFIG": str(kubeconfig)}
        orchestrator = {
            "kubernetes_context": "test",
            "kubernetes_namespace": cluster.NAMESPACE,
            "synchronous": False,
            "skip_local_validations": True,  # these pods do reach this machine's loopback
            "pod_settings": {"env": [{"name": name, "value": value} for name, value in shared.s3.items()]},
        }
        parts = {"orchestrator": ("kubernetes", orchestrator), "container_registry": ("default", {"uri": "x.invalid"})}
        team.register_stack("cluster", shared.stores | parts, client)
        job = [*shared.job, "--model", tiny_model(), "--name", "pods", "--stack", "cluster", "--config", "kubernetes"]
        job += ["--set=settings.docker.parent_image=x.invalid/gistline"]
        job += ["--no-cache"]  # a cached step would get no Job
        job += [f"--set=steps.{step}.settings.resources.cpu_count=1" for step in ("train_model", "evaluate_model")]

        with cluster.node(tmp_path / "pods", kubeconfig):
            run_id = json.loads(gistline(*job, env=client))["run_id"]
            wait_for(lambda: _has_ended(batch), "the orchestrator's Job")
        code = f"from gistline.launch.run import result_of\nrun = Client().get_pipeline_run({run_id!r})\n"
        result = json.loads(python(code + "print(result_of(run).model_dump_json())", client).splitlines()[-1])
        assert set(result["steps"].values()) == {"completed"}
        assert (result["version"], result["promoted"]) == (1, True)

        jobs = {one.metadata.labels.get("step_name"): one for one in batch.list_namespaced_job(cluster.NAMESPACE).items}
        limits = {step: one.spec.template.spec.containers[0].resources.limits or {} for step, one in jobs.items()}
        asked = {
            "train_model",
            "evaluate_references",
            *(f"{verb}_{system}" for verb in ("predict_with", "evaluate") for system in ("model", "base", "champion")),
        }
        assert {step for step in limits if "nvidia.com/gpu" in limits[step]} == asked
        assert limits["train_model"] == {"nvidia.com/gpu": "1", "memory": "16Gi"}
        assert limits["load_data"] == {"memory": "2Gi"}

        created = json.loads(gistline(*job, "--schedule", "0 3 * * *", env=client))
        (cron_job,) = batch.list_namespaced_cron_job(cluster.NAMESPACE).items
        assert (cron_job.spec.schedule, cron_job.spec.concurrency_policy) == ("0 3 * * *", "Forbid")
        gistline("schedules", "pause", created["id"], env=client)
        assert batch.read_namespaced_cron_job(cron_job.metadata.name, cluster.NAMESPACE).spec.suspend
        gistline("schedules", "delete", created["id"], env=client)
        assert not batch.list_namespaced_cron_job(cluster.NAMESPACE).items


def _has_ended(batch):
    jobs = batch.list_namespaced_job(cluster.NAMESPACE, label_selector="!step_name").items
    return any(one.status.conditions for one in jobs)

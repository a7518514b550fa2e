"""The main job with nothing kept on the client: first run there, then on Kubernetes."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import kubernetes
import pytest
import tiny
from integration import cluster, team
from integration.services import ROOT, kill_tree, python, run, wait_for

from gistline_core.registry.client import Registry
from gistline_core.registry.history import champions
from gistline_core.registry.version import TAG, Lineage

pytestmark = pytest.mark.slow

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
            mlflow=mlflow,
            stores=stores,
            job=["--pipeline", "summarize", "--data", f"s3://{team.BUCKET}/orders", "--json", *QUICK],
            new_client=lambda: s3 | login | {"ZENML_CONFIG_PATH": str(tmp_path_factory.mktemp("client"))},
        )


def keys(shared, prefix):
    listing = team.s3_client(shared.s3).list_objects_v2(Bucket=team.BUCKET, Prefix=prefix)
    return [one["Key"] for one in listing.get("Contents", [])]


def keys_holding(shared, text):
    s3 = team.s3_client(shared.s3)
    everything = (key for prefix in ("mlflow/", "orders/", "zenml/") for key in keys(shared, prefix))
    return [key for key in everything if text.encode() in s3.get_object(Bucket=team.BUCKET, Key=key)["Body"].read()]


def test_empty_clients_resume_a_killed_training_and_use_its_model(shared, tiny_model, orders, tmp_path):
    doomed, first, second = (shared.new_client() for _ in range(3))
    team.register_stack("team", shared.stores | {"orchestrator": ("gistline_cron", {})}, first)
    job = [*shared.job, "--model", tiny_model(), "--stack", "team", "--set=train.max_steps=200"]
    job += ["--set=train.save_steps=50"]
    killed = subprocess.Popen([sys.executable, ROOT / "run.py", *job], env=os.environ | doomed, start_new_session=True)
    uploads = "zenml/gistline-checkpoints/"
    wait_for(lambda: killed.poll() or [key for key in keys(shared, uploads) if "checkpoint.json" in key], "an upload")
    kill_tree(killed)

    result = json.loads(gistline(*job, env=first))
    assert result["version"] == 1
    assert result["promoted"] is True
    assert result["train"]["resumed_from_step"] >= 50
    assert not [key for key in keys(shared, uploads) if not key.endswith("/")]
    assert result["report"].startswith(f"s3://{team.BUCKET}/zenml/")
    assert any(key.endswith("model.safetensors") for key in keys(shared, "mlflow/"))
    assert not list(Path(first["ZENML_CONFIG_PATH"]).rglob("*.db"))

    assert "the customer wants a" in gistline("predict", "summarize", ORDER, "--stack", "team", env=second)

    # Its schedule fires against the server too, and finds the first client's work in the cache.
    (tmp_path / "crontab").write_text(f'#!/bin/sh\n[ "$1" = -l ] || cat >{tmp_path}/table')
    (tmp_path / "crontab").chmod(0o755)
    gistline(*job, "--schedule", "@daily", env=second | {"PATH": f"{tmp_path}:/usr/bin:/bin"})
    run("env", "-i", "sh", "-c", (tmp_path / "table").read_text().split(" ", 5)[5])
    (log,) = Path(second["ZENML_CONFIG_PATH"]).rglob("firing-*.log")
    assert '"train_model": "cached"' in log.read_text()

    # The host of the killed run can settle that run, and so forget a text.
    text = json.loads((orders / "test.jsonl").read_text().splitlines()[0])["text"]
    assert {"evaluation", "mlflow", "rows.arrow"} <= set("/".join(keys_holding(shared, text)).split("/"))
    assert json.loads(gistline("forget", "--text", text, "--yes", "--json", "--stack", "team", env=doomed))["rows"] == 1
    assert keys_holding(shared, text) == ["orders/test.jsonl"]


RACE = """
import json, sys
from gistline_core.registry.client import Registry
from gistline_core.promotion.champion import apply_verdict
import tiny

registry = Registry(sys.argv[1])
for number in sys.argv[2:]:
    version, champion = registry.get(f"raced@{number}"), registry.champion("raced")
    verdict = tiny.passed_against(champion)
    if apply_verdict(registry, version, verdict).promoted:
        print(json.dumps([int(number), champion.version]))
"""


def test_racing_hosts_never_crown_a_model_that_was_compared_with_another_champion(shared):
    registry = Registry(shared.mlflow)
    registry.client.create_registered_model("raced")
    run_id = registry.client.create_run("0").info.run_id
    for number in range(40):
        tags = {TAG + key: str(number) for key in Lineage.model_fields} | {f"{TAG}format_version": "1"}
        registry.client.create_model_version("raced", "s3://team/none", run_id, tags | {f"{TAG}metrics": "{}"})
    registry.client.set_registered_model_alias("raced", "champion", "1")

    def host(first):
        environment = shared.new_client() | {"PYTHONPATH": str(Path(tiny.__file__).parent)}
        printed = run(sys.executable, "-c", RACE, shared.mlflow, *range(first, 41, 2), env=environment)
        return list(map(json.loads, printed.splitlines()))

    with ThreadPoolExecutor(2) as pool:
        compared_with = dict(pair for pairs in pool.map(host, (2, 3)) for pair in pairs)
    history = [version.version for version in champions(registry, "raced")]
    assert compared_with == dict(zip(history[1:], history, strict=False))
    assert 10 <= len(history) < 40, "some must have lost a race"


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
        job += ["--no-cache", "--set=train.nodes=2"]  # a cached step would get no Job
        job += [f"--set=steps.{step}.settings.resources.cpu_count=1" for step in ("train_model", "evaluate_model")]

        with cluster.node(tmp_path / "pods", kubeconfig):
            run_id = json.loads(gistline(*job, env=client))["run_id"]
            wait_for(lambda: _has_ended(batch), "the orchestrator's Job")
        code = f"from gistline.launch.run import result_of\nrun = Client().get_pipeline_run({run_id!r})\n"
        result = json.loads(python(code + "print(result_of(run).model_dump_json())", client).splitlines()[-1])
        assert set(result["steps"].values()) == {"completed"}
        assert result["version"] == 1
        assert result["promoted"] is True
        (worker,) = (tmp_path / "pods").glob("gistline-workers-*-0-*/pod.log")  # an Indexed Job's pod has its number
        assert result["train"]["processes"] == 2
        assert "Joined as host 1" in worker.read_text()

        jobs = {one.metadata.labels.get("step_name"): one for one in batch.list_namespaced_job(cluster.NAMESPACE).items}
        limits = {step: one.spec.template.spec.containers[0].resources.limits or {} for step, one in jobs.items()}
        asked = {
            "train_model",
            "challenge_champion",
            "evaluate_lead",
            "evaluate_references",
            *(f"{verb}_{system}" for verb in ("predict_with", "evaluate") for system in ("model", "base", "champion")),
        }
        assert {step for step in limits if "nvidia.com/gpu" in limits[step]} == asked
        assert limits["train_model"] == {"nvidia.com/gpu": "1", "memory": "16Gi"}
        assert limits["load_data"] == {"memory": "2Gi"}

        data = f"s3://{team.BUCKET}/orders"
        predict = ["--pipeline=predict", "--model=pods", f"--data={data}", f"--output={data}.csv", "--set=shards=2"]
        predict += ["--stack=cluster", "--config=kubernetes", "--set=settings.docker.parent_image=x.invalid/gistline"]
        predict += ["--set=steps.predict_file.settings.resources.cpu_count=1"]
        created = json.loads(gistline(*predict, "--schedule", "* * * * *", "--json", env=client))
        (cron_job,) = batch.list_namespaced_cron_job(cluster.NAMESPACE).items
        assert cron_job.spec.schedule == "* * * * *"
        assert cron_job.spec.concurrency_policy == "Forbid"
        with cluster.node(tmp_path / "later pods", kubeconfig):
            wait_for(lambda: keys(shared, "orders.csv"), "the CronJob's predictions")
        written = team.s3_client(shared.s3).get_object(Bucket=team.BUCKET, Key="orders.csv")["Body"].read().decode()
        assert written.count('"pods@1"') == 30
        gistline("schedules", "pause", created["id"], env=client)
        assert batch.read_namespaced_cron_job(cron_job.metadata.name, cluster.NAMESPACE).spec.suspend
        gistline("schedules", "delete", created["id"], env=client)
        assert not batch.list_namespaced_cron_job(cluster.NAMESPACE).items


def _has_ended(batch):
    jobs = batch.list_namespaced_job(cluster.NAMESPACE, label_selector="!step_name").items
    return any(one.status.conditions for one in jobs)

"""What is worked out, or refused, before anything is sent to a cluster."""

import pytest

from gistline.launch.request import Request
from gistline.launch.run import configured_pipeline
from gistline.launch.stack import connected
from gistline.launch.step_placement import pod_resources
from gistline_core.config import Resources, read_settings
from gistline_core.errors import InputError

VOLUME = "{volume_mounts: [{name: shared, mountPath: /shared}]}"


@pytest.fixture
def stack(name):
    """Registers a stack with the given part on Kubernetes, and all else local. No cluster is contacted."""

    def register(kind="orchestrator", **configuration):
        with connected() as client:
            parts = {key.value: found[0].id for key, found in client.active_stack_model.components.items()}
            added = {
                kind: ("kubernetes", {"incluster": True} | configuration),
                "container_registry": ("default", {"uri": "registry.invalid"}),
            }
            for key, (flavor, settings) in added.items():
                parts[key] = client.create_stack_component(name, flavor, key, settings).id
            return client.create_stack(name, parts).name

    return register


def compiled_steps(stack, *overrides):
    settings = read_settings(["kubernetes"], {"settings.docker.parent_image": "image"}, overrides)
    config = Request(pipeline="summarize", settings=settings, stack=stack).resolve()
    with connected(stack):
        pipeline, arguments = configured_pipeline("summarize", config)
        pipeline.prepare(**arguments)
        return pipeline._compile(steps=pipeline._run_args["step_configurations"])[0].step_configurations


def test_resources_in_the_units_of_kubernetes():
    assert pod_resources(Resources(gpu_count=0)) == {}
    limits = {"memory": "16G", "nvidia.com/gpu": "2"}
    asked = Resources(gpu_count=2, cpu_count=0.5, memory="16GB")
    assert pod_resources(asked) == {"requests": limits | {"cpu": "0.5"}, "limits": limits}


def test_resources_join_the_pod_settings_of_every_level(stack, name):
    steps = compiled_steps(
        stack(local=True, pod_settings={"image_pull_secrets": ["pull"]}),
        f"settings.orchestrator.pod_settings={VOLUME}",
        "steps.train_model.settings.orchestrator.pod_settings.node_selectors.pool=gpu",
    )
    pods = {
        step: one.config.settings[f"orchestrator:{name}"].model_dump()["pod_settings"] for step, one in steps.items()
    }
    with_gpus = {step for step, pod in pods.items() if "nvidia.com/gpu" in pod["resources"]["limits"]}
    assert with_gpus == {
        "plan_time",
        "train_model",
        "challenge_champion",
        "evaluate_lead",
        "evaluate_references",
        *(f"{verb}_{system}" for verb in ("predict_with", "evaluate") for system in ("model", "base", "champion")),
    }
    assert pods["train_model"]["node_selectors"] == {"pool": "gpu"}
    assert pods["load_data"]["resources"]["requests"] == {"memory": "2Gi", "cpu": "1"}
    assert all(pod["image_pull_secrets"] == ["pull"] and pod["volume_mounts"] for pod in pods.values())
    assert steps["train_model"].config.docker_settings.parent_image == "image"


def test_a_step_operator_gets_its_step_and_the_resources(stack, name):
    steps = compiled_steps(stack("step_operator"), f"steps.train_model.step_operator={name}")
    assert [step for step, one in steps.items() if one.config.step_operator] == ["plan_time", "train_model"]
    settings = steps["train_model"].config.settings[f"step_operator:{name}"].model_dump()
    assert settings["pod_settings"]["resources"]["limits"] == {"memory": "16Gi", "nvidia.com/gpu": "1"}


def test_a_typed_secret_is_refused_only_for_a_step_that_runs_elsewhere(stack, name):
    remote, address = stack("step_operator"), "data.path=https://host.invalid/a.csv?sig=typed"
    assert "typed" not in str(compiled_steps(remote, address, f"steps.train_model.step_operator={name}")["load_data"])
    with pytest.raises(InputError, match=r"(?s)data\.path has a password.*steps\.load_data\.secrets"):
        compiled_steps(remote, address, f"steps.load_data.step_operator={name}")


@pytest.mark.parametrize("address", ["anna:typed@127.0.0.1:1/v1", "127.0.0.1:1/v1?key=typed"])
def test_a_secret_in_the_judges_address_is_refused_before_any_step(stack, address):
    with pytest.raises(InputError, match="put the key in GISTLINE_JUDGE_KEY"):
        compiled_steps(stack("step_operator"), f"score.judge=http://{address}", "score.judge_model=big")


def test_a_missing_step_operator_is_refused(cli):
    refusal = cli("--pipeline", "summarize", settings={"steps.train_model.step_operator": "big"}).refusal
    assert "has no step operator big" in refusal


def test_what_pods_cannot_reach_is_refused_all_at_once(cli, stack, orders, tiny_model, monkeypatch):
    run = ["--pipeline", "summarize", "--stack", stack()]
    refusal = cli(*run, "--data", orders, "--model", tiny_model()).refusal
    for part in ("ZenML's store", "artifact store default", "registry sqlite", f"data.path: {orders}", "model.name"):
        assert part in refusal

    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://127.0.0.1:1")
    refusal = cli(*run, "--data", "/shared/rows.csv", settings={"settings.orchestrator.pod_settings": VOLUME}).refusal
    assert "registry http://127.0.0.1:1" in refusal
    assert "data.path" not in refusal


def test_no_password_of_mlflow_travels_with_a_run(stack, monkeypatch):
    cluster = stack(local=True)
    for address in ("postgresql://ann:s3cret@db.invalid/mlflow", "postgresql://db.invalid/mlflow?password=s3cret"):
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", address)
        with pytest.raises(InputError, match="MLFLOW_REGISTRY_URI holds a password"):
            compiled_steps(cluster)

    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "postgresql://db.invalid/mlflow?sslmode=require")
    assert "train_model" in compiled_steps(cluster)

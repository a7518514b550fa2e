"""Which credentials a schedule's script holds."""

import os
from uuid import UUID

import pytest

from gistline.launch.stack import connected
from gistline.scheduling import cron_script
from gistline.scheduling.credentials import trim_script

AWS, GOOGLE, JOIN = {"AWS_SECRET_ACCESS_KEY", "FSSPEC_S3_SECRET"}, {"GOOGLE_API_KEY"}, {"GISTLINE_JOIN_TOKEN"}
CREDENTIALS = AWS | GOOGLE | JOIN | {"AZURE_CLIENT_SECRET", "GISTLINE_SERVE_TOKEN", "MLFLOW_TRACKING_PASSWORD"}
JUDGE = {"GISTLINE_JUDGE_KEY"}
TEACHER = {"GISTLINE_TEACHER_KEY"}
CREDENTIALS |= JUDGE | TEACHER | {"GISTLINE_FALLBACK_KEY"}


@pytest.fixture(autouse=True)
def _credentials(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "AZURE_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name in CREDENTIALS:
        monkeypatch.setenv(name, "it's a secret\nexport ON_TWO=lines")


def held(schedule_id):
    return CREDENTIALS.intersection(cron_script.variables_in(schedule_id))


def test_a_script_holds_only_the_credentials_that_the_request_uses(schedule):
    local = UUID(schedule().json["id"])
    assert "secret" not in cron_script.script(local).read_text()

    judge = ["--set=score.judge=http://127.0.0.1:9/v1", "--set=score.judge_model=big"]
    spread = schedule("--set=train.checkpoint_dir=s3://bucket/checkpoints", "--set=train.nodes=2", *judge)
    assert held(UUID(spread.json["id"])) == AWS | JOIN | JUDGE


def test_the_teachers_key_reaches_only_a_schedule_with_an_endpoint_as_its_teacher(schedule, tiny_model, monkeypatch):
    monkeypatch.setenv("GISTLINE_TEACHER_KEY", "a-key")
    assert held(UUID(schedule("--teacher=http://127.0.0.1:9/v1").json["id"])) == TEACHER
    assert held(UUID(schedule(f"--teacher={tiny_model()}").json["id"])) == set()


def test_a_bucket_of_mlflows_keeps_its_clouds_keys(schedule, registry, name):
    experiment = registry.client.create_experiment(name, artifact_location="gs://bucket/models")
    try:
        assert held(UUID(schedule().json["id"])) == GOOGLE
    finally:
        registry.client.delete_experiment(experiment)


@pytest.mark.parametrize(("flags", "left"), [([], set()), (["--set=data.preprocess=string:capwords"], CREDENTIALS)])
def test_a_firing_trims_a_script_that_holds_everything(schedule, flags, left):
    created = schedule(*flags).json
    schedule_id = UUID(created["id"])
    cron_script.write(schedule_id, created["name"], {}, without=CREDENTIALS - left)
    wanted = cron_script.script(schedule_id).read_text()

    cron_script.write(schedule_id, created["name"], {})
    with connected() as client:
        (snapshot,) = client.list_snapshots(schedule_id=schedule_id, named_only=False).items
        trim_script(client.get_snapshot(snapshot.id), client.active_stack)
    assert cron_script.script(schedule_id).read_text() == wanted
    assert cron_script.script(schedule_id).stat().st_mode & 0o777 == 0o600

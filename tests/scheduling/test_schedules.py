import json
import shutil
import subprocess
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from uuid import UUID

import pytest

from gistline.launch.stack import connected, is_own_stack
from gistline.scheduling import cron_script, crontab
from gistline.scheduling.absolute_paths import with_absolute_paths
from gistline.scheduling.firing_status import Firing, firing_lock
from gistline.scheduling.stored_request import request_in
from gistline_core.config import config_for, read_settings


def fire(table):
    """The line's command, with as little environment as cron gives."""
    command = table.read_text().split(" ", 5)[5]
    return subprocess.run(["/bin/sh", "-c", command], env={}, cwd="/", capture_output=True, text=True)


@pytest.fixture
def notices(monkeypatch):
    received = []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("GISTLINE_NOTIFY_URL", f"json://127.0.0.1:{server.server_port}/secret-token")
        yield received
        server.shutdown()


def test_create_update_pause_resume_delete(schedule, cli, table, monkeypatch):
    monkeypatch.setattr(crontab, "daemon_is_running", lambda: False)
    created = schedule()
    assert "No cron daemon is running" in created.err
    assert [datetime.fromisoformat(time).hour for time in created.json["next_times"]] == [3, 3, 3]

    Path("nightly.yaml").write_text("schedule:\n  cron_expression: 30 4 * * *\n")
    updated = schedule("--config", "nightly.yaml", cron=None).json
    assert cli("schedules", "list", "--json").json == [updated]
    assert updated["cron"] == "30 4 * * *"
    assert updated["active"] is True
    assert updated["last_status"] is None
    (line,) = table.read_text().splitlines()
    assert line.startswith("30 4 * * * ")

    assert "paused" in cli("schedules", "pause", updated["id"][:8]).out
    assert table.read_text() == ""
    assert "active" in cli("schedules", "resume", updated["name"]).out
    assert table.read_text().splitlines() == [line]
    assert updated["name"] in cli("schedules", "delete", "unknown").refusal
    assert cli("schedules", "delete", updated["id"]).code == 0
    assert table.read_text() == ""
    assert cli("schedules", "list", "--json").json == []
    assert not cron_script.folder(UUID(updated["id"])).exists()


def test_what_is_refused_leaves_the_schedule_as_it_was(schedule, cli, table):
    created, before = schedule().json, table.read_text()
    assert "out of range" in schedule(cron="61 25 * * *").refusal
    assert "no file or folder" in schedule(data="missing.csv").refusal
    assert "--flavor=gistline_cron" in schedule("--stack", "default").refusal
    table.with_name("crontab").write_text("#!/bin/sh\necho not allowed >&2; exit 1")
    assert "not allowed" in schedule(cron="0 4 * * *").err
    assert cli("schedules", "list", "--json").json == [created]
    assert table.read_text() == before
    table.with_name("crontab").write_text("#!/bin/sh")


def test_a_failed_firing_is_announced_once_and_listed(schedule, cli, table, orders, notices):
    created = schedule(data=shutil.copytree(orders, "it's 100% data")).json
    assert "secret-token" not in table.read_text()
    assert cron_script.script(UUID(created["id"])).stat().st_mode & 0o077 == 0
    shutil.rmtree("it's 100% data")
    script = cron_script.script(UUID(created["id"]))
    script.write_text(script.read_text().replace("\n", "\nexport AWS_SECRET_ACCESS_KEY=unused\n", 1))

    with firing_lock(created["name"]):  # as an earlier firing would hold it
        assert fire(table).returncode == 0
    assert cli("schedules", "list", "--json").json == [created]

    assert fire(table).returncode == 1
    assert "AWS_SECRET_ACCESS_KEY" not in script.read_text()
    assert is_own_stack(None), "a firing leaves the user's active stack as it was"
    (listed,) = cli("schedules", "list", "--json").json
    cause = f"no file or folder at {Path.cwd()}/it's 100% data"
    assert listed["last_status"] == "failed"
    assert cause in Path(listed["last_log"]).read_text()
    assert [cause in notice["message"] for notice in notices] == [True]
    with connected() as client:
        (run,) = client.list_pipeline_runs(schedule_id=created["id"]).items
        assert str(run.id) == listed["last_run_id"]
        assert run.status == "failed"


def test_a_firing_that_was_killed_or_never_started_is_listed_as_failed(schedule, cli, table, monkeypatch):
    monkeypatch.setattr("sys.executable", "/removed/python")
    created = schedule().json
    Firing(status="running", started=datetime.now(UTC)).save(UUID(created["id"]))
    with firing_lock(created["name"]):
        assert "running" in cli("schedules", "list").out
    assert "It was killed" in cli("schedules", "list").out
    fire(table)
    (listed,) = cli("schedules", "list", "--json").json
    assert listed["last_status"] == "failed"
    assert "/removed/python" in listed["last_error"]


@pytest.mark.parametrize("pipeline", [["evaluate"], ["predict", "--output", "out.jsonl"]])
def test_evaluate_and_predict_are_scheduled_too(schedule, cli, table, tiny_model, orders, pipeline):
    job = ["--pipeline", *pipeline, "--model", tiny_model(), "--data", orders / "test.jsonl"]
    assert cli(*job, "--schedule", "@hourly", "--json").json["id"] in table.read_text()


def test_paths_become_absolute_and_other_names_stay(tiny_model):
    here = Path.cwd()
    Path("latest").symlink_to(tiny_model())
    Path("data").mkdir()
    for file in ("data/train.csv", "train.csv", "held.en", "held.de"):
        Path(file).touch()
    flags = {"data.path": "data", "data.train": "train.csv", "data.test": "held", "model.name": "latest"}
    fixed = config_for(None, with_absolute_paths(read_settings(flags=flags | {"output": "out.csv"}))).parameters
    assert fixed.data.path == f"{here}/data"
    assert fixed.data.train == "train.csv"
    assert fixed.data.test == f"{here}/held"
    assert fixed.model.name == f"{here}/latest"
    assert fixed.output == f"{here}/out.csv"
    remote = read_settings(flags={"data.path": "hf:a/b", "data.test": "dev", "model.name": "a/b"})
    assert with_absolute_paths(remote) == remote


def test_a_schedule_stores_what_was_asked_and_nothing_derived(schedule, tiny_model, orders, name):
    created = schedule("--set", "train.seed=7", "--set", "steps.train_model.settings.resources.cpu_count=1").json
    with connected() as client:
        (snapshot,) = client.list_snapshots(schedule_id=created["id"], named_only=False).items
        request = request_in(client.get_snapshot(snapshot.id))
    assert request.settings == {
        "parameters": {
            "name": name,
            "data": {"path": str(orders)},
            "model": {"name": str(tiny_model())},
            "train": {"seed": 7},
        },
        "steps": {"train_model": {"settings": {"resources": {"cpu_count": 1}}}},
    }


def test_a_snapshot_without_a_request_gives_back_the_options_of_its_steps(schedule):
    options = {
        "steps": {
            "train_model": {"settings": {"resources": {"cpu_count": 1, "memory": "1GB"}}, "environment": {"A": "b"}}
        },
        "settings": {"resources": {"gpu_count": 0}},
        "enable_cache": False,
        "tags": ["nightly"],
    }
    Path("options.yaml").write_text(json.dumps(options))
    created = schedule("--config", "options.yaml").json
    with connected() as client:
        (listed,) = client.list_snapshots(schedule_id=created["id"], named_only=False).items
        snapshot = client.get_snapshot(listed.id)
        snapshot.pipeline_configuration.extra.clear()
        snapshot.pipeline_configuration.parameters["decoding"] = {}  # as format 1 has it
        config = request_in(snapshot).resolve()
    assert config.model_dump(exclude={"parameters"}, exclude_defaults=True) == options


@pytest.mark.parametrize("folder", ["plain store", "50% é #1"])
def test_a_copy_of_a_store_leaves_the_originals_line_alone(table, tmp_path, folder):
    script, schedule_id = tmp_path / folder / "run.sh", UUID(int=1)
    script.parent.mkdir()
    script.touch()
    crontab.add(schedule_id, "0 3 * * *", script)
    crontab.remove(schedule_id)
    assert str(schedule_id) in table.read_text()

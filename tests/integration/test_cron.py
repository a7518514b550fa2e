"""A real cron daemon, on a private folder, fires a schedule of the installed wheel."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest
import tiny
from integration.services import ROOT, kill_tree, program, python, run, serving, wait_for

pytestmark = pytest.mark.slow

QUICK = [f"--set={key}={value}" for key, value in tiny.QUICK.items()]
USERS_LINE = "0 0 1 1 * true  # not gistline's\n"


@dataclass
class Infrastructure:
    """One installation, with its store and its data in a folder that has an awkward name."""

    command: list
    folder: Path

    def __call__(self, *arguments):
        return run(*self.command, *arguments, env=self.env, cwd=self.folder)

    @property
    def env(self):
        return {"ZENML_CONFIG_PATH": str(self.folder / "store")}

    def results(self):
        """Of the firings that have ended, oldest first: each log ends with its run's result."""
        logs = [log.read_text() for log in sorted(self.folder.glob("store/gistline/schedules/*/firing-*.log"))]
        assert not [log for log in logs if "Traceback" in log or "Error:" in log]
        return [json.loads(log[log.rindex("\n{\n") :]) for log in logs if log.endswith("\n}\n")]


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """The private folder that the `crontab` on PATH writes to."""
    (tmp_path / "tables").mkdir()
    (tmp_path / "crontab").write_text(f'#!/bin/sh\nexec {program("busybox")} crontab -c {tmp_path}/tables "$@"')
    (tmp_path / "crontab").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    subprocess.run([tmp_path / "crontab", "-"], input=USERS_LINE, text=True, check=True)
    return tmp_path / "tables"


@pytest.fixture
def wheel(tmp_path):
    """The command of a wheel installed in a new environment, which borrows this one's libraries."""
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv")
    run(sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--no-deps", *tmp_path.glob("*.whl"))
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert run(venv / "bin/python", "-c", "import steps; print(steps.__file__)").startswith(str(packages))
    return venv / "bin/gistline"


def new_site(command, folder, orders):
    shutil.copytree(orders, folder / "it's 100% data")
    return Infrastructure(command, folder)


def create(site, model, *more):
    job = ["--pipeline", "summarize", "--model", model, "--data", "it's 100% data", *QUICK, *more]
    return json.loads(site(*job, "--schedule", "* * * * *", "--json"))["id"]


def fire_now():
    """Runs the schedule's line as cron would, without the wait for the next minute. It yields to a firing of cron's."""
    run("env", "-i", "/bin/sh", "-c", run("crontab", "-l").splitlines()[-1].split(" ", 5)[5])


def test_first_data_unchanged_data_and_grown_data(tmp_path, tables, wheel, orders, tiny_model):
    site = new_site([wheel], tmp_path / "wheel's 100%", orders)
    schedule = create(site, tiny_model())

    with serving(
        tmp_path / "crond", ["env", "-i", program("busybox"), "crond", "-f", "-L", "/dev/stdout", "-c", tables]
    ):
        wait_for(site.results, "the daemon's firing")
        fire_now()
        first, second, *_ = wait_for(lambda: site.results()[1:] and site.results(), "two firings")
        assert first["version"] == 1
        assert first["promoted"] is True
        assert first["steps"]["train_model"] == "completed"
        assert second["version"] == 1
        assert second["promoted"] is False
        assert second["steps"]["train_model"] == "cached"
        grown = tiny.write_rows(site.folder / "grown", tiny.order_rows(150))
        grown.replace(site.folder / "it's 100% data" / "train.jsonl")
        fire_now()
        third, *_ = wait_for(lambda: [one for one in site.results() if one["version"] == 2], "a third")
        assert third["steps"]["train_model"] == "completed"
        assert "champion" in third["baselines"]
        assert third["rows"]["train"] > first["rows"]["train"]

    code = f"print(*[run.id for run in Client().list_pipeline_runs(schedule_id={schedule!r}).items])"
    assert {first["run_id"], third["run_id"]} <= set(python(code, site.env).split())

    zenml = Infrastructure([Path(sys.executable).with_name("zenml"), "pipeline", "schedule"], site.folder)
    site("schedules", "pause", schedule)
    assert run("crontab", "-l") == USERS_LINE
    zenml("activate", schedule)
    assert schedule in run("crontab", "-l")
    zenml("delete", schedule, "--yes")
    assert run("crontab", "-l") == USERS_LINE
    assert json.loads(site("schedules", "list", "--json")) == []


def test_a_killed_firing_is_resumed_by_the_next(tmp_path, tables, orders, tiny_model):
    site = new_site([sys.executable, ROOT / "run.py"], tmp_path / "site", orders)
    create(site, tiny_model(), "--set=train.max_steps=300", "--set=train.save_steps=20")
    line = shlex.split(run("crontab", "-l").splitlines()[-1])[5:]

    firing = subprocess.Popen(line, env={}, start_new_session=True)
    try:
        checkpoints = site.folder / "store/gistline/checkpoints"
        wait_for(lambda: firing.poll() is not None or any(checkpoints.glob("*/checkpoint-*")), "a checkpoint")
    finally:
        kill_tree(firing)
    (killed,) = json.loads(site("schedules", "list", "--json"))
    assert killed["last_status"] == "failed"
    assert "killed" in killed["last_error"]

    run("env", "-i", *line)
    (result,) = site.results()
    assert result["train"]["resumed_from_step"] >= 20
    status = python(f"print(Client().get_pipeline_run({killed['last_run_id']!r}).status.value)", site.env)
    assert status.split()[-1] == "failed"

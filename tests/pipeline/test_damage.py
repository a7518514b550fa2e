"""Versions whose files are damaged, and writes that fail."""

import errno
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import pytest
import tiny

import gistline
from gistline_core.home import home

pytestmark = pytest.mark.usefixtures("lean_runs")


def overwrite_a_weight(folder):
    with (folder / "model.safetensors").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(b"1234")


DAMAGE = {
    "model.safetensors is cut short": lambda folder: os.truncate(folder / "model.safetensors", 5000),
    "model.safetensors has changed": overwrite_a_weight,
    "gistline.json is gone": lambda folder: (folder / "gistline.json").unlink(),
    "its files are gone": lambda folder: shutil.rmtree(folder.parents[1]),
}


@pytest.mark.slow
def test_damage_is_named_and_the_same_run_repairs_it(summarize, cli, name):
    own = {"train.seed": 7001}  # weights that no other test shares
    result = summarize(settings=own).json
    answer = cli("predict", name, "send one red lamp.").out
    commands = (["predict", name, "text"], ["models", "export", name, "out"], ["models", "promote", f"{name}@1"])
    for cause, damage in DAMAGE.items():
        damage(Path(result["model_dir"]))
        for command in commands:
            assert cause in cli(*command).refusal
        assert list(Path().iterdir()) == [], cause

        result = summarize(settings=own).json
        assert result["version"] == 1, cause
        assert cli("predict", name, "send one red lamp.").out == answer, cause


def test_an_export_without_its_manifest_is_not_run_another_way(champion, cli):
    cli("models", "export", "orders", "out")
    Path("out/gistline.json").unlink()
    assert "gistline.json is gone" in cli("predict", "out", "text").refusal


def test_a_limit_on_file_sizes_is_explained(champion, command, tmp_path):
    import resource

    data = tiny.write_rows(tmp_path / "rows.jsonl", [{"text": "send one lamp", "note": "x" * 3_000_000}])
    gistline.load("orders")
    for arguments, limit in (
        (["models", "export", "orders", "out"], 50_000),
        (["predict", "orders", "--data", data, "--output", "out.csv"], 2_000_000),
    ):
        limited = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (limit, limit))
        done = subprocess.run(command(*arguments), preexec_fn=limited, capture_output=True, text=True)
        assert done.returncode == 1
        assert "could not be written" in done.stderr
        assert "Traceback" not in done.stderr
    assert not list(Path().iterdir())


def test_a_failed_registration_leaves_no_files(summarize, name, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("mlflow.MlflowClient.create_model_version", full)
    assert "No space left" in summarize().err
    assert list(home("mlflow", name).rglob("m-*")) == []

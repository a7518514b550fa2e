"""What a release stored opens whole today. Never remake an example to get these to pass: migrate it."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import tiny
from stored_example import EXAMPLES, FORGOTTEN, unpack

import gistline
from gistline_core.files import files_under, hash_folder
from gistline_core.home import home
from gistline_core.promotion.champion import roll_back
from gistline_core.registry.client import Registry
from gistline_core.registry.embedded_store import embedded_uri

SECOND = pytest.param("release_2", marks=pytest.mark.slow)
THIRD = pytest.param("release_3", marks=pytest.mark.slow)
SCHEDULES = ["summarize", "evaluate", "predict", "shards", "monitor", "search", "teacher"]
READ_THROUGH_ZENML = """
from gistline.cli import execute

assert execute(["schedules", "list"]) == 0
assert execute(["models", "show", "orders", "--stack", "gistline"]) == 0
"""
LOAD_EVERY_ARTIFACT = """
import json, pathlib, sys
from zenml.client import Client
from gistline import InputError

artifacts = Client().list_artifact_versions(size=1000).items
# `forget` deletes the tokens of a data set that held the text.
erased = [one for one in artifacts if one.name == "tokenized_data" and not pathlib.Path(one.uri).exists()]
assert len(erased) == int(sys.argv[1])
artifacts = [one for one in artifacts if one not in erased]
loaded = {one.name: one.load() for one in artifacts}
assert loaded["verdict"].reason.endswith(".") and len(loaded["evaluation"].findings) == 30
pathlib.Path(next(one.uri for one in artifacts if one.name == "verdict"), "format.json").write_text(
    '{"format_version": 99}'
)
try:
    [one.load() for one in artifacts]
except InputError as error:
    print(json.dumps([sorted(loaded), len(loaded["test_rows"]), loaded["evaluation"].summary.rows, str(error)]))
"""


@pytest.fixture
def own_store(tmp_path, monkeypatch):
    """For commands that do not start ZenML, whose client is bound to the tests' shared store."""
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(tmp_path / "store"))
    monkeypatch.setenv("_MLFLOW_SERVER_ARTIFACT_ROOT", str(tmp_path / "store"))
    return tmp_path


@pytest.fixture(params=["format_1", SECOND, THIRD])
def example(request, own_store):
    return unpack(EXAMPLES / f"{request.param}.tar.xz", own_store)


def in_each_store(first, second, third):
    """The cases of a test that expects a value of its own in each release's store."""
    return [
        ("format_1", first),
        pytest.param("release_2", second, marks=SECOND.marks),
        pytest.param("release_3", third, marks=THIRD.marks),
    ]


def cron_line(example, schedule):
    return (example / "bin" / "table").read_text().splitlines()[SCHEDULES.index(schedule)]


def fire(example, schedule="summarize", change=lambda command: command):
    subprocess.run(["/bin/sh", "-c", change(cron_line(example, schedule).split(" ", 5)[5])], env={})
    (record,) = example.glob("store/gistline/schedules/*/last.json")
    return json.loads(record.read_text())


def result_of(firing):
    log = Path(firing["log"]).read_text()
    assert firing["status"] == "completed", log
    return json.loads(log[log.rindex('{\n  "run_id"') :])


def state_of(folder):
    """The bytes of all files, and the mode and the time of the last change of every file and folder."""
    marks = {path: (path.stat().st_mode, path.stat().st_mtime_ns) for path in (folder, *folder.rglob("*"))}
    return hash_folder(folder), marks


def test_reading_a_moved_store_changes_nothing_and_writing_adopts_it(example, cli, monkeypatch):
    moved = (example / "store").rename(example / "moved ü")
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(moved))
    before = state_of(moved)
    assert len(cli("models", "list", "orders", "--json").json) == 2
    shown = cli("models", "show", "orders", "--json").json
    assert Path(shown["model_dir"]).is_relative_to(moved)
    assert Path(shown["report"]).is_file()
    assert cli("models", "export", "orders", "exported").code == 0
    assert Path("exported/README.md").is_file()
    assert cli("predict", "orders", "--data", example / "orders", "--output", "out.csv").code == 0
    assert cli("data", example / "orders").code == 0
    assert state_of(moved) == before

    registry = Registry.for_tracker()
    restored = roll_back(registry, "orders")[1]
    assert registry.client.get_logged_model(restored.model_id).artifact_location.startswith(moved.as_uri())
    assert moved.stat().st_mode & 0o777 == 0o700
    assert not (example / "store").exists()


@pytest.mark.parametrize("example", [SECOND, THIRD], indirect=True)
def test_zenml_reads_a_copied_store_without_a_change_to_it_or_to_the_original(example, monkeypatch):
    subprocess.run(["cp", "-a", example / "store", example / "copy"], check=True)
    monkeypatch.setenv("ZENML_CONFIG_PATH", str(example / "copy"))
    before = state_of(example / "store"), state_of(example / "copy")
    Path("read.py").write_text(READ_THROUGH_ZENML)
    done = subprocess.run([sys.executable, "read.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "gistline-summarize-orders: active" in done.stdout
    assert f"Model dir: {example / 'copy'}" in done.stdout
    assert (state_of(example / "store"), state_of(example / "copy")) == before


def test_the_registry_and_its_models(example, cli):
    listed = cli("models", "list", "orders", "--json").json
    assert [(one["version"], one["aliases"], one["promoted_by"]) for one in listed] == [
        (1, [], "gate"),
        (2, ["champion"], "hand"),
    ]
    for reference in ("orders@1", "orders"):
        scored = Path(cli("models", "show", reference, "--json").json["predictions"]).read_text().splitlines()
        sources, answers = ([json.loads(row)[key] for row in scored] for key in ("source", "prediction"))
        assert gistline.load(reference).predict(sources) == answers
    assert set(answers) == {"the customer"}
    assert roll_back(Registry.for_tracker(), "orders")[1].version == 1


@pytest.mark.parametrize(("example", "erased"), in_each_store(0, 0, 1), indirect=["example"])
def test_every_artifact_loads_and_a_newer_one_is_refused(example, erased):
    Path("load.py").write_text(LOAD_EVERY_ARTIFACT)
    done = subprocess.run([sys.executable, "load.py", str(erased)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    names, *rows, refusal = json.loads(done.stdout.splitlines()[-1])
    assert {"trained_weights", "packaged_model", "report", "run_result"} < set(names)
    assert rows == [30, 30]
    assert "chosen_model" in names
    assert "stored in format 99" in refusal


@pytest.mark.parametrize(("example", "step"), in_each_store(120, 121, 121), indirect=["example"])
def test_the_schedule_fires_and_takes_up_the_checkpoint(example, step):
    result = result_of(fire(example))
    assert result["version"] == 3
    assert result["train"]["resumed_from_step"] == step
    assert result["train"]["steps"] == 200
    assert result["promoted"] is True
    assert result["baselines"]["champion"]["gen_len"] == 2
    assert {"take_validation_rows", "compare_models", "evaluate_references"} <= set(result["steps"])
    with closing(sqlite3.connect(next(example.rglob("zenml.db")))) as database:
        query = (
            "SELECT s.name FROM pipeline_run r, pipeline_snapshot p, schedule s WHERE r.id = ? AND p.id = r.snapshot_id"
        )
        linked = database.execute(f"{query} AND s.id = p.schedule_id", [result["run_id"].replace("-", "")]).fetchall()
    assert linked == [("gistline-summarize-orders",)]


def test_the_evaluate_schedule_fires(example):
    result = result_of(fire(example, "evaluate"))
    assert result["version"] == 2
    assert result["rows"] == {"test": 30}
    assert result["metrics"]["gen_len"] == 3
    assert "orders@2" in Path(result["report"]).read_text()


def rows_as_in_format_1(path):
    """The rows of a file of predictions, without the columns that format 1 did not have."""
    rows = map(json.loads, path.read_text().splitlines())
    added = ("warnings", "confidence", "withheld")
    return [{column: cell for column, cell in row.items() if column not in added} for row in rows]


def test_the_predict_schedule_fires(example):
    written = rows_as_in_format_1(example / "answers.jsonl")
    (example / "answers.jsonl").unlink()
    assert result_of(fire(example, "predict"))["rows"]["predicted"] == 30
    assert rows_as_in_format_1(example / "answers.jsonl") == written


@pytest.mark.parametrize("example", [SECOND, THIRD], indirect=True)
def test_the_sharded_schedule_fires(example):
    (example / "sharded.jsonl").unlink()
    assert result_of(fire(example, "shards"))["rows"]["predicted"] == 30
    assert rows_as_in_format_1(example / "sharded.jsonl") == rows_as_in_format_1(example / "answers.jsonl")


@pytest.mark.parametrize("example", [SECOND, THIRD], indirect=True)
def test_the_monitor_schedule_reads_the_servers_records(example):
    assert result_of(fire(example, "monitor"))["rows"]["monitored"] == 12


@pytest.mark.parametrize("example", [SECOND, THIRD], indirect=True)
def test_the_search_schedule_fires_with_the_corrections(example):
    tiny.write_orders(example / "orders", train=80)
    result = result_of(fire(example, "search"))
    assert result["name"] == "searched"
    assert result["version"] == 2
    assert len(result["search"]["trials"]) == 2
    assert result["rows"]["train"] == 81
    assert "incumbent" in result["baselines"]


@pytest.mark.parametrize("example", ["release_3"], indirect=True)
def test_a_guard_keeps_its_promise_and_its_labels(example, cli):
    shown = cli("models", "show", "guarded", "--json").json
    assert shown["version"] == 2
    assert shown["guard"]["promise"]["max_error"] == 0.2
    assert shown["review"]["from_table"] == 30

    scored = [json.loads(row) for row in Path(shown["predictions"]).read_text().splitlines()]
    answers = gistline.load("guarded").predict([row["source"] for row in scored])
    assert answers == [None if row["withheld"] else row["prediction"] for row in scored]


@pytest.mark.parametrize("example", ["release_3"], indirect=True)
def test_a_version_still_waits_for_its_review(example, cli):
    shown = cli("models", "show", "reviewed@1", "--json").json
    assert shown["waiting"]["votes_needed"] == 14
    assert shown["review"]["wrong"]["total"] == 3


@pytest.mark.parametrize("example", ["release_3"], indirect=True)
def test_a_fallbacks_records_are_still_a_teachers_rows(example, cli):
    profile = cli(
        "data", example / "orders", "--json", settings={"data.corrections": example / "fallback_records"}
    ).json
    assert profile["origins"]["teacher"] == 1


@pytest.mark.parametrize("example", [THIRD], indirect=True)
def test_the_teachers_schedule_fires_without_the_forgotten_text(example):
    assert FORGOTTEN in (example / "texts" / "train.jsonl").read_text()
    result = result_of(fire(example, "teacher"))
    assert result["name"] == "guarded"
    assert result["rows"]["train"] == 106
    assert result["plan"]["budget_minutes"] == 30
    assert not [path for path in files_under(example / "store") if FORGOTTEN.encode() in path.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "pruned"), in_each_store("orders@1", "orders@1", "guarded@1; orders@1"), indirect=["example"]
)
def test_a_copy_is_pruned_and_the_original_stays_as_it_was(example, pruned, fresh_cli):
    (example / "bin" / "crontab").chmod(0o755)
    table = {"PATH": f"{example}/bin:/usr/bin:/bin", "ZENML_CONFIG_PATH": str(example / "a copy")}
    subprocess.run(["cp", "-a", example / "store", example / "a copy"], check=True)
    before = hash_folder(example / "store"), (example / "bin" / "table").read_text()
    job = ["--pipeline=summarize", f"--model={example}/tiny", f"--data={example}/orders", "--name=orders", "--json"]
    third = fresh_cli(*job, settings=tiny.QUICK, env=table).json
    assert third["promoted"] is True
    assert third["model_dir"].startswith(str(example / "a copy"))
    assert f"Deleted {pruned}" in fresh_cli("models", "prune", "--yes", env=table).out
    assert fresh_cli("schedules", "delete", "gistline-summarize-orders", env=table).code == 0
    assert (hash_folder(example / "store"), (example / "bin" / "table").read_text()) == before


@pytest.mark.slow
def test_a_moved_store_predicts_and_fires(example, fresh_cli, cli, monkeypatch):
    monkeypatch.setenv("ZENML_CONFIG_PATH", str((example / "store").rename(example / "moved")))
    (example / "bin" / "crontab").chmod(0o755)
    monkeypatch.setenv("PATH", f"{example}/bin:/usr/bin:/bin")
    assert cli("predict", "orders", "send one red lamp.").out == "the customer\n"
    scripts = example.glob("moved/gistline/schedules/*/fire.sh")
    (script,) = (path for path in scripts if path.parent.name in cron_line(example, "predict"))
    assert fresh_cli("schedules", "resume", script.parent.name).code == 0
    (line,) = (line for line in (example / "bin" / "table").read_text().splitlines() if script.parent.name in line)
    assert str(script) in line
    subprocess.run(["/bin/sh", "-c", line.split(" ", 5)[5]], env={})
    assert result_of(json.loads(script.with_name("last.json").read_text()))["rows"]["predicted"] == 30
    assert not (example / "store").exists()


@pytest.mark.parametrize("example", ["format_1"], indirect=True)
def test_a_newer_cron_line_is_refused(example):
    firing = fire(example, change=lambda command: re.sub(r"gistline-v\d+", "gistline-v99", command))
    assert firing["status"] == "failed"
    assert "stored in format 99" in firing["error"]


def test_a_newer_progress_file_or_model_folder_is_refused(example, cli):
    Path(".out.csv.progress").write_text('{"format_version": 99}\n')
    assert "format 99" in cli("predict", "orders", "--data", example / "orders", "--output", "out.csv").refusal
    assert cli("models", "export", "orders", "exported").code == 0
    Path("exported/gistline.json").write_text('{"format_version": 99}')
    assert "format 99" in cli("predict", "exported", "text").refusal


def test_the_store_of_an_older_mlflow_is_upgraded(own_store, cli):
    from alembic import command
    from alembic.script import ScriptDirectory
    from mlflow.store.db import utils

    home()
    config = utils._get_alembic_config(embedded_uri())
    utils.InitialBase.metadata.create_all(utils.create_sqlalchemy_engine(embedded_uri()))
    command.upgrade(config, ScriptDirectory.from_config(config).get_revision("head").down_revision)
    with closing(sqlite3.connect(own_store / "store/gistline/mlflow.db")) as database, database:
        database.execute("INSERT INTO registered_models (name) VALUES ('kept')")
    before = state_of(own_store / "store")
    assert Registry.for_tracker().names() == ["kept"]
    assert state_of(own_store / "store") == before
    assert Registry.for_tracker().client.get_registered_model("kept").name == "kept"


def test_the_store_of_a_newer_mlflow_is_refused(example, cli):
    with closing(sqlite3.connect(example / "store/gistline/mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = 'future'")
    assert "Upgrade MLflow" in cli("models", "list").refusal

import shutil
import subprocess
from pathlib import Path

import pytest
import tiny
from servers import wait_until

from gistline.launch.stack import connected
from gistline_core.home import home

pytestmark = pytest.mark.usefixtures("lean_runs")

RATES = "search.space.train.learning_rate"
SEARCH = {"train.learning_rate": 1e-6, "train.eval_strategy": "steps", "train.eval_steps": 30, "search.decoding": True}


@pytest.mark.slow
def test_a_search_leaves_a_bad_start_and_never_sees_the_test_rows(summarize, cli, registry, orders, name, tmp_path):
    settings = SEARCH | {RATES: "[1e-6, 1e-7, 0.01, 1e30]"}
    done = summarize("--search", 5, settings=settings)
    search, trials = (
        done.json["search"],
        {one["settings"]["train.learning_rate"]: one for one in done.json["search"]["trials"]},
    )
    assert next(iter(trials)) == 1e-6
    assert len(trials) == 4
    assert search["best"] == {"train.learning_rate": 0.01}
    assert trials[1e30]["state"] == "failed"
    assert done.json["promoted"] is True
    assert len(registry.versions(name)) == 1
    assert "finished by an earlier run" in done.err
    assert search["reason"] == "trial 1 is clearly worse in ROUGE-L"
    report = Path(done.json["report"]).read_text()
    assert "1e+30" in report
    assert f"It won since {search['reason']}." in report
    assert "It was chosen since" in report
    run = registry.client.get_run(registry.get(name).mlflow_run_id).info
    assert len(registry.client.search_runs([run.experiment_id], f"tags.`mlflow.parentRunId` = '{run.run_id}'")) == 4

    again = cli(
        "--pipeline", "summarize", "--data", orders, "--name", name, "--config", search["config"], "--json"
    ).json
    assert again["version"] == 1, "the same weights and decoding"

    other = shutil.copytree(orders, tmp_path / "other")
    tiny.write_rows(other / "test.jsonl", ({"text": f"clock {row}", "summary": "hello"} for row in range(12)))
    changed = summarize("--search", 5, data=other, settings=settings).json
    assert [(one["settings"], one["score"]) for one in changed["search"]["trials"]] == [
        (one["settings"], one["score"]) for one in search["trials"]
    ]
    with connected() as client:
        choices = [
            client.get_pipeline_run(one["run_id"]).steps["choose_decoding"].outputs["decoding_choice"][0].load()
            for one in (done.json, changed)
        ]
    assert choices[0] == choices[1]
    assert len(choices[0].tried) == 3


@pytest.mark.slow
def test_a_killed_search_goes_on_from_its_finished_trials(summarize, command, tiny_model, orders, name, tmp_path):
    settings, log = tiny.QUICK | {RATES: "{low: 0.001, high: 0.02, log: true}", "train.seed": 17}, tmp_path / "log"
    job = ("--pipeline", "summarize", "--data", orders, "--model", tiny_model(), "--name", name, "--search", 3)
    with log.open("w") as errors, subprocess.Popen(command(*job, settings=settings), stderr=errors) as search:
        wait_until(lambda: "Trial 2: train" in log.read_text())
        search.kill()
    before = set(home("checkpoints").glob("*/finished"))
    done = summarize("--search", 3, settings=settings).json
    assert done["steps"]["trial_1"] == "cached"
    assert done["steps"]["trial_3"] == "completed"
    assert done["version"] == 1
    assert before - set(home("checkpoints").glob("*/finished"))

    late = summarize("--search", 3, settings=settings | {"search.minutes": 0.001}).json
    assert len(late["search"]["trials"]) == 1


def test_a_space_that_cannot_work_is_refused_at_once(summarize):
    for key, value, cause in [
        ("train.lerning_rate", "[0.1]", "Did you mean learning_rate"),
        ("train.learning_rate", "[-1]", "greater than 0"),
        ("train.learning_rate", "0.1", "a list of values, or a range"),
        ("gate.level", "[0.5]", "cannot be searched"),
    ]:
        assert cause in summarize("--search", 2, settings={f"search.space.{key}": value}).refusal
    assert "needs --search N" in summarize(settings={RATES: "[0.1]"}).refusal

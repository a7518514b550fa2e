"""What the gate and the report say beyond the primary score."""

import json
import re
import shutil
from pathlib import Path

import pytest
import tiny

from gistline_core.inference.manifest import DEFAULT_JUDGE
from gistline_core.promotion.verdict import Better
from gistline_core.scoring.timing import ROUNDS

pytestmark = pytest.mark.usefixtures("lean_runs")

METRIC = """
def brevity(prediction, row):
    assert row["shop"] in ("north", "<b>south</b>")
    return 100 - 10 * len(prediction.split())
"""


def failed(result):
    return [check["name"] for check in result["checks"] if not check["passed"]]


def orders_with(folder, summary, test_summary=None):
    """Orders with a shop, and with today's system's outputs."""
    folder.mkdir()
    for seed, (split, count) in enumerate({"train": 96, "validation": 12, "test": 30}.items()):
        rows = [
            {
                "id": number,
                "shop": ["north", "<b>south</b>"][number % 2],
                "today": f"{row['summary']} now" if number else "",
                "text": row["text"],
                "summary": (test_summary if split == "test" and test_summary else summary)(row),
            }
            for number, row in enumerate(tiny.order_rows(count, seed))
        ]
        tiny.write_rows(folder / f"{split}.jsonl", rows)
    return folder


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    return orders_with(tmp_path_factory.mktemp("shops") / "data", lambda row: row["summary"])


@pytest.mark.slow
def test_a_gain_that_comes_with_invented_numbers_is_refused(summarize, tmp_path, cli, name):
    def truth(row):
        return row["summary"]

    assert summarize(data=orders_with(tmp_path / "a", lambda row: "the customer", truth)).json["promoted"]
    run = summarize(data=orders_with(tmp_path / "b", lambda row: f"{row['summary']} 7", truth))
    assert run.json["promoted"] is False
    assert run.json["comparison"]["gain"] > 10
    assert run.json["reason"].startswith(f"It is less faithful than the champion {name}@1: 100% of its summaries")
    assert set(run.json["references"]) == {"unsupported", "copied", "gen_words"}
    assert run.json["references"]["unsupported"] == 0
    assert all({"copied", "gen_words", "omitted"} <= set(scores) for scores in run.json["baselines"].values())
    assert "30 of 30 summaries (100%)" in run.err

    assert cli("models", "promote", f"{name}@2", "--reason", "7 is our code").code == 0
    assert cli("models", "rollback", name, "--reason", "it is not").code == 0
    notes = cli("models", "show", f"{name}@2", "--json").json["notes"]
    assert [note[12:] for note in notes] == ["Promoted by hand: 7 is our code", "Rolled back: it is not"]


def test_a_first_model_that_invents_stays_a_challenger(summarize, tmp_path, registry, name):
    data = orders_with(tmp_path / "a", lambda row: f"{row['summary']} 7", lambda row: row["summary"])
    result = summarize(data=data).json
    assert failed(result) == ["supported"]
    assert "against 0% of the references" in result["reason"]
    assert registry.get(f"{name}@1").aliases == ["challenger"]


@pytest.mark.slow
def test_a_version_is_judged_again_until_it_is_the_champion(summarize, shops, cli, name):
    summarize(data=shops, settings={"generate.max_new_tokens": 2})
    no_judge = summarize(data=shops, settings={"score.judge": DEFAULT_JUDGE, "report.text": "false"})
    assert "the gate replaces no champion" in no_judge.err
    assert failed(no_judge.json) == ["judged"]

    again = summarize(data=shops, settings={"gate.incumbent": "today", "score.metrics": "[chrf]"}).json
    assert again["version"] == 2
    assert again["promoted"] is True
    assert next(check for check in again["checks"] if check["name"] == "better")["tries"] == 1
    assert "the incumbent (today): ROUGE-L" in again["reason"]

    shown = cli("models", "show", name, "--json").json
    assert [verdict["reason"] for verdict in shown["verdicts"]] == [no_judge.json["reason"], again["reason"]]
    assert shown["metrics"] == again["metrics"]
    assert f"It beats the champion {name}@1" in Path(shown["model_card"]).read_text()
    report = Path(shown["report"]).read_text()
    assert "Promoted to champion" in report
    assert "customer" not in report


def test_speed_is_judged_by_rounds_of_timing(summarize, shops):
    result = summarize(data=shops, settings={"gate.metric": "seconds", "gate.min_gain": 1000}).json
    assert failed(result) == ["faster"]
    assert result["comparison"]["rows"] == ROUNDS


def test_a_dry_run_finds_an_incumbent_that_only_the_test_file_has(summarize, shops, tmp_path):
    data = tiny.write_orders(tmp_path / "data")
    shutil.copy(shops / "test.jsonl", data)
    assert summarize("--dry-run", data=data, settings={"gate.incumbent": "today"}).json["rows"]["test"] == 30


@pytest.mark.slow
def test_a_users_function_decides_and_two_versions_are_compared(summarize, shops, cli, name):
    Path("mine.py").write_text(METRIC)
    summarize(data=shops)
    own = {"gate.metric": "mine.py:brevity", "generate.max_new_tokens": 2, "score.slices": "[shop]"}
    result = summarize(data=shops, settings=own).json
    assert result["promoted"] is True
    assert result["comparison"]["metric"] == "brevity"
    assert result["metrics"]["brevity"] == 80
    assert {value: (one["rows"], one["brevity"]) for value, one in result["slices"]["shop"].items()} == {
        "north": (15, 80),
        "<b>south</b>": (15, 80),
    }
    assert "30 of 30 outputs reached their length limit" in " ".join(result["warnings"])

    Path("mine.py").write_text(METRIC.replace("100", "200"))
    again = summarize(data=shops, settings=own | {"gate.metric": "mine:brevity"}).json
    assert again["metrics"]["brevity"] == 180
    assert again["steps"]["predict_with_model"] == "cached"

    Path("mine.py").write_text("raise SystemExit('a stored config must not be run')")
    models = ("models", "compare", f"{name}@1", f"{name}@2", "--json")
    compared = cli(*models, "--output", "two.html", settings={"score.judge": "off"}).json
    assert compared["settings"]["generate.max_new_tokens"] == [12, 2]
    assert compared["comparison"]["ours"] == result["metrics"]["rougeL"]
    assert set(compared["slices"]) == {"shop"}
    assert "Settings that differ" in Path("two.html").read_text()
    assert cli(*models, "--data", shops / "validation.jsonl").json["comparison"]["rows"] == 12


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"gate.metric": "gone.py:f"}, "no such file"),
        ({"gate.floors.mine.py:wrong": 1}, "must be a function that takes"),
        ({"score.slices": "[town]"}, "no test row has a value in 'town'"),
        ({"gate.incumbent": "llm"}, "they have: id, shop"),
        ({"gate.metric": "faithfulness"}, "needs a judge"),
    ],
)
def test_mistakes_show_before_training(summarize, shops, settings, cause):
    Path("mine.py").write_text("def wrong(text): return 1")
    assert cause in summarize(data=shops, settings=settings | {"train.learning_rate": 1e30}).refusal


@pytest.mark.slow
def test_the_incumbent_is_the_one_to_beat_and_limits_hold(summarize, shops):
    result = summarize(data=shops, settings={"gate.incumbent": "today"}).json
    assert result["promoted"] is False
    assert result["baselines"]["incumbent"]["rougeL"] > 90
    assert result["comparison"]["rows"] == 29
    assert "is worse than the incumbent (today)" in result["reason"]
    assert result["decision"]["answer"].startswith("Keep the incumbent (today)")
    short = {"generate.max_new_tokens": 3, "gate.floors.at_limit": 10}
    assert "% at limit of 100.0 is over the allowed 10" in summarize(data=shops, settings=short).json["reason"]
    sliced = {
        "generate.max_new_tokens": 4,
        "gate.incumbent": "today",
        "gate.max_slice_drop": 1,
        "score.slices": "[shop]",
    }
    assert "worse than the incumbent (today) where shop is" in summarize(data=shops, settings=sliced).json["reason"]


def test_tries_are_counted_and_a_report_can_leave_the_data_out(summarize, shops, tiny_model, cli, name):
    judge = {"score.judge": tiny_model("judge"), "score.judge_rows": 6}
    settings = judge | {"score.slices": "[shop]", "report.text": "false"}
    shops = Path(shutil.copytree(shops, "shops"))
    rows = [json.loads(line) for line in (shops / "test.jsonl").read_text().splitlines()]
    tiny.write_rows(shops / "test.jsonl", [rows[0] | {"text": f"{rows[0]['text']} 李"}, *rows[1:]])
    for tokens in (12, 11, 10):
        decoding = {"generate.max_new_tokens": tokens, "generate.num_beams": 1}
        result = summarize(data=shops, settings=settings | decoding).json
    from zenml.client import Client

    assert Client().get_pipeline_run(result["run_id"]).steps["promote_model"].output.load().first(Better).tries == 2
    assert all(
        "faithfulness" in scores for scores in (result["metrics"], result["references"], *result["baselines"].values())
    )
    assert (
        sum(
            json.loads(line)["faithfulness"] is not None
            for line in Path(result["predictions"]).read_text().splitlines()
        )
        == 6
    )
    assert result["truth"].startswith("The judge cannot tell")  # this one knows only the two answers that load it
    assert result["wrong"] is None
    assert "The judge cannot tell" in Path(result["report"]).read_text()
    assert cli("models", "export", f"{name}@3", "out").code == 0
    shared = [Path("out/README.md"), *Path("out/evidence").iterdir()]
    assert {path.name for path in shared} == {"README.md", "config.json", "evaluation.json"}
    assert "--set generate.num_beams=1" in Path("out/README.md").read_text()
    assert not re.search(
        "customer|south|lamp|chair|李", "".join(path.read_text() for path in [*shared, Path(result["report"])])
    )

"""Runs on an LLM's outputs end with an answer on whether the model can replace it."""

import json
from pathlib import Path

import pytest
import tiny

pytestmark = pytest.mark.usefixtures("lean_runs")

USAGE = {"prompt_tokens": "600", "completion_tokens": "100", "response_seconds": "2.5"}


def orders_with(folder, cells):
    """The usual orders, so that their training is cached, with further cells in each row."""
    for file in tiny.write_orders(folder).iterdir():
        rows = map(json.loads, file.read_text().splitlines())
        tiny.write_rows(file, [row | cells(row) for row in rows])
    return folder


def test_an_llms_references_give_an_answer_that_blocks_only_if_it_is_named(summarize, tmp_path, cli, name):
    logs = orders_with(tmp_path / "logs", lambda row: USAGE | {"written_by": "teacher", "llm": row["summary"]})
    named = summarize(data=logs, settings={"gate.incumbent": "llm"}).json
    assert named["promoted"] is False
    assert named["comparison"]["metric"] == "unsupported"
    assert "ROUGE" not in named["reason"]
    assert "rougeL" not in named["baselines"]["incumbent"]

    result = summarize(data=logs).json
    assert result["promoted"] is True
    assert result["decision"]["answer"].startswith("Keep your LLM")
    assert result["decision"]["llm"]["seconds"] == 2.5
    assert result["decision"]["model"]["seconds"] > 0
    assert "agreement with the teacher" in result["warnings"][0]
    card = Path(cli("models", "show", name, "--json").json["model_card"]).read_text()
    assert "**Keep your LLM" in card
    assert "| Cost of 1,000 answers | unknown: set cost.machine\\_hour |" in card


@pytest.mark.slow
def test_a_teachers_text_is_the_llms_side_without_a_flag(summarize, tmp_path, tiny_model):
    data = orders_with(tmp_path / "data", lambda row: USAGE | {"teacher_summary": f"{row['summary']} now"})
    prices = {"cost.prompt_tokens": 1, "cost.completion_tokens": 4, "cost.machine_hour": 0}
    settings = prices | {"gate.margin": 50, "score.judge": tiny_model("judge"), "gate.keep_faithful": False}
    result = summarize(data=data, settings=settings).json
    decision = result["decision"]
    assert decision["answer"] == "The model is good enough to replace your LLM, and cheaper."
    assert decision["comparison"]["theirs"] == result["baselines"]["incumbent"]["rougeL"]
    assert decision["llm"]["cost_of_1000"] == pytest.approx(1)
    assert 0 < decision["model"]["judge_seconds"] < decision["model"]["seconds"]
    assert not any("agreement" in warning for warning in result["warnings"])


@pytest.mark.slow
def test_an_evaluation_adds_prices_on_the_rows_that_are_new_to_the_model(champion, cli, tmp_path):
    rows = [*tiny.order_rows(20, seed=0), *tiny.order_rows(30, seed=2)]
    logs = tiny.write_rows(tmp_path / "logs.jsonl", [row | USAGE | {"written_by": "teacher"} for row in rows])
    evaluate = ("--pipeline", "evaluate", "--model", "orders", "--data", logs, "--json")
    prices = {"cost.prompt_tokens": 1, "cost.completion_tokens": 4, "cost.machine_hour": 0.1, "score.judge": "off"}

    result = cli(*evaluate, settings=prices).json
    assert result["rows"]["left_out"] >= 20
    assert result["decision"]["comparison"]["rows"] == result["rows"]["test"]
    assert result["decision"]["llm"]["cost_of_1000"] == pytest.approx(1)
    assert result["decision"]["model"]["timed_alone"] is True

    named = cli(*evaluate, settings=prices | {"gate.incumbent": "summary"}).json
    assert named["decision"]["answer"].startswith("Keep the incumbent (summary)")
    assert "rougeL" not in named["baselines"]["incumbent"]

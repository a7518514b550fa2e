"""A teacher in the training pipeline."""

import json
from pathlib import Path

import pytest
import tiny
from chat_stand_in import completion, error, summary_of

from gistline_core.batch.teacher.labelling import Label
from gistline_core.batch.teacher.splits import unlabelled_sources, with_labels, write_labels
from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.home import zenml_folder
from gistline_core.tasks import TASKS


@pytest.fixture
def taught(summarize, llm, name):
    def run(*more, rows, settings=None):
        data = tiny.write_rows(Path("rows.jsonl"), rows)
        own = {"teacher.model": name, "train.max_steps": 2} | (settings or {})
        return summarize("--teacher", llm.url, *more, data=data, settings=own)

    return run


def unlabelled(count, seed=40):
    return [{"text": row["text"]} for row in tiny.order_rows(count, seed)]


def references_in(result):
    return [json.loads(line)["targets"][0] for line in Path(result["predictions"]).read_text().splitlines()]


def test_a_dry_run_counts_only_the_rows_that_would_be_trained_on(taught, llm):
    plan = taught("--dry-run", rows=[*tiny.order_rows(40), *unlabelled(100)], settings={"data.max_train_rows": 30}).json
    assert plan["rows"]["train"] == 30
    assert plan["teacher"]["requests"] == 30 - (40 - plan["rows"]["test"] - plan["rows"]["validation"])
    assert "Cost" in plan["facts"]
    assert not llm.requests


def test_peoples_test_rows_are_sent_only_for_a_comparison(taught):
    def plan(settings):
        return taught("--dry-run", rows=[*tiny.order_rows(40), *unlabelled(30)], settings=settings)

    plain = plan({})
    assert "gate.margin" in plain.err
    for settings in ({"gate.margin": 2}, {"gate.incumbent": "teacher_summary"}):
        compared = plan(settings)
        assert compared.json["teacher"]["requests"] == plain.json["teacher"]["requests"] + plain.json["rows"]["test"]
        assert "gate.margin" not in compared.err


def test_a_cap_is_not_started_anew_by_retries_of_the_step(taught):
    settings = {"teacher.max_requests": 5, "steps.label_rows.retry.max_retries": 3}
    assert "steps.label_rows.retry" in taught(rows=unlabelled(80), settings=settings).refusal


@pytest.mark.slow
@pytest.mark.usefixtures("lean_runs")
def test_a_margin_gives_a_decision_against_the_teachers_unchecked_answers(taught, llm, only_rules):
    references = list(tiny.order_rows(24))
    tested = {row["text"] for row in references}
    llm.respond = lambda request: completion("they ordered 70 lamps") if request.text in tested else None
    settings = only_rules | {"gate.margin": 2, "score.metrics": "[rougeL, unsupported]"}
    result = taught(rows=[*references, *unlabelled(30)], settings=settings).json
    assert sum(text in tested for text in llm.texts) == result["rows"]["test"]
    assert all(reference.startswith("the customer wants") for reference in references_in(result))
    assert result["decision"]["margin"] == 2
    assert result["decision"]["llm"]["name"] == "your LLM"


def test_labelled_test_rows_know_their_target_column(tmp_path):
    data = DataSettings(path=str(tiny.write_rows(Path("rows.jsonl"), [*tiny.order_rows(40), *unlabelled(40)])))
    splits, profile = load_splits(data, TASKS["summarize"].columns, Path.cwd(), unlabelled=True)
    labels = write_labels(dict.fromkeys(unlabelled_sources(splits), Label("a lamp")), Path("labels.arrow"))
    labelled, _ = with_labels(splits, profile, labels, "big", tmp_path)
    assert labelled.with_columns("test").target_columns() == ["summary"]


def test_only_a_summarizer_has_a_teacher(cli, llm):
    assert "summarize" in cli("--pipeline", "translate", "--teacher", llm.url, "--dry-run").refusal


@pytest.mark.slow
@pytest.mark.usefixtures("lean_runs")
def test_the_step_is_cached_unless_a_text_failed(taught, llm):
    rows = [*tiny.order_rows(40), *unlabelled(30)]
    assert "teacher.max_requests" in taught(rows=rows, settings={"teacher.max_requests": 10}).refusal
    assert len(llm.requests) == 10

    failing = next(row["text"] for row in rows[40:] if row["text"] not in llm.texts)
    llm.respond = lambda request: error(400) if request.text == failing else None
    first = taught(rows=rows)
    assert "1 × rejected" in first.err
    assert "gate.margin" in first.err
    assert all(reference.startswith("the customer wants") for reference in references_in(first.json))

    llm.respond = lambda request: None
    llm.requests.clear()
    second = taught(rows=rows).json
    assert llm.texts == [failing]
    assert second["rows"]["train"] == first.json["rows"]["train"] + 1
    assert taught(rows=rows).json["steps"]["label_rows"] == "cached"


@pytest.mark.slow
def test_texts_alone_train_a_model_and_forget_reaches_the_teachers_cache(taught, label, cli, llm, name):
    def files_with(word):
        return [file for file in zenml_folder().rglob("*") if file.is_file() and word.encode() in file.read_bytes()]

    person = "q" + "".join(chr(ord("a") + int(digit, 16)) for digit in name.removeprefix("model-"))
    rows = [{"text": f"hello, {person} here. send one red lamp."}, *unlabelled(80)]
    result = taught(rows=rows).json
    assert set(references_in(result)) <= {summary_of(row["text"]) for row in rows}
    assert files_with("key-for-the-test") == []

    assert "teacher" in cli("forget", "--text", person, "--yes", "--json").json["places"]
    assert files_with(person) == []
    llm.requests.clear()
    again = label(path="rows.jsonl").json
    assert again["left_out"] == {"forgotten": 1}
    assert not llm.requests, "the command shares the step's cache"

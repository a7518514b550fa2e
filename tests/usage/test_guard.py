"""The guard as users meet it: on every route, stored with a version, and chosen from labels."""

import csv
import json
import shutil
from pathlib import Path

import mlflow
import pytest
import tiny
from pyarrow import parquet

import gistline
from gistline_core.batch.journal import Journal, PredictionJob
from gistline_core.config import DataSettings, Parameters, load_config
from gistline_core.inference.device import Device
from gistline_core.inference.generator import Generator
from gistline_core.inference.manifest import DEFAULT_JUDGE, Guard, Promise
from gistline_core.inference.outputs import Output
from gistline_core.models.folder import fingerprint, read_manifest
from gistline_core.registry.guarding import _labelled_confidences
from gistline_core.registry.label_table import take_labels
from gistline_core.registry.labels import Label
from gistline_core.registry.registration import register
from gistline_core.registry.version import Lineage

TEXT = "please send one red lamp today."
STRICT = {"guard.threshold": 100, "score.judge": "off"}
PROMISING = {"guard.max_error": 0.2, "score.judge": "off"}


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def label(registry, model, count=60, wrong=20):
    """Labels a version's summaries, and calls the least confident wrong. Returns the lowest confidence of the rest."""
    texts = [row["text"] for row in tiny.order_rows(count, seed=11)]
    outputs = gistline.load(model, settings={"guard.threshold": "off"}).run(texts)
    lowest_right = sorted(output.confidence for output in outputs)[wrong]
    rows = [
        {"source": text, "summary": output.text, "faithful": output.confidence >= lowest_right}
        for text, output in zip(texts, outputs, strict=True)
    ]
    take_labels(registry, registry.get(model), str(tiny.write_rows(Path("labels.jsonl"), rows)), DataSettings())
    return lowest_right


@pytest.fixture
def version(champion, registry, name):
    """A copy of the champion under this test's own name, which it may label."""
    original = registry.get("orders@1")
    folder = Path(shutil.copytree(registry.folder(original), "copy"))
    lineage = Lineage(**original.model_dump() | {"fingerprint": fingerprint(folder)})
    copy = register(registry, name, folder, lineage, {}, "test")
    registry.client.log_dict(copy.mlflow_run_id, registry.parameters(original), "config.json")
    return str(copy)


def test_one_withheld_text_is_neither_a_summary_nor_an_empty_one(champion, cli):
    plain = cli("predict", "orders", TEXT, settings=STRICT)
    assert plain.code == 1
    assert plain.out == ""
    assert "withheld" in plain.err
    assert "customer" not in plain.err

    answered = cli("predict", "orders", TEXT, "--json").json
    withheld = cli("predict", "orders", TEXT, "--json", settings=STRICT).json
    assert not answered["withheld"]
    assert withheld == answered | {"text": "", "withheld": True, "warnings": Output(withheld=True).warnings}
    assert gistline.load("orders", settings=STRICT).predict([TEXT, ""]) == [None, ""]


@pytest.mark.parametrize("suffix", ["jsonl", "csv", "parquet"])
def test_a_file_marks_what_is_withheld(champion, cli, suffix):
    tiny.write_rows(Path("in.jsonl"), [{"text": TEXT}, {"text": ""}])
    done = cli("predict", "orders", "--data", "in.jsonl", "--output", f"out.{suffix}", settings=STRICT)
    assert "1 of 2 answers are withheld" in done.err
    if suffix == "csv":
        rows = list(csv.DictReader(Path("out.csv").read_text(encoding="utf-8-sig").splitlines()))
        expected = [("", "true"), ("", "false")]
    else:
        rows = read_lines("out.jsonl") if suffix == "jsonl" else parquet.read_table("out.parquet").to_pylist()
        expected = [(None, True), ("", False)]
    assert [(row["prediction"], row["withheld"]) for row in rows] == expected
    assert 0 < float(rows[0]["confidence"]) < 100


def test_a_users_own_confidence_keeps_its_name_and_an_earlier_outputs_makes_way(champion, cli):
    tiny.write_rows(Path("own.jsonl"), [{"text": TEXT, "confidence": "high"}])
    cli("predict", "orders", "--data", "own.jsonl", "--output", "out.jsonl")
    (row,) = read_lines("out.jsonl")
    assert row["confidence"] == "high"
    assert 0 < row["prediction_confidence"] < 100

    earlier = {"text": TEXT, "prediction": "old", "model_version": "old@1", "confidence": -1, "withheld": True}
    cli("predict", "orders", "--data", tiny.write_rows(Path("old.jsonl"), [earlier]), "--output", "out.jsonl")
    (again,) = read_lines("out.jsonl")
    assert again["input_confidence"] == -1
    assert again["confidence"] == row["prediction_confidence"]


def test_a_progress_file_keeps_a_confidence_of_zero(champion):
    job = PredictionJob(revision="0", manifest=read_manifest(Path(champion.model_dir)), rows_fingerprint="0")
    Journal(Path("progress"), job).add([Output(confidence=0.0, withheld=True)])
    (resumed,) = Journal(Path("progress"), job).outputs()
    assert resumed.confidence == 0
    assert resumed.withheld


def test_plain_mlflow_takes_a_threshold(champion, registry):
    location = registry.location(registry.get("orders@1"))
    model = mlflow.pyfunc.load_model(location, model_config=STRICT)
    assert model.predict([TEXT, ""]) == [None, ""]
    assert model.predict([TEXT], params={"warnings": True})[0]["withheld"]

    predictor = model.unwrap_python_model().predictor
    promise = Promise(max_error=0.1, certainty=0.9, labels=100, answered=50, wrong=1, device="cpu")
    predictor.manifest = predictor.manifest.with_guard(Guard(threshold=0, promise=promise))
    assert model.predict([TEXT])[0]
    with pytest.raises(ValueError, match="only for the stored decoding"):
        model.predict([TEXT], params={"max_new_tokens": 3})


@pytest.mark.parametrize(
    ("pipeline", "settings", "message"),
    [
        ("summarize", {"guard.max_error": 0.1}, "train.num_train_epochs=0"),
        ("summarize", {"guard.threshold": 50, "score.judge": "http://127.0.0.1:1/v1"}, "cannot be an endpoint"),
        ("mlm", {"guard.threshold": 50}, "for summaries and translations"),
    ],
)
def test_a_run_refuses_an_impossible_guard_at_once(cli, tiny_model, pipeline, settings, message):
    assert message in cli("--pipeline", pipeline, "--model", tiny_model(), settings=settings).refusal


def test_a_guard_has_the_versions_own_judge_unless_one_is_named(champion):
    assert gistline.load("orders", settings={"guard.threshold": 50})._predictor.manifest.guard == Guard(threshold=50)
    for named in ({}, {"score.judge": DEFAULT_JUDGE}):
        parameters = load_config(flags={"guard.threshold": 50} | named).parameters
        in_a_step = Parameters.model_validate_json(parameters.model_dump_json())
        assert ("judge" in in_a_step.score.model_fields_set) == bool(named)


def test_a_label_of_another_summary_counts_as_wrong(champion, registry):
    (summary,) = gistline.load("orders").predict([TEXT])
    labels = [Label(source=TEXT, summary=text, faithful=True) for text in (summary, "Another.")]
    labelled = _labelled_confidences(registry.pin("orders@1"), registry, labels, Device())
    assert [is_wrong for _, is_wrong in labelled] == [False, True]


def test_max_error_is_refused_before_any_weights_are_loaded(champion, cli, monkeypatch):
    monkeypatch.setattr("gistline_core.models.loading.open_predictor", None)
    refusal = cli("predict", "orders", TEXT, settings={"guard.max_error": 0.1}).refusal
    assert "at least 23 labels" in refusal
    assert "review orders@1" in refusal
    assert "registered version" in cli("predict", champion.model_dir, TEXT, settings=PROMISING).refusal


def test_max_error_chooses_the_threshold_from_the_labels_once(version, registry, cli, monkeypatch):
    lowest_right = label(registry, version)
    guard = gistline.load(version, settings=PROMISING)._predictor.manifest.guard
    assert guard.promise.labels == 60
    assert 40 <= guard.promise.answered < 50
    assert guard.threshold <= lowest_right

    assert (
        "the labels do not apply"
        in cli("predict", version, TEXT, settings=PROMISING | {"generate.max_new_tokens": 2}).refusal
    )
    assert "cannot promise" in cli("predict", version, TEXT, settings=PROMISING | {"guard.max_error": 0.05}).refusal

    read, run = [], Generator.run_with_drafts
    monkeypatch.setattr(Generator, "run_with_drafts", lambda *given: read.extend(given[1]) or run(*given))
    assert "at most 20% of those answers are wrong" in cli("predict", version, TEXT, "--json", settings=PROMISING).err
    assert read == [TEXT]


@pytest.mark.slow
def test_a_stored_guard_applies_everywhere_and_is_not_inherited(summarize, name, cli, tiny_model, lean_runs):
    judge = tiny_model("judge")
    first = summarize().json
    guarded = summarize(settings={"guard.threshold": 100, "score.judge": judge, "score.judge_rows": 2}).json
    assert guarded["steps"]["train_model"] == "cached"
    assert guarded["version"] == 2
    assert guarded["metrics"]["rougeL"] == first["metrics"]["rougeL"]
    assert "30 of 30 answers are withheld" in " ".join(guarded["warnings"])
    assert all(row["prediction"] and row["withheld"] for row in read_lines(guarded["predictions"]))
    assert all(0 < row["confidence"] < 100 for row in read_lines(first["predictions"]))

    assert cli("models", "export", f"{name}@2", "exported").code == 0
    assert gistline.load("exported").predict([TEXT]) == [None]
    assert gistline.load("exported", settings={"guard.threshold": "off"}).predict([TEXT])[0]

    assert guarded["promoted"]
    assert summarize().json["champion"] == 2  # the run that made the unguarded twin
    child = summarize(model=name, settings={"train.max_steps": 2})
    assert "has a guard, and the new model gets none" in child.err
    assert f"{name}@2" in child.json["reason"]
    assert read_manifest(Path(child.json["model_dir"])).guard is None


@pytest.mark.slow
def test_a_chosen_threshold_is_stored_in_a_new_version(version, registry, summarize, name, cli, lean_runs):
    label(registry, version)
    untrained = {"train.max_steps": "null", "train.num_train_epochs": 0}
    stored = summarize(model=version, settings=untrained | PROMISING).json
    guard = read_manifest(Path(stored["model_dir"])).guard
    assert stored["version"] == 2
    assert guard.promise.max_error == 0.2
    assert gistline.load(stored["model_dir"], settings=PROMISING)._predictor.manifest.guard == guard
    assert "no longer promised" in cli("predict", f"{name}@2", TEXT, "--json", settings={"generate.num_beams": 2}).err

    tiny.write_rows(Path("in.jsonl"), tiny.order_rows(30, seed=5))
    job = ("--pipeline", "predict", "--model", version, "--data", "in.jsonl", "--output", "out.jsonl")
    assert cli(*job, settings=PROMISING | {"shards": 2}).code == 0
    rows = read_lines("out.jsonl")
    assert [row["withheld"] for row in rows] == [row["confidence"] < guard.threshold for row in rows]
    assert {row["withheld"] for row in rows} == {True, False}

    evaluated = cli("--pipeline", "evaluate", "--model", version, "--data", "in.jsonl", "--json", settings=PROMISING)
    assert "answers are withheld" in " ".join(evaluated.json["warnings"])

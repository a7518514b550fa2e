import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
from transformers import AutoModelForSeq2SeqLM

from gistline.launch.stack import connected
from gistline_core.home import home

EXPENSIVE = (
    "tokenize_data",
    "train_model",
    "predict_with_model",
    "predict_with_base",
    "predict_with_champion",
    "evaluate_lead",
)


def ran(result):
    return {step for step in EXPENSIVE if result["steps"][step] == "completed"}


def test_a_first_run_beats_the_untuned_model_and_becomes_the_champion(champion, registry):
    assert champion.name == "orders"
    assert champion.version == 1
    assert champion.promoted is True
    assert champion.metrics["rougeL"] > champion.baselines["base"]["rougeL"] + 50
    assert set(champion.baselines) == {"base", "lead"}
    assert champion.rows == {"train": 96, "validation": 12, "test": 30}
    assert champion.train["steps"] == 60
    assert champion.train["resumed_from_step"] is None
    assert len(Path(champion.predictions).read_text().splitlines()) == 30
    assert AutoModelForSeq2SeqLM.from_pretrained(champion.model_dir).generation_config.max_new_tokens == 12
    assert registry.champion("orders").promoted_by == "gate"


def test_a_version_leads_back_to_its_run_data_config_and_base(champion, registry, tiny_model):
    version = registry.get("orders")
    assert version.zenml_run_id == champion.run_id
    assert version.base_model == str(tiny_model())
    files = Path(registry.files(version))
    assert json.loads((files / "config.json").read_text())["parameters"]["train"]["max_steps"] == 60
    assert {"report.html", "model_card.md", "predictions.jsonl"} <= {path.name for path in files.iterdir()}
    losses = registry.client.get_metric_history(version.mlflow_run_id, "loss")
    assert sorted(point.step for point in losses) == [1, 10, 20, 30, 40, 50, 60]
    assert registry.client.get_run(version.mlflow_run_id).data.metrics["rougeL"] == champion.metrics["rougeL"]

    with connected() as client:
        run = client.get_pipeline_run(version.zenml_run_id)
        assert run.run_metadata["model"] == "orders@1"
        assert run.steps["load_data"].outputs["data_splits"][0].content_hash == version.data_fingerprint
        for step in ("train_model", "evaluate_model"):
            assert {"device", "precision"} <= set(run.steps[step].run_metadata)
        assert client.get_model_version("orders", "production").name == "v1"
    with connected("default") as client:
        assert client.zen_store.get_server_settings().enable_analytics is False


def test_artifacts_hold_no_pickle_and_the_weights_are_stored_once(champion):
    with connected() as client:
        steps = client.get_pipeline_run(champion.run_id).steps.values()
        stored = [path for step in steps for (one,) in step.outputs.values() for path in Path(one.uri).rglob("*.*")]
    assert {path.suffix for path in stored} == {".json", ".jsonl", ".arrow", ".safetensors", ".npy", ".html"}
    weights = [path for path in stored if path.suffix == ".safetensors"] + [
        Path(champion.model_dir, "model.safetensors")
    ]
    assert len(weights) == 3
    assert len({path.stat().st_ino for path in weights}) == 1
    assert not list(home("scratch").glob(f"{champion.run_id}*"))


@pytest.mark.slow
@pytest.mark.usefixtures("lean_runs")
def test_what_is_reused_and_what_is_done_again(summarize, orders, tmp_path, registry, name):
    data = Path(shutil.copytree(orders, tmp_path / "orders"))
    tiny.write_rows(data / "test.jsonl", tiny.order_rows(30, seed=7002))  # rows whose results no other test caches
    first = summarize(data=data).json
    assert first["promoted"]

    stored = registry.get(name), registry.read_file(registry.get(name), "report.html")
    again = summarize(data=data).json
    assert again["reason"] == f"This model is the champion already, as {name}@1."
    assert (registry.get(name), registry.read_file(registry.get(name), "report.html")) == stored
    assert ran(again) == set()
    assert again["version"] == 1
    assert again["promoted"] is False
    assert again["baselines"]["champion"] == first["metrics"]

    beams = summarize(data=data, settings={"generate.num_beams": 2}).json
    assert ran(beams) == {"predict_with_model", "predict_with_base"}
    assert beams["version"] == 2

    rescored = summarize(data=data, settings={"score.metrics": "[chrf]", "score.seed": 1}).json
    assert ran(rescored) == {"evaluate_lead"}
    assert rescored["version"] == 1
    assert "chrf" in rescored["metrics"]

    train = data / "train.jsonl"
    train.write_text(train.read_text().replace("wants", "needs", 1))
    changed = summarize(data=data).json
    assert ran(changed) == {"tokenize_data", "train_model", "predict_with_model"}
    assert changed["version"] == 3

    afresh = summarize("--no-cache", data=data).json
    assert ran(afresh) == set(EXPENSIVE)
    assert afresh["version"] == 3
    with connected() as client:
        assert client.list_model_versions(model=name).total == len(registry.versions(name)) == 3
    assert not list(Path.cwd().iterdir())


def test_the_terminal_shows_scores_examples_and_what_to_do_next(cli, tiny_model, orders, name):
    arguments = ("--pipeline", "summarize", "--data", orders, "--model", tiny_model(), "--name", name, "--no-promote")
    done = cli(*arguments, settings=tiny.QUICK)
    for expected in ("Untuned", "Tuned", "Reference", "the customer wants", "--no-promote", f"models promote {name}@1"):
        assert expected in done.out
    assert cli("models", "list", name, "--json").json[0]["aliases"] == ["challenger"]


def test_evaluate_scores_the_rows_new_to_a_model_and_leaves_the_registry_alone(champion, cli, registry, orders):
    before = registry.versions("orders"), registry.names()
    done = cli("--pipeline", "evaluate", "--model", "orders", "--data", orders / "test.jsonl", "--json").json
    assert done["metrics"] == champion.metrics
    assert done["version"] == 1

    evaluate = ("--pipeline", "evaluate", "--model", "orders@1", "--json", "--data")
    Path("all.jsonl").write_text((orders / "train.jsonl").read_text() + (orders / "test.jsonl").read_text())
    mixed = cli(*evaluate, "all.jsonl", settings={"generate.max_new_tokens": 2, "score.judge": "off"})
    assert "was trained on 96 of the rows, which are left out" in mixed.err
    assert mixed.json["rows"] == {"test": 30, "left_out": 96}
    assert len(Path(mixed.json["predictions"]).read_text().splitlines()) == 30
    assert mixed.json["metrics"]["at_limit"] == 100
    assert "trained on all 96 of these rows" in cli(*evaluate, orders / "train.jsonl").refusal
    compared = cli("models", "compare", "orders", "orders", "--data", "all.jsonl", "--json", "--set", "score.judge=off")
    assert compared.json["metrics"] == [champion.metrics, champion.metrics]
    assert "One of the models was trained on 96 of the rows" in compared.json["warnings"][0]
    assert (registry.versions("orders"), registry.names()) == before


def test_the_report_is_self_contained_and_keeps_text_as_text(summarize, tmp_path):
    data = tiny.write_orders(tmp_path / "<b>orders")
    rows = [row | {"text": "<script>alert(1)</script> " + row["text"]} for row in tiny.order_rows(12, seed=9)]
    tiny.write_rows(data / "test.jsonl", rows)
    page = Path(summarize(data=data, settings={"model.max_source_length": 16}).json["report"]).read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert not any(part in page for part in ("<script>alert", "<b>orders", "http", "src="))
    for expected in ("<svg", "First ", "Test rows", "%), which are over 16 tokens", "12 sources over 16 tokens"):
        assert expected in page
    cut = summarize(data=data, settings={"model.max_source_length": 16, "generate.long_inputs": "truncate"})
    for expected in ("Cut in testing", "12 sources, to 16 tokens"):
        assert expected in Path(cut.json["report"]).read_text()


def test_cache_keys_are_the_same_in_every_process():
    """ZenML hashes a step's outputs in order, and takes that from a set unless their materializers are named."""
    script = """
import importlib, pkgutil, steps, zenml.steps
from zenml.utils.source_utils import set_custom_source_root
set_custom_source_root(steps.__path__[0] + "/..")
for module in pkgutil.iter_modules(steps.__path__, "steps."):
    for one in vars(importlib.import_module(module.name)).values():
        if isinstance(one, zenml.steps.BaseStep) and one.enable_cache is not False:
            print(one.name, *one.configuration.outputs)
"""
    first, second = (
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True)
        for seed in "12"
    )
    assert "train_model trained_weights training_record" in first
    assert first == second

"""Each shipped recipe, scaled down to a tiny model of its architecture."""

import json
import re
import shutil
from pathlib import Path

import pytest
import tiny

import gistline
from gistline_core.models.trained_rows import trained_keys
from gistline_core.registry.client import Registry

pytestmark = pytest.mark.usefixtures("lean_runs")

ON_THE_CPU = {f"steps.{step}.settings.resources.gpu_count": 0 for step in ("train_model", "evaluate_model")}
LANGUAGES = {"data.source": "en", "data.target": "de"}
RECIPES = {
    "large_t5": ("summarize", "t5", ON_THE_CPU),
    "best_epoch": ("summarize", "t5", {}),
    "long_documents": ("summarize", "t5-v1_1", {"model.random_init": True}),
    "lora": ("summarize", "t5-v1_1", {}),
    "marian": ("translate", "marian", LANGUAGES),
    "vit5": ("translate", "t5", LANGUAGES),
    "masked_lm": ("mlm", "bert", {"model.local_files_only": True}),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folders = {task: tmp_path_factory.mktemp(task) for task in ("summarize", "translate", "mlm")}
    for seed, (split, count) in enumerate({"train": 64, "dev": 8, "test": 30}.items()):
        rows = list(tiny.order_rows(count, seed))
        tiny.write_rows(
            folders["summarize"] / f"{split}.jsonl", ({"src": r["text"], "tgt": r["summary"]} for r in rows)
        )
        for task, suffix, column in [
            ("translate", "en", "text"),
            ("translate", "de", "summary"),
            ("mlm", "txt", "text"),
        ]:
            (folders[task] / f"{split}.{suffix}").write_text("".join(row[column] + "\n" for row in rows))
    return folders


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_plans_and_runs(cli, tiny_model, data, name, recipe):
    task, kind, settings = RECIPES[recipe]
    settings = settings | {
        "score.judge": "off",
        "train.max_steps": 9,
        "model.max_target_length": 32,
        "generate.max_new_tokens": 8,
    }
    arguments = ("--pipeline", task, "--config", recipe, "--model", tiny_model(kind), "--data", data[task], "--json")
    planned = cli(*arguments, "--dry-run", settings=settings).json
    result = cli(*arguments, "--name", name, settings=settings).json
    assert planned["plan"]["steps"] == result["train"]["steps"] == 9
    assert set(planned["config"]["parameters"]["score"]["metrics"]) <= set(result["metrics"])
    assert result["version"] == 1
    assert ("lead" in result["baselines"]) == (task == "summarize")
    stored = cli("models", "show", f"{name}@1", "--json").json
    assert (
        json.loads(Path(stored["config"]).read_text())["parameters"]["train"]
        == planned["config"]["parameters"]["train"]
    )
    losses = Registry.for_tracker().client.get_metric_history(stored["mlflow_run_id"], "loss")
    assert [point.step for point in losses][-1] == 9
    model, tested = gistline.load(f"{name}@1"), map(json.loads, Path(result["predictions"]).read_text().splitlines())
    if task == "mlm":
        assert re.fullmatch(r"send one [^\[\s]+ lamp", model.predict(["send one [MASK] lamp"])[0])
    else:
        sources, texts = zip(*((row["source"], row["prediction"]) for row in tested), strict=True)
        assert model.predict(sources) == list(texts)
    if recipe == "vit5":
        stored = json.loads(Path(result["model_dir"], "gistline.json").read_text())
        assert stored["prefix"] == "translate English to German: "


@pytest.mark.parametrize(("task", "kind"), [("summarize", "t5"), ("translate", "t5"), ("mlm", "bert")])
def test_each_pipeline_has_a_sample_and_a_dry_run_stores_nothing(cli, tiny_model, registry, name, task, kind):
    plan = cli("--pipeline", task, "--model", tiny_model(kind), "--name", name, "--dry-run", "--json").json
    assert plan["rows"]["test"] >= 50
    assert plan["plan"]["steps"] == 3 * -(-plan["plan"]["examples"] // (32 if task == "translate" else 8))
    assert registry.versions(name) == []


def test_t5_must_know_the_languages(cli, tiny_model, data):
    arguments = ("--pipeline", "translate", "--model", tiny_model(), "--data", data["summarize"], "--dry-run")
    assert "model.prefix" in cli(*arguments).refusal


def test_masked_lm_lowers_perplexity_and_fills_masks(cli, tiny_model, data, name):
    arguments = ("--pipeline", "mlm", "--model", tiny_model("bert"), "--data", data["mlm"], "--name", name, "--json")
    result = cli(*arguments, settings={"train.learning_rate": 0.01, "train.eval_strategy": "no"}).json
    assert result["promoted"]
    assert result["metrics"]["perplexity"] < result["baselines"]["base"]["perplexity"] / 2
    assert cli("predict", name, "Please send [MASK] red lamp").out.split()[2] in [*tiny.WORDS, "."]


def test_a_child_remembers_its_parents_rows_and_is_not_tested_on_them(champion, summarize, orders, tmp_path):
    data = tiny.write_orders(tmp_path / "more")
    tiny.write_rows(data / "train.jsonl", tiny.order_rows(16, seed=5))
    shutil.copy(orders / "train.jsonl", data / "test.jsonl")
    child = summarize(model="orders", data=data, settings={"train.max_steps": 2}).json
    assert len(trained_keys(Path(child["model_dir"]))) == 96 + 16
    assert "no test row is new to both models" in child["reason"]

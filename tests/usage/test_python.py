"""What a notebook or a user's own pipeline does with gistline."""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import tiny

import gistline
from gistline_core.config import DataSettings
from gistline_core.data.loading import load_splits
from gistline_core.tasks import TASKS

EXAMPLES = Path(__file__).parents[2] / "examples"
MASK = {"data.preprocess": f"{EXAMPLES}/masking.py:mask_names"}
NAMED = "Dr. Okafor here. send one red lamp please."


@pytest.fixture
def named_orders(tmp_path):
    for seed, (split, count) in enumerate({"train": 60, "validation": 8, "test": 20}.items()):
        rows = tiny.order_rows(count, seed)
        tiny.write_rows(tmp_path / f"{split}.jsonl", (row | {"text": f"Dr. Okafor: {row['text']}"} for row in rows))
    return tmp_path


def test_results_show_and_models_are_compared_promoted_and_rolled_back(tiny_model, orders, name):
    assert {"run", "load", "check", "compare", "promote", "rollback"} <= set(dir(gistline))
    job = {"data": orders, "model": tiny_model(), "name": name}
    first = gistline.run("summarize", **job, settings=tiny.QUICK)
    gistline.run("summarize", **job, settings=tiny.QUICK | {"generate.max_new_tokens": 2})
    table = first.to_dataframe()
    assert len(table) == 30
    assert table["rougeL"].mean() == pytest.approx(first.metrics["rougeL"], abs=0.01)
    shown = first.model_copy(update={"warnings": ["<script>"]})._repr_html_()
    assert f"{name}@1 is now the champion" in shown and "Untuned" in shown and "<script>" not in shown

    compared = gistline.compare(f"{name}@1", f"{name}@2", settings={"score.judge": None})
    assert compared.comparison.gain < 0 and compared.settings == {"generate.max_new_tokens": [12, 2]}
    assert f"{name}@2" in compared._repr_html_()
    assert gistline.promote(f"{name}@2", reason="shorter") == gistline.load(name).name == f"{name}@2"
    assert gistline.rollback(name) == gistline.load(name).name == f"{name}@1"


def test_a_data_frame_is_checked():
    table = pd.DataFrame({"text": ["It costs 5 euros."] * 2, "summary": ["It costs 5 euros.", "It costs 7 euros."]})
    result = gistline.check(table, settings={"score.judge": None})
    assert list(result.metrics) == ["unsupported", "copied", "gen_words"]
    assert result.metrics["unsupported"] == 50
    assert result.to_dataframe()["unsupported"].map(bool).tolist() == [False, True]


def test_corrections_are_masked_too(named_orders):
    tiny.write_rows(fixes := Path("fixes.jsonl"), [{"source": NAMED, "target": "Dr. Okafor wants a lamp"}])
    settings = DataSettings(path=str(named_orders), corrections=str(fixes), preprocess=MASK["data.preprocess"])
    splits, _ = load_splits(settings, TASKS["summarize"].columns, Path())
    rows = [row for split in ("train", "validation", "test") for row in splits[split]]
    assert ["[NAME] wants a lamp"] in [row["targets"] for row in rows]
    assert "Okafor" not in str(rows)


def test_a_loaded_model_runs_the_file_of_its_function_once(tiny_model):
    Path("mine.py").write_text("print('ran', file=open('runs.txt', 'a'), flush=True)\ndef clean(text): return ''")
    model = gistline.load(tiny_model(), settings={"data.preprocess": "mine.py:clean"})
    after_loading = Path("runs.txt").read_text()
    assert model.predict([NAMED]) == [""]
    assert model.predict([{"text": NAMED}]) == [""]
    assert Path("runs.txt").read_text() == after_loading


def test_a_pipeline_of_ones_own_keeps_a_decoding_key_that_is_set_to_its_default():
    from gistline.steps import parameters_for

    decoding = parameters_for("summarize", {"model.name": "small", "generate.num_beams": 1}).generate
    assert decoding.model_dump(exclude_unset=True) == {"num_beams": 1}


@pytest.mark.parametrize(("body", "cause"), [("1 / 0", "clean failed on a text"), ("None", "must return a text")])
def test_a_faulty_function_is_named(cli, orders, body, cause):
    Path("mine.py").write_text(f"def clean(text): return {body}")
    assert cause in cli("data", orders, settings={"data.preprocess": "mine.py:clean"}).refusal


@pytest.mark.slow
def test_the_example_pipeline_masks_names_in_all_splits(named_orders, tiny_model, cli, champion):
    settings = [f"{key}={value}" for key, value in (tiny.QUICK | {"model.name": tiny_model()}).items()]
    line = [sys.executable, EXAMPLES / "masked_pipeline.py", named_orders, *settings]
    done = subprocess.run(line, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": str(EXAMPLES.parent)})
    assert "It beats the untuned model" in done.stdout, done.stdout[-3000:] + done.stderr[-3000:]
    shown = cli("models", "show", "masked", "--json").json
    assert "[NAME]: " in Path(shown["predictions"]).read_text()
    assert all("Okafor" not in Path(shown[file]).read_text() for file in ("report", "predictions"))
    assert shown["decoding"]["max_new_tokens"] == 12
    assert "went through mask_names" in cli("predict", "masked", NAMED).refusal

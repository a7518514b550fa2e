import random
from pathlib import Path

import pytest
import tiny

import gistline
from gistline_core.data.rows import Rows, row_writer
from gistline_core.data.source_hashes import source_key
from gistline_core.models.trained_rows import SIGNATURES_FILE, remember_rows, seen_in_training

pytestmark = pytest.mark.usefixtures("lean_runs")


def decoding_of(cli, reference):
    return cli("models", "show", reference, "--json").json["decoding"]


def test_a_model_of_bullet_lists_writes_them_and_the_prefix_is_not_doubled(summarize, tmp_path, name):
    rows = [
        {"text": f"summarize: {row['text']}", "summary": "- the customer\r\n- wants a lamp"}
        for row in tiny.order_rows(120)
    ]
    run = summarize(data=tiny.write_rows(tmp_path / "lists.jsonl", rows), settings={"generate.max_new_tokens": 16})
    assert run.code == 0
    assert "start with the prefix" in run.err
    model = gistline.load(f"{name}@1")
    assert model.predict(["send one red lamp."]) == ["- the customer\n- wants a lamp"]
    assert model._predictor.manifest.prompt("summarize: a") == model._predictor.manifest.prompt("a") == "summarize: a"


@pytest.mark.slow
def test_decoding_is_inherited_and_can_change_without_training(summarize, cli, name):
    first = summarize(settings={"generate.num_beams": 2, "generate.quantization": "int8"}).json
    summarize(model=name, settings={"train.max_steps": 2})
    assert decoding_of(cli, f"{name}@2") == decoding_of(cli, f"{name}@1")

    untrained = {"train.max_steps": "null", "train.num_train_epochs": 0, "generate.stop_loops": "false"}
    third = summarize(model=f"{name}@1", settings=untrained).json
    assert decoding_of(cli, f"{name}@3") == decoding_of(cli, f"{name}@1") | {"stop_loops": False}
    assert Path(third["model_dir"], "model.safetensors").samefile(Path(first["model_dir"], "model.safetensors"))
    assert "must be a registered model" in summarize(settings=untrained).refusal


@pytest.mark.parametrize("signatures", [True, False])
def test_a_training_row_with_a_word_added_is_still_known(tmp_path, signatures):
    chance = random.Random(0)
    texts = [" ".join(f"w{chance.randrange(999)}" for _ in range(chance.choice([12, 150]))) for _ in range(40)]

    def rows(name, sources):
        with row_writer(Rows(tmp_path / name)) as write:
            for source in sources:
                write({"key": source_key(source), "source": source, "targets": []})
        return Rows(tmp_path / name)

    remember_rows(rows("train", texts[:20]), Path(), tmp_path)
    if not signatures:
        (tmp_path / SIGNATURES_FILE).unlink()
    assert (
        seen_in_training(rows("test", [f"{text} Thanks." for text in texts]), tmp_path).tolist()
        == [True] * 20 + [False] * 20
    )
    edited = [text[:300] + "x" + text[300:] for text in texts[:20] if len(text) > 300]
    assert set(seen_in_training(rows("edited", edited), tmp_path)) == {signatures}

"""Folders that other tools made."""

import json
import shutil

import pandas as pd
import pytest
import tiny
import transformers

import gistline


@pytest.fixture
def folder(tiny_model, tmp_path):
    return shutil.copytree(tiny_model(), tmp_path / "model")


def with_architecture(folder, kind, **settings):
    config = transformers.AutoConfig.for_model(kind, **tiny._bart_sizes(200) | settings, pad_token_id=0, eos_token_id=1)
    transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
    return folder


def test_an_adapter_is_named_as_one(cli, folder):
    from peft import LoraConfig, get_peft_model

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    get_peft_model(model, LoraConfig(target_modules=["q"])).save_pretrained("adapter")
    assert "merge_and_unload" in cli("predict", "adapter", "text").refusal


def test_no_vocabulary(cli, folder):
    (folder / "tokenizer.json").unlink()
    assert "has no vocabulary" in cli("predict", folder, "text").refusal


def test_tokens_without_embeddings(cli, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["<f1>"])
    tokenizer.save_pretrained(folder)
    assert "resize_token_embeddings" in cli("predict", folder, "<f1>").refusal


def test_a_decoder_with_few_positions(cli, folder):
    with_architecture(folder, "led", attention_window=[8], max_decoder_position_embeddings=64)
    assert "takes at most 64 tokens" in cli("predict", folder, "text").refusal


def test_no_start_token_is_refused_before_training(summarize, folder):
    assert "decoder_start_token_id" in summarize(model=with_architecture(folder, "mbart")).refusal


def test_the_authors_decoding_holds_until_the_user_sets_another(folder):
    stored = json.loads((folder / "generation_config.json").read_text())
    (folder / "generation_config.json").write_text(
        json.dumps(stored | {"min_length": 56, "max_length": 142, "num_beams": 4})
    )
    decoding = gistline.load(folder, settings={"generate.num_beams": 2})._predictor.manifest.decoding
    assert decoding.min_new_tokens == 55
    assert decoding.max_new_tokens == 141
    assert decoding.num_beams == 2


def test_the_names_of_a_tables_columns_are_not_summarised(champion):
    with pytest.raises(gistline.InputError):
        gistline.load("orders").predict(pd.DataFrame({"one": ["a"], "other": ["b"]}))


def test_a_message_quotes_only_an_excerpt():
    for wrong in ({"settings": {"data.sheet": [{"text": "private " * 5000}]}}, {"data": "private " * 5000}):
        with pytest.raises(gistline.InputError) as refusal:
            gistline.run("summarize", **wrong)
        assert len(str(refusal.value)) < 500

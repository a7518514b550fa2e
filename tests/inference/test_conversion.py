"""Conversions for CTranslate2: the check against transformers, and the cache."""

import os
import shutil

import pytest
import torch
from huggingface_hub import constants
from transformers import AutoConfig, AutoModelForCausalLM

from gistline_core.errors import InputError
from gistline_core.inference.device import Device
from gistline_core.inference.engines import cache, open_engine
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Decoding


@pytest.fixture(autouse=True)
def _with_an_empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))


@pytest.fixture
def variant(tiny_model, tmp_path):
    """The folder of a tiny decoder-only model with these changes to its config."""

    def build(kind, **changes):
        folder = shutil.copytree(tiny_model(kind), tmp_path / "variant")
        config = AutoConfig.from_pretrained(folder)
        config.update(changes)
        torch.manual_seed(0)
        AutoModelForCausalLM.from_config(config).save_pretrained(folder)
        return folder

    return build


def engine_for(folder, quantization="none"):
    return open_engine(family_of(folder), quantization, Device("cpu", 1))


def written(engine):
    ((_, (candidate,)),) = engine.generate([[5, 6, 7, 8, 1]], Decoding(max_new_tokens=8))
    return candidate.ids


def zero_4_kb(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(bytes(4096))


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}),
        ("llama", {"hidden_act": "gelu"}),
        ("llama", {"head_dim": 16}),
        ("qwen2", {"use_sliding_window": True, "sliding_window": 64, "layer_types": ["sliding_attention"] * 2}),
    ],
    ids=str,
)
def test_a_model_that_converts_wrongly_runs_on_transformers_and_is_tried_once(variant, monkeypatch, kind, changes):
    folder = variant(kind, **changes)
    assert engine_for(folder).name == "transformers"
    monkeypatch.delattr(cache, "convert")
    assert engine_for(folder).name == "transformers"
    with pytest.raises(InputError, match="int8 needs CTranslate2, and this model"):
        engine_for(folder, "int8")


def test_near_ties_do_not_count_against_a_conversion(variant):
    folder = variant("llama")
    model = AutoModelForCausalLM.from_pretrained(folder)
    head = model.lm_head.weight.data
    head[1::2] = head[0:-1:2] * (1 + 1e-7)  # each token has a twin
    model.save_pretrained(folder)
    assert engine_for(folder).name == "ctranslate2"


def test_a_full_disk_is_not_held_against_a_model(tiny_model, monkeypatch):
    def full_disk(*arguments, **options):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("ctranslate2.converters.TransformersConverter.convert", full_disk)
        with pytest.raises(OSError, match="No space"):
            engine_for(tiny_model())
    assert engine_for(tiny_model()).name == "ctranslate2"


def test_a_conversion_is_reused_and_only_a_few_are_kept(tiny_model, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_ENGINES", 2)
    for kind in ("t5", "mt5", "bart"):
        engine_for(tiny_model(kind))
    assert len(list(cache.engine_cache().iterdir())) == 2
    monkeypatch.delattr(cache, "convert")
    assert engine_for(tiny_model("mt5")).name == "ctranslate2"


@pytest.mark.parametrize(
    "damage",
    [
        lambda engine: zero_4_kb(engine / "model.bin"),
        lambda engine: os.truncate(engine / "model.bin", 1000),
        lambda engine: (engine / "shared_vocabulary.json").unlink(),
    ],
    ids=["zeroed", "cut short", "file gone"],
)
def test_a_damaged_engine_is_converted_again(tiny_model, damage):
    expected = written(engine_for(tiny_model()))
    (engine,) = cache.engine_cache().iterdir()
    weights = (engine / "model.bin").read_bytes()
    damage(engine)
    assert written(engine_for(tiny_model())) == expected
    (engine,) = cache.engine_cache().iterdir()
    assert (engine / "model.bin").read_bytes() == weights


def test_stray_files_change_nothing(tiny_model, monkeypatch):
    monkeypatch.setattr(cache, "KEPT_ENGINES", 1)
    engine_for(tiny_model())
    (engine,) = cache.engine_cache().iterdir()
    for folder in (engine, cache.engine_cache()):
        (folder / ".DS_Store").write_text("Finder")
    monkeypatch.delattr(cache, "convert")
    assert engine_for(tiny_model()).name == "ctranslate2"


def test_a_loaded_model_is_untouched_by_later_damage_to_its_file(tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model(), tmp_path / "model")
    model = TransformersEngine(family_of(folder), Device()).model
    zero_4_kb(folder / "model.safetensors")
    torch.testing.assert_close(model.state_dict(), family_of(tiny_model()).load().state_dict())

"""The GPU's paths, which also run on a CPU. They need only torch, transformers and pydantic."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, LlamaConfig, T5GemmaConfig

from benchmarks import gpu, gpu_judging
from gistline_core.inference.device import Device
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.faithfulness.judges import EntailmentJudge, YesNoJudge
from gistline_core.inference.families import family_of
from gistline_core.inference.manifest import Decoding
from gistline_core.training.objective import Objective, collate

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"))
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "vocab_size": 128, "head_dim": 16}
SIZES |= {"num_attention_heads": 2, "num_key_value_heads": 2}


@pytest.fixture
def family(tmp_path):
    return gpu.random_model("tiny", tmp_path)


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_compiled_layers_in_bf16_give_the_plain_loss(family, device, monkeypatch):
    if device == "cpu":  # tracing alone: the CPU's code generator takes a minute
        monkeypatch.setattr(
            torch, "compile", lambda f, compile=torch.compile, **how: compile(f, backend="eager", **how)
        )
    batch = collate(family, gpu.random_tokens(4, 8, 30), gpu.random_tokens(4, 3, 9))
    plain = Objective(family.load(), family).eval()(**batch)
    objective = Objective(family.load(), family, precision="bf16").to(device).eval()
    objective.compile_layers()
    loss = objective(**{name: tensor.to(device) for name, tensor in batch.items()})
    loss.backward()
    assert loss.item() == pytest.approx(plain.item(), rel=0.02)
    assert all(weight.grad.isfinite().all() for weight in objective.parameters())


@pytest.mark.parametrize("device", ["cpu", CUDA])
def test_bf16_and_a_static_cache_give_the_plain_text(family, device):
    sources, decoding = (
        gpu.random_tokens(8, 8, 30),
        Decoding(max_new_tokens=5, min_new_tokens=5, no_repeat_ngram_size=1),
    )
    plain, fast = TransformersEngine(family, Device()), TransformersEngine(family, Device(device), bf16=True)
    fast.cache = "static"
    expected, found = (dict(engine.generate(sources, decoding)) for engine in (plain, fast))
    assert sum(found[row][0].ids == expected[row][0].ids for row in expected) >= 6


def test_bf16_leaves_the_rotary_frequencies_whole(tmp_path):
    original = AutoModelForCausalLM.from_config(LlamaConfig(**SIZES))
    original.save_pretrained(tmp_path)
    model = TransformersEngine(family_of(tmp_path), Device(), bf16=True).model
    assert model.dtype == torch.bfloat16
    assert torch.equal(model.model.rotary_emb.inv_freq, original.model.rotary_emb.inv_freq)


def test_batches_are_sized_for_a_model_with_a_config_for_each_stack(tmp_path, monkeypatch):
    config = T5GemmaConfig(encoder=dict(SIZES), decoder=dict(SIZES), vocab_size=128)
    AutoModelForSeq2SeqLM.from_config(config).save_pretrained(tmp_path)
    engine = TransformersEngine(family_of(tmp_path), Device())
    engine.device = "cuda"
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (8 * 1176 * 1000, 0))  # 1,176 floats a token, twice over
    for held in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, held, lambda: 0)
    assert engine._batch_tokens(longest=100) == 1000


@pytest.mark.parametrize(("compiler", "cache"), [(sys.executable, "static"), ("not-installed", None)])
def test_a_static_cache_is_used_only_with_a_compiler(family, monkeypatch, compiler, cache):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(Device, "has_bf16", True)
    assert TransformersEngine(family, Device("cuda"), bf16=True, model=family.load()).cache == cache


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("kind", [YesNoJudge, EntailmentJudge])
def test_a_judge_gives_pairs_in_batches_the_scores_that_they_get_alone(family, tmp_path, monkeypatch, kind, device):
    monkeypatch.setattr(Device, "has_bf16", False)
    if kind is EntailmentJudge:
        family = gpu_judging.random_classifier(*gpu.SIZES["tiny"], tmp_path / "classifier")
    pairs, plain, judge = gpu_judging.random_pairs(6), kind(family, Device()), kind(family, Device(device))
    judge.batch_rows = 4
    alone = [score for pair in pairs for score in plain.implies([pair])]
    assert len(set(alone)) == len(pairs)
    assert list(judge.implies(pairs)) == pytest.approx(alone, abs=2e-7 if device == "cpu" else 1e-4)


def test_a_judge_goes_on_in_smaller_batches_when_memory_runs_out(family):
    engine, sources = TransformersEngine(family, Device()), gpu.random_tokens(6, 8, 30)
    expected = list(engine.first_logits(sources, [3, 4]))

    def cramped(model, arguments, inputs):
        if len(inputs["input_ids"]) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")

    engine.model.register_forward_pre_hook(cramped, with_kwargs=True)
    torch.testing.assert_close(list(engine.first_logits(sources, [3, 4])), expected, atol=1e-4, rtol=0)


def test_the_benchmark_runs_on_a_bare_machine():
    missing = [
        "zenml",
        "mlflow",
        "datasets",
        "ctranslate2",
        "peft",
        "accelerate",
        "pyarrow",
        "pandas",
        "xxhash",
        "sklearn",
    ]
    code = f"import sys; sys.modules.update(dict.fromkeys({missing}))\nfrom benchmarks import gpu\n"
    code += "assert len({work for work, _, _ in gpu.measure('tiny', gpu.Device(), 2, 1)}) == 5"
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(gpu.__file__).parents[1], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

"""The GPU's paths, which also run on a CPU. They need only torch, transformers and pydantic."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import gpu
from gistline_core.inference.device import Device
from gistline_core.inference.engines.huggingface import TransformersEngine
from gistline_core.inference.manifest import Decoding
from gistline_core.training.objective import Objective, collate

CUDA = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"))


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
    code += "assert len(list(gpu.measure('tiny', gpu.Device(), 2, 1))) >= 4"
    done = subprocess.run([sys.executable, "-c", code], cwd=Path(gpu.__file__).parents[1], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()

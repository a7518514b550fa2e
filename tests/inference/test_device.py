"""The choice of a device, with PyTorch made to report GPUs that are not there."""

import os
import subprocess
import sys
import warnings
from types import SimpleNamespace

import pytest
import torch

from gistline_core.errors import InputError
from gistline_core.inference.device import Device, resolve_device


@pytest.fixture
def gpu(monkeypatch):
    def install(name, capability, built_for=("sm_75", "sm_90", "compute_120")):
        answers = {
            "is_available": True,
            "device_count": 1,
            "get_arch_list": built_for,
            "get_device_capability": capability,
            "get_device_properties": SimpleNamespace(name=name, total_memory=16e9),
            "is_bf16_supported": capability >= (8, 0),
        }
        for function, answer in answers.items():
            monkeypatch.setattr(torch.cuda, function, lambda answer=answer, **_: answer)

    return install


def test_a_gpu_gets_bf16_if_it_has_it(gpu):
    gpu("AMD Instinct", (9, 4), built_for=["gfx942"])
    assert resolve_device().name == "AMD Instinct (16 GB)"
    assert resolve_device().precision("auto") == "bf16"
    assert resolve_device(gpus=0).kind == "cpu"
    gpu("Tesla T4", (7, 5))
    assert resolve_device().kind == "cuda"
    assert resolve_device().precision("auto") == "fp32"
    with pytest.raises(InputError, match=r"Tesla T4 .* does not support bf16"):
        resolve_device().precision("bf16")


def test_a_gpu_that_pytorch_has_no_kernels_for_is_named(gpu, caplog):
    gpu("Tesla V100", (7, 0))
    assert resolve_device().kind == "cpu"
    assert "no kernels for Tesla V100 (16 GB), so the CPU is used. To use the GPU, install" in caplog.text


def test_an_old_driver_is_named(monkeypatch, caplog):
    complaint = "CUDA initialization: The NVIDIA driver on your system is too old (found version 12040)."
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn(complaint, stacklevel=1))
    assert resolve_device().kind == "cpu"
    assert "update the driver" in caplog.text


def test_apples_gpu_is_used_in_float32(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert resolve_device().kind == "mps"
    assert resolve_device().precision("auto") == "fp32"


@pytest.mark.parametrize(("flag", "precision"), [("avx2", "fp32"), ("avx512_bf16", "bf16"), ("amx_bf16", "bf16")])
def test_a_processor_gets_bf16_only_if_it_has_it(monkeypatch, flag, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {flag: True})
    assert Device().precision("auto") == precision


def test_torch_is_kept_from_kernels_that_need_a_compiler():
    script = "import gistline_core.training.fit, torch._native.common_utils as u; assert u.check_native_jit_disabled()"
    environment = {key: value for key, value in os.environ.items() if key != "TORCH_DISABLE_NATIVE_JIT"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0

"""Where a model runs, and in what precision. Training and inference both ask here."""

import math
import os
import re
import sys
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import log
from .errors import InputError

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, WSL
_NO_MEMORY = re.compile("out of memory|can't allocate memory|bad_alloc|CUBLAS_STATUS_ALLOC_FAILED")
_OTHER_BUILD = "install a build of PyTorch that fits it (https://pytorch.org/get-started/locally)"


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    """Or `cuda`, which covers AMD's GPUs, or Apple's `mps`."""
    threads: int | None = None
    """Unset: all cores."""
    low_latency: bool = False
    """Spend the threads on one batch, and not on several side by side."""

    @property
    def name(self) -> str:
        import torch

        if self.kind == "cuda":
            gpu = torch.cuda.get_device_properties()
            return f"{gpu.name} ({gpu.total_memory / 1e9:.0f} GB)"
        return "Apple's GPU" if self.kind == "mps" else "the CPU"

    @property
    def has_bf16(self) -> bool:
        """In hardware. Emulated, it is slower than float32."""
        import torch

        if self.kind == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return self.kind == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))

    def precision(self, asked: str) -> str:
        """Of the matrix products. Never fp16: T5 overflows in it."""
        if asked == "bf16" and self.kind == "cuda" and not self.has_bf16:
            raise InputError(f"{self.name} has no bf16. Leave the precision at its default.")
        return asked if asked != "auto" else "bf16" if self.has_bf16 else "fp32"


def resolve_device(gpus: int | None = None, cpus: float | None = None) -> Device:
    """With nothing said, a GPU is used if there is one."""
    kind = "cpu" if gpus == 0 or not gpu_count() else "mps" if sys.platform == "darwin" else "cuda"
    return Device(kind, math.ceil(cpus) if cpus else None)


def gpu_count() -> int:
    """Of those that PyTorch can use. If there is one that it cannot, it says why."""
    has_driver = any(map(os.path.exists, _GPU_DRIVERS))
    if "torch" not in sys.modules and sys.platform == "linux" and not has_driver:
        return 0  # spares most machines the import of torch
    import torch

    if sys.platform == "darwin":
        return int(torch.backends.mps.is_available())
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if count and not _has_kernels():
        _warn_once(f"PyTorch {torch.__version__} has no kernels for {Device('cuda').name}", _OTHER_BUILD)
        return 0
    if not count and any("too old" in str(one.message) for one in complaints):
        cause = f"The NVIDIA driver is too old for PyTorch's CUDA {torch.version.cuda}"
        _warn_once(cause, f"update the driver (CUDA 13 needs 580), or {_OTHER_BUILD}")
    elif not count and Path(_GPU_DRIVERS[0]).exists() and not torch.version.cuda:
        _warn_once(f"This machine has an NVIDIA driver, and PyTorch {torch.__version__} has no CUDA", _OTHER_BUILD)
    return count


def is_out_of_memory(error: Exception) -> bool:
    """Each library reports it in its own way."""
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def _has_kernels() -> bool:
    import torch

    built_for = [int(number) for number in re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    major, minor = torch.cuda.get_device_capability()
    return min(built_for, default=0) <= 10 * major + minor


@cache
def _warn_once(cause: str, fix: str) -> None:
    log.warning(f"{cause}, so the CPU is used. To use the GPU, {fix}.")

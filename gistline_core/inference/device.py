"""The choice of device and precision, for both training and inference."""

import math
import os
import re
import shutil
import sys
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from . import log
from .errors import InputError

_NVIDIA_DRIVER = "/dev/nvidiactl"
_GPU_DRIVERS = (_NVIDIA_DRIVER, "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, WSL
_NO_MEMORY = re.compile("out of memory|can't allocate memory|bad_alloc|CUBLAS_STATUS_ALLOC_FAILED")
_OTHER_BUILD = "install a build of PyTorch that fits it (https://pytorch.org/get-started/locally)"


@dataclass(frozen=True)
class Device:
    """The hardware that a model runs on, and how its CPU threads are used."""

    kind: str = "cpu"
    """`cpu`, `cuda` (which covers AMD's GPUs too) or Apple's `mps`."""
    threads: int | None = None
    """The number of CPU threads. None means all cores."""
    low_latency: bool = False
    """Whether the threads work on one batch together, instead of on several side by side."""

    @property
    def name(self) -> str:
        """The device's name for messages: a CUDA GPU's model and memory, "Apple's GPU" or "the CPU"."""
        import torch

        if self.kind == "cuda":
            gpu = torch.cuda.get_device_properties()
            return f"{gpu.name} ({gpu.total_memory / 1e9:.0f} GB)"
        return "Apple's GPU" if self.kind == "mps" else "the CPU"

    @property
    def has_bf16(self) -> bool:
        """Whether the hardware supports bf16. Emulation does not count, since it is slower than float32."""
        import torch

        if self.kind == "cuda":
            return bool(torch.cuda.is_bf16_supported(including_emulation=False))
        return self.kind == "cpu" and any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_bf16")))

    @property
    def has_compiler(self) -> bool:
        """Whether the compiler that `torch.compile` needs is installed: one for C on CUDA, and else one for C++."""
        if self.kind == "cuda":
            names = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
        else:
            names = [os.environ.get("CXX", "clang++" if sys.platform == "darwin" else "g++")]
        return any(map(shutil.which, names))

    def precision(self, asked: str) -> str:
        """The precision of matrix products: the one asked for, or for `auto`, `bf16` if supported and else `fp32`.

        Asking for bf16 on a CUDA GPU without it raises an InputError. fp16 is never chosen, because T5 overflows in it.
        """
        if asked == "bf16" and self.kind == "cuda" and not self.has_bf16:
            raise InputError(f"{self.name} does not support bf16. Leave the precision at its default.")
        if asked != "auto":
            return asked
        return "bf16" if self.has_bf16 else "fp32"


def resolve_device(gpus: int | None = None, cpus: float | None = None) -> Device:
    """The device to run on: a GPU if one is usable and `gpus` is not 0, else the CPU. `cpus` sets its threads."""
    if gpus == 0 or not gpu_count():
        kind = "cpu"
    elif sys.platform == "darwin":
        kind = "mps"
    else:
        kind = "cuda"
    return Device(kind, threads=math.ceil(cpus) if cpus else None)


def gpu_count() -> int:
    """The number of GPUs that PyTorch can use. If the machine has an unusable one, a warning says why."""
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
    if not count and any("too old" in str(complaint.message) for complaint in complaints):
        cause = f"The NVIDIA driver is too old for PyTorch's CUDA {torch.version.cuda}"
        _warn_once(cause, f"update the driver (CUDA 13 needs 580), or {_OTHER_BUILD}")
    elif not count and Path(_NVIDIA_DRIVER).exists() and not torch.version.cuda:
        _warn_once(f"This machine has an NVIDIA driver, and PyTorch {torch.__version__} has no CUDA", _OTHER_BUILD)
    return count


def is_out_of_memory(error: Exception) -> bool:
    """Whether the error means that memory ran out. Each library reports that in its own way."""
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def _has_kernels() -> bool:
    """Whether this build of PyTorch has kernels for the GPU's compute capability or an older one."""
    import torch

    built_for = [int(number) for number in re.findall(r"(?:sm|compute)_(\d+)", " ".join(torch.cuda.get_arch_list()))]
    major, minor = torch.cuda.get_device_capability()
    return min(built_for, default=0) <= 10 * major + minor


@cache
def _warn_once(cause: str, fix: str) -> None:
    """Warns that the CPU is used instead of the GPU, once a process for each cause."""
    log.warning(f"{cause}, so the CPU is used. To use the GPU, {fix}.")

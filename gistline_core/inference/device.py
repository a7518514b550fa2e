"""Where a model runs, and in what precision. Training and inference both ask here."""

import math
import os
import sys
from dataclasses import dataclass

from ..errors import InputError

_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA, AMD, WSL


@dataclass(frozen=True)
class Device:
    kind: str = "cpu"
    threads: int | None = None
    """Unset: all cores."""
    low_latency: bool = False
    """Spend the threads on one batch, and not on several side by side."""

    def precision(self, asked: str) -> str:
        """Of the arithmetic. Never fp16: T5 overflows in it."""
        import torch

        has_bf16 = self.kind == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        if asked == "bf16" and self.kind == "cuda" and not has_bf16:
            raise InputError("This GPU has no bf16. Set train.precision to auto or fp32.")
        return asked if asked != "auto" else "bf16" if has_bf16 else "fp32"


def resolve_device(gpus: int | None = None, cpus: float | None = None) -> Device:
    """With nothing said, a GPU is used if there is one."""
    return Device("cuda" if gpus != 0 and gpu_count() else "cpu", math.ceil(cpus) if cpus else None)


def gpu_count() -> int:
    if "torch" not in sys.modules and sys.platform == "linux" and not any(map(os.path.exists, _GPU_DRIVERS)):
        return 0  # spares most machines the import of torch
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0

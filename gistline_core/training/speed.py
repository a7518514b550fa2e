"""Measures how fast this machine multiplies matrices, which is most of what a model does."""

import math
import time
from dataclasses import dataclass
from pathlib import Path

import joblib
import psutil
from pydantic import BaseModel

from gistline_core.files import atomic_file, hash_values
from gistline_core.inference.device import Device
from gistline_core.user_cache import cache_folder

_SHAPE = (512, 1024, 2048)  # tokens, inputs and outputs of a large model's linear layer
_ROUNDS = 30
_SCALING = 0.85  # n cores do the work of n to this power
# A GPU is not measured: small batches keep it waiting for its kernels to be launched, whatever its peak speed.
_GPU_FLOPS = 5e12
_CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")


@dataclass(frozen=True)
class Machine:
    """What a machine offers a run. Speeds are in floating-point operations a second."""

    name: str
    training_flops: float
    """The speed in the precision of training."""
    writing_flops: float
    """The speed at which it generates and judges."""
    memory: int
    """The bytes that a model can have."""
    has_cuda: bool = False


class CoreSpeed(BaseModel):
    """One core's floating-point operations a second."""

    float32: float
    best: float
    """In bf16 if the processor has it, and else in float32."""


def describe_machine(device: Device, core: CoreSpeed, precision: str, memory: int = 0) -> Machine:
    """The speed and memory of this device. `precision` is `train.precision`, and `memory` the step's, if it has any."""
    import torch

    if device.kind == "cuda":
        return Machine(device.name, _GPU_FLOPS, _GPU_FLOPS, torch.cuda.get_device_properties().total_memory, True)

    cores = device.threads or joblib.cpu_count(only_physical_cores=True)  # it obeys a container's quota
    return Machine(
        name="one core" if cores == 1 else f"{cores} cores",
        training_flops=(core.float32 if precision == "fp32" else core.best) * cores**_SCALING,
        # int8 cannot be timed without a model. Processors that have bf16 are faster at it too, though by less.
        writing_flops=math.sqrt(core.float32 * core.best) * cores**_SCALING,
        memory=memory or _usable_memory(),
    )


def core_speed() -> CoreSpeed:
    """The speed of one of this machine's cores.

    It is measured once for each kind of processor. With a new figure each time, a command would get another plan, and
    so could neither resume its training nor take it from the cache.
    """
    import torch

    stored = cache_folder("speed") / f"{hash_values(dict(torch.cpu.get_capabilities()))}.json"
    if not stored.is_file():
        speed = CoreSpeed(float32=_timed_flops("fp32"), best=_timed_flops(Device().precision("auto")))
        with atomic_file(stored) as partial:
            partial.write_text(speed.model_dump_json())
    return CoreSpeed.model_validate_json(stored.read_bytes())


def _usable_memory() -> int:
    """The bytes of memory that this machine has, or its container."""
    limit = _CONTAINER_MEMORY.read_text().strip() if _CONTAINER_MEMORY.is_file() else "max"
    total: int = psutil.virtual_memory().total
    return total if limit == "max" else min(total, int(limit))


def _timed_flops(precision: str) -> float:
    """The speed of one thread's fastest product. It goes by processor time, so that other programs count little."""
    import torch

    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    tokens, inputs, outputs = _SHAPE
    states = torch.ones(tokens, inputs, dtype=dtype)
    weight = torch.ones(outputs, inputs, dtype=dtype)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        seconds = []
        for _ in range(_ROUNDS):
            start = time.thread_time()
            torch.nn.functional.linear(states, weight)
            seconds.append(time.thread_time() - start)
    finally:
        torch.set_num_threads(threads)
    return 2 * tokens * inputs * outputs / min(seconds)

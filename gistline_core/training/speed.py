"""Measures how fast this machine multiplies matrices, which is most of what a model does."""

import math
import time
from dataclasses import dataclass

import joblib
import psutil

from gistline_core.files import atomic_file, hash_values
from gistline_core.inference.device import Device
from gistline_core.user_cache import cache_folder

_SHAPE = (512, 1024, 2048)  # tokens, inputs and outputs of a large model's linear layer
_ROUNDS = 30
_SCALING = 0.85  # n cores do the work of n to this power
# A GPU is not measured: small batches keep it waiting for its kernels to be launched, whatever its peak speed.
_GPU_FLOPS = 5e12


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


def measure_machine(device: Device, precision: str, memory: int = 0) -> Machine:
    """The speed and memory of this device. `precision` is `train.precision`, and `memory` the step's, if it has any."""
    import torch

    if device.kind == "cuda":
        return Machine(device.name, _GPU_FLOPS, _GPU_FLOPS, torch.cuda.get_device_properties().total_memory, True)

    cores = device.threads or joblib.cpu_count(only_physical_cores=True)  # it obeys a container's quota
    # int8 products cannot be timed without a model. Processors that have bf16 are faster at them too, though by less.
    writing_flops = math.sqrt(_core_flops("fp32") * _core_flops(Device().precision("auto")))
    return Machine(
        name="one core" if cores == 1 else f"{cores} cores",
        training_flops=_core_flops(Device().precision(precision)) * cores**_SCALING,
        writing_flops=writing_flops * cores**_SCALING,
        memory=memory or psutil.virtual_memory().total,
    )


def _core_flops(precision: str) -> float:
    """One core's speed in this precision.

    It is measured once for each kind of processor. With a new figure each time, a command would now and then get
    another plan, and so could neither resume its training nor take it from the cache.
    """
    import torch

    stored = cache_folder("speed") / hash_values(dict(torch.cpu.get_capabilities()), precision)
    if not stored.is_file():
        with atomic_file(stored) as partial:
            partial.write_text(str(_timed_flops(precision)))
    return float(stored.read_text())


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

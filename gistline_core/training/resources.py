"""Checks that this machine has the resources that a step asks for."""

import joblib
import psutil

from gistline_core.config import Resources, configured_as
from gistline_core.errors import InputError, plural
from gistline_core.inference.device import gpu_count


def check_resources(step: str, asked: Resources) -> None:
    """Raises `InputError` if the step asks for more GPUs, CPUs or memory than this machine has."""
    step = configured_as(step)
    key = f"steps.{step}.settings.resources"
    if asked.gpu_count and asked.gpu_count > (gpus := gpu_count()):
        raise InputError(
            f"{step} asks for {plural(asked.gpu_count, 'GPU')}, and this machine has {gpus}.\n"
            f"Go on with {'fewer' if gpus else 'the CPU'} (--set {key}.gpu_count={gpus}), "
            "or use --stack to choose a stack that has enough GPUs."
        )
    if asked.cpu_count and asked.cpu_count > (cores := joblib.cpu_count()):  # those that this process may use
        raise InputError(
            f"{step} asks for {asked.cpu_count:g} CPUs, and this machine has {cores}.\nLower {key}.cpu_count."
        )
    if asked.memory_bytes > (memory := psutil.virtual_memory().total):
        raise InputError(
            f"{step} asks for {asked.memory} of memory, and this machine has {memory / 1e9:.0f}GB.\nLower {key}.memory."
        )

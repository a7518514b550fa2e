"""Adds LoRA to the model in training, and saves it as an ordinary Hugging Face folder."""

import copy
from pathlib import Path
from typing import Any

from gistline_core.errors import InputError, TrainingError
from gistline_core.inference.families import family_of
from gistline_core.training.job import Job


def add_adapters(model: Any, job: Job) -> Any:
    """LoRA layers go into `model` itself. The wrapper that is returned can merge them."""
    from peft import LoraConfig, get_peft_model

    lora = job.settings.lora
    targets = lora.target_modules or "all-linear"
    try:
        return get_peft_model(
            model,
            LoraConfig(r=lora.r, lora_alpha=lora.alpha, lora_dropout=lora.dropout, target_modules=targets),
        )
    except ValueError as error:
        raise InputError(f"train.lora.target_modules: {error}") from error


def save_model(model: Any, job: Job, folder: Path, keep_training: bool = False) -> None:
    if job.settings.lora.r:
        model = (copy.deepcopy(model) if keep_training else model).merge_and_unload()
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise TrainingError("Training left weights that are not finite. Lower train.learning_rate.")
    model.save_pretrained(folder)
    family_of(job.base_folder).tokenizer().save_pretrained(folder)
    job.manifest.write(folder)

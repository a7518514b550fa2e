"""Translates gistline's `train` settings into Hugging Face's `TrainingArguments`."""

import dataclasses
from typing import Any

from transformers import TrainingArguments

from gistline_core.config import TrainSettings
from gistline_core.config.section import unknown_key
from gistline_core.errors import InputError
from gistline_core.training.job import Job

_SETTINGS_WITH_THE_SAME_NAME = {
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "seed",
    "warmup_steps",
    "weight_decay",
    "max_grad_norm",
    "dataloader_num_workers",
}
_COLLECTIVE_TIMEOUT_SECONDS = 6 * 3600  # a process may wait long for the others' validation


def check_extra(settings: TrainSettings) -> None:
    """Raises `InputError` if `train.extra` has an unknown key, repeats a gistline setting, or turns on fp16."""
    known = [field.name for field in dataclasses.fields(TrainingArguments)]
    for key in settings.extra:
        if key not in known:
            raise InputError(f"train.extra.{key}: {unknown_key(key, known)}")
        if key in TrainSettings.model_fields and key != "optim":
            raise InputError(f"train.extra.{key}: gistline has this setting itself. Use train.{key}.")
    if settings.extra.get("fp16"):
        raise InputError(
            "train.extra.fp16: gistline does not train in fp16, because models such as T5 overflow in it.\n"
            "Leave the key out. By default, train.precision uses bf16 on a machine that supports it."
        )


def training_arguments(job: Job, steps: int) -> TrainingArguments:
    """The `TrainingArguments` for a job of `steps` optimizer steps. `train.extra` overrides gistline's choices."""
    settings = job.settings
    check_extra(settings)

    # The plain "constant" schedule of transformers ignores warm-up.
    schedule = "constant_with_warmup" if settings.lr_scheduler_type == "constant" else settings.lr_scheduler_type
    arguments: dict[str, Any] = settings.model_dump(include=_SETTINGS_WITH_THE_SAME_NAME) | {
        "output_dir": str(job.workdir),
        "max_steps": steps,
        "optim": "adamw_torch_fused" if settings.optim == "adamw" else "adafactor",
        "learning_rate": settings.learning_rate or 0.0,
        "lr_scheduler_type": schedule,
        "use_cpu": job.device.kind == "cpu",
        "dataloader_pin_memory": job.device.kind == "cuda",
        "remove_unused_columns": False,
        "logging_nan_inf_filter": False,
        "logging_strategy": "no",  # `IntervalCallback` decides when to log, validate and save
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    if job.world_size > 1:
        # LayerDrop, or a mixture of experts, leaves other weights without a gradient in each step.
        arguments |= {"ddp_find_unused_parameters": True, "ddp_timeout": _COLLECTIVE_TIMEOUT_SECONDS}
        if job.device.kind == "cpu":
            arguments["ddp_backend"] = "gloo"

    try:
        return TrainingArguments(**arguments | settings.extra)
    except (ValueError, TypeError) as error:
        raise InputError(f"train.extra: {error}") from error
